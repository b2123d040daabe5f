package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/commitlog"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/space"
	"flightd/internal/store"
)

// applyBytes is about how much of a log or a checkpoint is written to Badger at once.
const applyBytes = 1 << 20

// UseLog ties the manifest to the log in a store, which it then follows until TakeOver. No other call may be under way.
func (m *Manifest) UseLog(st store.Store) { m.log = commitlog.Log{Store: st} }

// HasLog reports whether UseLog was called.
func (m *Manifest) HasLog() bool { return m.log.Store != nil }

// Position returns the last entry of the log that the manifest has applied. Without a log, its Slot counts the writes.
func (m *Manifest) Position() commitlog.Position { return *m.position.Load() }

// IsBlank reports whether the manifest has never handed out an id, so that it has nothing to lose.
func (m *Manifest) IsBlank() bool { return m.Identity().IDLimit == firstIDLimit }

// CatchUp applies the log's new entries. It first loads the checkpoint if the manifest is blank, or if the log is
// trimmed past it. On a primary it does nothing.
func (m *Manifest) CatchUp(ctx context.Context) error {
	if m.Primary() == nil {
		return nil
	}
	m.copying.Lock()
	defer m.copying.Unlock()
	m.writing.Lock()
	defer m.writing.Unlock()
	for reload := m.partial || m.Position().Slot == 0 && m.IsBlank(); m.Primary() != nil; reload = true {
		if reload {
			if err := m.log.Load(ctx, m.dir, m.reload); err != nil {
				return err
			}
		}
		if err := m.readLog(ctx); !errors.Is(err, commitlog.ErrTrimmed) {
			m.caughtUp = m.caughtUp || err == nil
			return err
		}
	}
	return nil
}

func (m *Manifest) readLog(ctx context.Context) error {
	var read []commitlog.Entry
	size := 0
	err := m.log.Read(ctx, m.Position(), func(e commitlog.Entry) (err error) {
		if read, size = append(read, e), size+len(e.Body)+entryOverheadBytes; size > applyBytes {
			err = m.replay(read)
			read, size = nil, 0
		}
		return err
	})
	if err != nil {
		return err
	}
	return m.replay(read)
}

// replay applies entries to Badger and then to the catalog. Each entry's changes are followed by its position, and
// applying them twice does no harm, so a crash may come at any point. The caller holds m.writing.
func (m *Manifest) replay(entries []commitlog.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	var changes []mutation
	var size int64
	for _, e := range entries {
		if err := decodeMutations(bytes.NewReader(e.Body), func(change mutation) error {
			changes = append(changes, change)
			return nil
		}); err != nil {
			return fmt.Errorf("entry %d of the log: %w", e.Slot, err)
		}
		moved, err := positionMutation(e.Position)
		if err != nil {
			return err
		}
		changes, size = append(changes, moved), size+int64(len(e.Body))
	}
	if err := m.makeRoom(size); err != nil {
		return err
	} else if err := m.apply(changes); err != nil {
		return err
	}
	touched := map[snapshot.TableID]bool{}
	var erased []snapshot.TableID
	for _, change := range changes {
		if bytes.HasPrefix(change.Key, headPrefix) {
			touched[snapshot.TableID(numberAfter(headPrefix, change.Key))] = true
		} else if change.Kind == deleteKey && bytes.HasPrefix(change.Key, erasingPrefix) {
			erased = append(erased, snapshot.TableID(numberAfter(erasingPrefix, change.Key)))
		}
	}
	defer m.forgetDropped(erased)
	return m.db.View(func(txn *badger.Txn) error { return m.refresh(txn, touched) })
}

func decodeMutations(r io.Reader, use func(mutation) error) error {
	for in := decoding.NewDecoder(r); ; {
		var change mutation
		if err := in.Decode(&change); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fault.Corrupt("the copy of the manifest is damaged: %w", err)
		} else if err := use(change); err != nil {
			return err
		}
	}
}

// reload replaces all of Badger's content with a checkpoint. The caller holds m.writing.
func (m *Manifest) reload(position commitlog.Position, body io.Reader) error {
	if own := m.Position(); own.Log != position.Log && !m.IsBlank() {
		return commitlog.ErrOtherLog
	}
	moved, err := positionMutation(position)
	if err != nil {
		return err
	}
	m.erasing.Lock()
	defer m.erasing.Unlock()
	m.partial = true
	if err := m.db.DropAll(); err != nil {
		return err
	} else if err := m.fill(body, moved); err != nil {
		return err
	}
	err = m.load()
	m.partial = err != nil
	return err
}

// fill writes a sequence of changes to an empty Badger, and then some more. Open discards what a crash leaves of that.
func (m *Manifest) fill(r io.Reader, last ...mutation) error {
	changes, size := []mutation{{Key: loadingKey}}, 0
	flush := func() error {
		if err := space.Require(m.dir, int64(size)); err != nil {
			return err
		}
		defer func() { changes, size = changes[:0], 0 }()
		return m.writeAll(changes)
	}
	if err := decodeMutations(r, func(change mutation) error {
		if changes, size = append(changes, change), size+len(change.Value)+entryOverheadBytes; size > applyBytes {
			return flush()
		}
		return nil
	}); err != nil {
		return err
	}
	changes = append(append(changes, last...), mutation{Key: loadingKey, Kind: deleteKey})
	return flush()
}
