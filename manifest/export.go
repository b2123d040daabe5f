package manifest

import (
	"cmp"
	"errors"
	"io"
	"os"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/space"
)

// exported is one key of an export, which is a CBOR sequence of them.
type exported struct {
	Key       []byte `cbor:"1,keyasint"`
	Value     []byte `cbor:"2,keyasint"`
	ExpiresAt uint64 `cbor:"3,keyasint,omitempty"`
}

// Export writes the manifest as it is at one moment, less what is forgotten or dropped. The pin
// holds every version that it wrote. Commits go on meanwhile.
func (m *Manifest) Export(w io.Writer) (*Pin, error) {
	// Badger's own backup would not do: each of its workers reads at another moment.
	txn, pin := m.freeze()
	defer txn.Discard()
	out := encoding.NewEncoder(w)
	write := func(prefix, from []byte) error {
		it := txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
		defer it.Close()
		for it.Seek(from); it.Valid(); it.Next() {
			item := it.Item()
			if err := item.Value(func(value []byte) error { return out.Encode(exported{item.Key(), value, item.ExpiresAt()}) }); err != nil {
				return err
			}
		}
		return nil
	}
	err := errors.Join(write(identityKey, nil), write(headPrefix, nil), write(receiptKey(""), nil), write(resetsPrefix, nil))
	for t := range pin.Catalog.Tables() {
		if err == nil {
			first := lastCheckpoint(txn, t.Table, t.Horizon)
			err = errors.Join(
				write(checkpointPrefix(t.Table), checkpointKey(t.Table, first)),
				write(tablePrefix(t.Table), versionKey(t.Table, first, "")))
		}
	}
	if err != nil {
		pin.Release()
		return nil, err
	}
	return pin, nil
}

// freeze returns a view of Badger, and a pin on every version that is readable in it. No horizon
// can move past the pin, so Scrub takes none of their keys from the view.
func (m *Manifest) freeze() (*badger.Txn, *Pin) {
	m.checkpointing.Lock()
	defer m.checkpointing.Unlock()
	m.writing.Lock()
	defer m.writing.Unlock()
	horizons := map[snapshot.TableID]int64{}
	m.pins.Lock()
	for t := range m.Catalog().Tables() {
		// No Forget is under way, so a floor above the horizon is from one that failed.
		horizons[t.Table], m.pins.floors[t.Table] = t.Horizon, t.Horizon
	}
	m.pins.Unlock()
	return m.db.NewTransaction(false), m.pin(func(_ Catalog, id snapshot.TableID) (int64, bool) {
		horizon, pinned := horizons[id]
		return horizon, pinned
	})
}

// Import makes a manifest from an export, in an empty folder, and opens it.
func Import(dir string, export io.Reader) (*Manifest, error) {
	if err := cmp.Or(os.MkdirAll(dir, 0o700), space.Require(dir, 0)); err != nil {
		return nil, err
	}
	db, err := openBadger(dir)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(fill(db, export), db.Close()); err != nil {
		return nil, err
	}
	return Open(dir, Options{})
}

func fill(db *badger.DB, export io.Reader) error {
	batch := db.NewWriteBatch()
	defer batch.Cancel()
	for in := decoding.NewDecoder(export); ; {
		var e exported
		if err := in.Decode(&e); errors.Is(err, io.EOF) {
			return batch.Flush()
		} else if err != nil {
			return fault.Corrupt("the copy of the manifest is damaged: %w", err)
		}
		if err := space.Require(db.Opts().Dir, int64(len(e.Value))); err != nil {
			return err
		}
		if err := batch.SetEntry(&badger.Entry{Key: e.Key, Value: e.Value, ExpiresAt: e.ExpiresAt}); err != nil {
			return err
		}
	}
}
