package manifest

import (
	"slices"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/snapshot"
)

// Reachable returns the highest horizon, up to wanted, that the table's pins allow.
func (m *Manifest) Reachable(t *Table, wanted int64) int64 {
	m.pins.Lock()
	defer m.pins.Unlock()
	return m.pins.reachable(t, wanted)
}

func (ps *pins) reachable(t *Table, wanted int64) int64 {
	if oldest, pinned := ps.oldest(t.Table); pinned {
		wanted = min(wanted, oldest)
	}
	return max(wanted, t.Horizon, ps.floors[t.Table])
}

// Forget makes a pinned table's versions before wanted unreadable, as far as pins allow.
// It returns the new horizon, and the files that only those versions held. The caller deletes
// these, even beside an error.
func (m *Manifest) Forget(t *Table, wanted int64) (horizon int64, unneeded []Retired, err error) {
	m.checkpointing.Lock()
	defer m.checkpointing.Unlock()
	m.pins.Lock()
	horizon = m.pins.reachable(t, wanted)
	m.pins.floors[t.Table] = horizon
	m.pins.Unlock()
	// A table's first commit may add a file and remove it again.
	if horizon == t.Horizon && len(t.RetiredBy(horizon)) == 0 {
		return horizon, nil, nil
	}

	oldest := t
	if horizon < t.Version {
		if err := m.db.View(func(txn *badger.Txn) (err error) {
			oldest, err = loadTable(txn, t.head(), horizon)
			return err
		}); err != nil {
			return horizon, nil, err
		}
	}
	if err := m.checkpoint(oldest.forgetting(horizon)); err != nil {
		return horizon, nil, err
	}
	if err := m.submit(func(b *batch) (*batch, error) {
		part := &batch{catalog: b.catalog}
		if now := b.catalog.Table(t.Name); now != nil && now.Table == t.Table {
			unneeded = now.RetiredBy(horizon)
			next := now.forgetting(horizon)
			part.catalog, part.swaps = b.catalog.with(next), []swap{{now, next}}
		}
		return part, nil
	}); err != nil {
		// A write that landed in spite of its error has forgotten the files for good.
		if now := m.Catalog().Table(t.Name); now == nil || now.Table != t.Table || now.Horizon < horizon || len(now.RetiredBy(horizon)) > 0 {
			unneeded = nil
		}
		return horizon, unneeded, err
	}
	return horizon, unneeded, m.deleteBelow(t.Table, horizon)
}

// deleteBelow deletes the records of a table's versions below horizon.
func (m *Manifest) deleteBelow(table snapshot.TableID, horizon int64) error {
	const keysPerWrite = 2000
	// Marks go first, so that none names a checkpoint that is partly gone.
	for _, prefix := range [][]byte{checkpointPrefix(table), tablePrefix(table)} {
		for from := prefix; from != nil; {
			m.writing.Lock()
			err := m.update(func(txn *badger.Txn) error {
				it := txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
				defer it.Close()
				it.Seek(from)
				from = nil
				for n := 0; it.Valid() && numberAfter(prefix, it.Item().Key()) < uint64(horizon); it.Next() {
					key := it.Item().KeyCopy(nil)
					if n++; n > keysPerWrite {
						from = key
						break
					}
					if err := txn.Delete(key); err != nil {
						return err
					}
				}
				return nil
			})
			m.writing.Unlock()
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Scrub rewrites Badger's files so that nothing is left in them of a table's forgotten
// versions, whose statistics may show deleted values. Commits wait meanwhile.
func (m *Manifest) Scrub(t *Table) error {
	if saved, err := m.hasCheckpoint(t.Table, t.Horizon); err != nil || !saved {
		return err // Nothing is forgotten, and version 0 holds the edits that made version 1.
	}
	return m.dropPrefixes(prefixesBelow(t.Table, t.Horizon), nil)
}

// dropPrefixes stores some entries, and then rewrites Badger's files without the keys under the prefixes.
func (m *Manifest) dropPrefixes(prefixes [][]byte, first []*badger.Entry) error {
	// DropPrefix passes over a prefix that has only deleted keys.
	for _, prefix := range prefixes {
		first = append(first, badger.NewEntry(slices.Concat(prefix, []byte(scrubbingPart)), nil))
	}
	m.scrubbing.Lock()
	defer m.scrubbing.Unlock()
	m.writing.Lock()
	defer m.writing.Unlock()
	if err := m.makeRoom(0); err != nil {
		return err
	}
	if err := m.writeAll(first); err != nil {
		return err
	}
	return m.db.DropPrefix(prefixes...)
}

// DroppedAt returns the version that dropped a pinned table.
func (m *Manifest) DroppedAt(table snapshot.TableID) int64 {
	m.pins.Lock()
	defer m.pins.Unlock()
	return m.pins.dropped[table]
}

// Abandoned returns the dropped tables that nothing pins.
func (m *Manifest) Abandoned() (tables []snapshot.TableID) {
	m.pins.Lock()
	defer m.pins.Unlock()
	for table := range m.pins.dropped {
		if _, pinned := m.pins.oldest(table); !pinned {
			tables = append(tables, table)
		}
	}
	return tables
}

// Erase leaves nothing of some abandoned tables in Badger's files. Commits wait meanwhile.
// After a crash in the middle, the tables are abandoned still.
func (m *Manifest) Erase(tables ...snapshot.TableID) error {
	m.checkpointing.Lock()
	defer m.checkpointing.Unlock()
	var prefixes [][]byte
	var intents []*badger.Entry
	for _, table := range tables {
		prefixes = append(prefixes, checkpointPrefix(table), tablePrefix(table))
		intents = append(intents, badger.NewEntry(erasingKey(table), nil))
	}
	if err := m.dropPrefixes(prefixes, intents); err != nil {
		return err
	}
	m.writing.Lock()
	defer m.writing.Unlock()
	done := m.db.NewWriteBatch()
	defer done.Cancel()
	for _, table := range tables {
		if err := done.Delete(erasingKey(table)); err != nil {
			return err
		}
		m.pins.Lock()
		delete(m.pins.dropped, table)
		delete(m.pins.floors, table)
		m.pins.Unlock()
	}
	return done.Flush()
}
