package manifest

import (
	"errors"
	"io"

	"github.com/dgraph-io/badger/v4"
)

// Export writes the manifest as it is at one moment, without forgotten versions and dropped tables. The returned
// pin holds every exported version. Commits go on meanwhile.
func (m *Manifest) Export(w io.Writer) (*Pin, error) {
	// Badger's own backup is not consistent: each of its workers reads at another moment.
	txn, pin := m.freeze()
	defer txn.Discard()
	write := func(prefix, from []byte) error {
		_, err := copyKeys(w, txn, prefix, from)
		return err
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

// copyKeys writes the mutations that set the keys of items, and returns about how many bytes those take.
func copyKeys(w io.Writer, txn *badger.Txn, prefix, from []byte) (size int64, err error) {
	out := encoding.NewEncoder(w)
	for item := range items(txn, prefix, from) {
		if err := item.Value(func(value []byte) error {
			return out.Encode(mutation{Key: item.Key(), Value: value, ExpiresAt: item.ExpiresAt()})
		}); err != nil {
			return size, err
		}
		size += item.EstimatedSize()
	}
	return size, nil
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

// Import makes a manifest from an export, in an empty folder, and opens it. It is tied to no store.
func Import(dir string, export io.Reader) (*Manifest, error) {
	m, err := Open(dir, Options{})
	if err != nil {
		return nil, err
	}
	if err = m.fill(export); err == nil {
		err = m.load()
	}
	if err == nil {
		err = m.Begin("")
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}
