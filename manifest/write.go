package manifest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/commitlog"
	"flightd/internal/fault"
)

// mutation is one change to Badger. A log entry, a checkpoint of the log and an export are CBOR sequences of them.
type mutation struct {
	Key       []byte `cbor:"1,keyasint"`
	Value     []byte `cbor:"2,keyasint"`
	ExpiresAt uint64 `cbor:"3,keyasint,omitempty"`
	Kind      kind   `cbor:"4,keyasint,omitempty"`
}

type kind uint8

const (
	setKey kind = iota
	deleteKey
	// erasePrefix rewrites Badger's files without the keys that start with Key.
	erasePrefix
)

// applyTo takes a transaction or a write batch.
func (c mutation) applyTo(to interface {
	SetEntry(*badger.Entry) error
	Delete(key []byte) error
}) error {
	switch c.Kind {
	case setKey:
		return to.SetEntry(&badger.Entry{Key: c.Key, Value: c.Value, ExpiresAt: c.ExpiresAt})
	case deleteKey:
		return to.Delete(c.Key)
	}
	return fault.Corrupt("a change of the manifest has the unknown kind %d", c.Kind)
}

// put stores one record durably.
func (m *Manifest) put(key []byte, value any) error {
	pieces, _, err := entries(key, value)
	if err != nil {
		return err
	}
	return m.store(pieces...)
}

// store makes changes durable, in order but not atomically. It is allowed on a nearly full disk.
func (m *Manifest) store(changes ...mutation) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	return m.write(&batch{records: changes})
}

// write is the only way in which a primary changes its manifest. With a log, it appends the batch to that first, so
// Badger never holds what the log lacks. The caller holds m.writing.
func (m *Manifest) write(b *batch) error {
	if err := m.settle(); err != nil {
		return err
	} else if err := m.makeRoom(b.bytes); err != nil {
		return err
	}
	early, last, err := b.mutations()
	if err != nil {
		return err
	}
	// The transaction is filled first, so that nothing is logged that Badger would refuse.
	txn := m.db.NewTransaction(true)
	defer txn.Discard()
	if err := b.checkHeads(txn); err != nil {
		return err
	}
	for _, change := range last {
		if err := change.applyTo(txn); errors.Is(err, badger.ErrTxnTooBig) {
			return fault.Exhausted("the commit has too many tables or request ids; split the transaction")
		} else if err != nil {
			return err
		}
	}
	position, t := m.Position(), m.term.Load()
	if t == nil {
		position.Slot++
	} else if position, err = t.append(slices.Concat(early, last)); err != nil {
		return err
	}
	if err := m.finish(txn, early, position); err != nil {
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	if t != nil {
		t.unapplied = nil
	}
	m.publish(b)
	return nil
}

// finish writes the early changes, and then commits a transaction along with the new position.
func (m *Manifest) finish(txn *badger.Txn, early []mutation, position commitlog.Position) error {
	moved, err := positionMutation(position)
	if err != nil {
		return err
	} else if err := m.apply(early); err != nil {
		return err
	} else if err := moved.applyTo(txn); err != nil {
		return err
	} else if err := txn.Commit(); err != nil {
		return err
	}
	m.position.Store(&position)
	if m.written != nil {
		m.written(position)
	}
	return nil
}

func positionMutation(p commitlog.Position) (mutation, error) {
	value, err := encode(p)
	return mutation{Key: positionKey, Value: value}, err
}

// apply changes Badger durably, in order but not atomically. The caller holds m.writing.
func (m *Manifest) apply(changes []mutation) error {
	for len(changes) > 0 {
		erases, run := changes[0].Kind == erasePrefix, 1
		for run < len(changes) && (changes[run].Kind == erasePrefix) == erases {
			run++
		}
		apply := m.writeAll
		if erases {
			apply = m.erase
		}
		if err := apply(changes[:run]); err != nil {
			return err
		}
		changes = changes[run:]
	}
	return nil
}

func (m *Manifest) writeAll(changes []mutation) error {
	batch := m.db.NewWriteBatch()
	defer batch.Cancel()
	for _, change := range changes {
		if err := change.applyTo(batch); err != nil {
			return err
		}
	}
	return batch.Flush()
}

func (m *Manifest) erase(changes []mutation) error {
	var prefixes [][]byte
	var placeholders []mutation
	// DropPrefix skips a prefix whose keys are all deleted, so each prefix gets a live key.
	for _, change := range changes {
		prefixes = append(prefixes, change.Key)
		placeholders = append(placeholders, mutation{Key: slices.Concat(change.Key, []byte(placeholderPart))})
	}
	m.erasing.Lock()
	defer m.erasing.Unlock()
	if err := m.writeAll(placeholders); err != nil {
		return err
	}
	return m.db.DropPrefix(prefixes...)
}
