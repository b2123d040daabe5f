package manifest

import (
	"sort"
	"time"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/snapshot"
)

// The calls in this file read old versions. The caller must hold a pin on the table.

// At returns a version of the table, pinned.
func (m *Manifest) At(t *Table, version int64) (*snapshot.Snapshot, *Pin, error) {
	pin, err := m.pinVersion(t, version)
	if err != nil {
		return nil, nil, err
	}
	if version != t.Version {
		if err := m.view(func(txn *badger.Txn) (err error) {
			t, err = loadTable(txn, t.head(), version)
			return err
		}); err != nil {
			pin.Release()
			return nil, nil, err
		}
	}
	return t.Snapshot, pin, nil
}

// Edits returns the edits of the commit that followed a pinned version, given that version's definition.
func (m *Manifest) Edits(table snapshot.TableID, after int64, before *snapshot.Definition) ([]snapshot.Edit, error) {
	var stored []storedEdit
	if err := m.view(func(txn *badger.Txn) error { return get(txn, versionKey(table, after, editsPart), &stored) }); err != nil {
		return nil, err
	}
	return unpack(before, stored), nil
}

// Summary returns the summary of a pinned version.
func (m *Manifest) Summary(table snapshot.TableID, version int64) (s Summary, err error) {
	err = m.view(func(txn *badger.Txn) error { return get(txn, versionKey(table, version, summaryPart), &s) })
	return s, err
}

// History returns up to limit of the table's readable commits, newest first.
func (m *Manifest) History(t *Table, limit int64) (commits []Summary, err error) {
	err = m.summaries(t, func(horizon int64, summary func(int64) Summary) {
		for version := t.Version; version >= horizon && int64(len(commits)) < limit; version-- {
			commits = append(commits, summary(version))
		}
	})
	return commits, err
}

// AsOf returns the version that was the head at a moment. If that is forgotten, it returns the oldest readable
// version, whose time is after the moment.
func (m *Manifest) AsOf(t *Table, moment time.Time) (found Summary, err error) {
	err = m.summaries(t, func(horizon int64, summary func(int64) Summary) {
		later := sort.Search(int(t.Version-horizon), func(i int) bool {
			return summary(horizon + 1 + int64(i)).Time().After(moment)
		})
		found = summary(horizon + int64(later))
	})
	return found, err
}

// summaries calls read with the table's horizon, and a function that returns the summary of any version from there
// on.
func (m *Manifest) summaries(t *Table, read func(horizon int64, summary func(version int64) Summary)) error {
	return m.view(func(txn *badger.Txn) (failure error) {
		// Forget sets its horizon before it deletes anything, so this transaction sees every version from here on.
		m.pins.Lock()
		horizon := m.pins.horizon(t)
		m.pins.Unlock()
		read(horizon, func(version int64) (s Summary) {
			if err := get(txn, versionKey(t.Table, version, summaryPart), &s); err != nil {
				failure = err
			}
			return s
		})
		return failure
	})
}

// view is Badger's View, during which no key is erased.
func (m *Manifest) view(read func(*badger.Txn) error) error {
	m.erasing.RLock()
	defer m.erasing.RUnlock()
	return m.db.View(read)
}
