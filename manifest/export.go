package manifest

import (
	"cmp"
	"errors"
	"io"
	"os"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/fault"
	"flightd/internal/space"
)

// exported is one key of an export, which is a CBOR sequence of them.
type exported struct {
	Key       []byte `cbor:"1,keyasint"`
	Value     []byte `cbor:"2,keyasint"`
	ExpiresAt uint64 `cbor:"3,keyasint,omitempty"`
}

// Export writes the manifest as it is at one moment, without forgotten versions and dropped tables. The returned
// pin holds every exported version. Commits go on meanwhile.
func (m *Manifest) Export(w io.Writer) (*Pin, error) {
	// Badger's own backup is not consistent: each of its workers reads at another moment.
	txn, pin := m.freeze()
	defer txn.Discard()
	out := encoding.NewEncoder(w)
	write := func(prefix, from []byte) error {
		for item := range items(txn, prefix, from) {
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
				write(workloadKey(t.Table), nil),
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

// freeze returns a read transaction, and a pin on every version that is readable in it. The pin keeps those
// versions from being forgotten, so EraseForgotten cannot remove keys that the transaction needs.
func (m *Manifest) freeze() (*badger.Txn, *Pin) {
	m.checkpointing.Lock()
	defer m.checkpointing.Unlock()
	m.writing.Lock()
	defer m.writing.Unlock()
	m.pins.Lock()
	for t := range m.Catalog().Tables() {
		// No Forget is under way, so a higher pending horizon is left from one that failed.
		m.pins.horizons[t.Table] = t.Horizon
	}
	m.pins.Unlock()
	return m.db.NewTransaction(false), m.pinAll(func(t *Table) int64 { return t.Horizon })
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
