package manifest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/commitlog"
	"flightd/internal/snapshot"
)

// load brings all that the manifest keeps in memory up to date with Badger.
func (m *Manifest) load() error {
	return m.db.View(func(txn *badger.Txn) error {
		all := map[snapshot.TableID]bool{}
		for table := range m.Catalog().Tables() {
			all[table.Table] = true
		}
		for item := range items(txn, headPrefix, nil) {
			all[snapshot.TableID(numberAfter(headPrefix, item.Key()))] = true
		}
		if err := m.refresh(txn, all); err != nil {
			return err
		}
		recorded := tablesWithVersions(txn)
		for item := range items(txn, erasingPrefix, nil) {
			recorded = append(recorded, snapshot.TableID(numberAfter(erasingPrefix, item.Key())))
		}
		m.pins.Lock()
		defer m.pins.Unlock()
		for _, id := range recorded {
			if _, known := m.pins.dropped[id]; !known && m.Catalog().ByID(id) == nil {
				m.pins.dropped[id] = 0
			}
		}
		return nil
	})
}

// refresh is load where only some tables' heads have changed.
func (m *Manifest) refresh(txn *badger.Txn, tables map[snapshot.TableID]bool) error {
	identity, position, recovered := m.Identity(), commitlog.Position{}, recovery{}
	if err := errors.Join(getIfAny(txn, identityKey, &identity), getIfAny(txn, positionKey, &position)); err != nil {
		return err
	} else if m.recovery.Load() == nil || m.IsBlank() {
		if err := getIfAny(txn, recoveryKey, &recovered); err != nil {
			return err
		}
		m.recovery.Store(&recovered)
	}
	b := &batch{catalog: m.Catalog()}
	for id := range tables {
		var h head
		if err := getIfAny(txn, headKey(id), &h); err != nil {
			return err
		}
		s := swap{from: b.catalog.ByID(id)}
		if s.from == nil {
			s.from = &Table{Snapshot: &snapshot.Snapshot{Table: id}}
		}
		if h.Version > 0 {
			var err error
			if s.to, err = reloadTable(txn, s.from, h); err != nil {
				return fmt.Errorf("table %q: %w", h.Name, err)
			}
		}
		b.swaps = append(b.swaps, s)
	}
	if err := b.updateCatalog(); err != nil {
		return err
	}
	m.publish(b)
	m.identity.Store(&identity)
	m.position.Store(&position)
	return nil
}

// reloadTable returns the version that a head names. It starts from an earlier one, if the edits since are kept.
func reloadTable(txn *badger.Txn, known *Table, h head) (t *Table, err error) {
	if known.Version >= h.Horizon && known.Version <= h.Version {
		t, err = advance(txn, known, h, h.Version)
	} else {
		t, err = loadTable(txn, h, h.Version)
	}
	if err == nil && !slices.Equal(t.indexIDs(), h.Indexes) {
		t.Indexes, err = loadIndexes(txn, h)
	}
	if err == nil && (known.Horizon != h.Horizon || known.Version == h.Version) {
		t = t.withHorizon(h.Horizon)
	}
	return t, err
}

// getIfAny is get, but leaves the value alone if there is no such record.
func getIfAny[T any](txn *badger.Txn, key []byte, value *T) error {
	if _, err := txn.Get(key); errors.Is(err, badger.ErrKeyNotFound) {
		return nil
	}
	*value = *new(T)
	return get(txn, key, value)
}
