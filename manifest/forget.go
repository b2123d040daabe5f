package manifest

import (
	"slices"

	"github.com/dgraph-io/badger/v4"

	"flightd/internal/snapshot"
)

// MaxHorizon returns the highest horizon, up to wanted, that the table's pins allow.
func (m *Manifest) MaxHorizon(t *Table, wanted int64) int64 {
	m.pins.Lock()
	defer m.pins.Unlock()
	return m.pins.maxHorizon(t, wanted)
}

// Forget makes a pinned table's versions before wanted unreadable, as far as pins allow. It returns the new
// horizon, and the files that only those versions held. The caller deletes these files even if there is an error.
func (m *Manifest) Forget(t *Table, wanted int64) (horizon int64, unneeded []ObsoleteFile, err error) {
	m.checkpointing.Lock()
	defer m.checkpointing.Unlock()
	m.pins.Lock()
	horizon = m.pins.maxHorizon(t, wanted)
	m.pins.horizons[t.Table] = horizon
	m.pins.Unlock()
	// Files can be obsolete though the horizon stays: a table's first commit may add a file and remove it again.
	if horizon == t.Horizon && len(t.ObsoleteBy(horizon)) == 0 {
		return horizon, nil, nil
	}

	oldest := t
	if horizon < t.Version {
		if err := m.view(func(txn *badger.Txn) (err error) {
			oldest, err = loadTable(txn, t.head(), horizon)
			return err
		}); err != nil {
			return horizon, nil, err
		}
	}
	// The checkpoint still lists the files that are about to go, as they stay needed if the new horizon is never stored.
	if err := m.checkpoint(oldest.withHorizon(t.Horizon)); err != nil {
		return horizon, nil, err
	}
	if err := m.submit(func(b *batch) (*batch, error) {
		part := &batch{catalog: b.catalog}
		if now := b.catalog.ByID(t.Table); now != nil {
			unneeded = now.ObsoleteBy(horizon)
			next := now.withHorizon(horizon)
			part.catalog, part.swaps = b.catalog.with(next), []swap{{now, next}}
		}
		return part, nil
	}); err != nil {
		// A failed write may have been applied. Then no later call returns these files, so this one must.
		if now := m.Catalog().ByID(t.Table); now == nil || now.Horizon < horizon || len(now.ObsoleteBy(horizon)) > 0 {
			unneeded = nil
		}
		return horizon, unneeded, err
	}
	return horizon, unneeded, m.deleteBelow(t.Table, horizon)
}

// deleteBelow deletes the records of a table's versions below horizon.
func (m *Manifest) deleteBelow(table snapshot.TableID, horizon int64) error {
	const keysPerWrite = 2000
	var deletes []mutation
	if err := m.view(func(txn *badger.Txn) error {
		// The checkpoint keys go first, so that none of them names a checkpoint that is partly deleted.
		for _, prefix := range [][]byte{checkpointPrefix(table), tablePrefix(table)} {
			for item := range items(txn, prefix, nil) {
				if numberAfter(prefix, item.Key()) >= uint64(horizon) {
					break
				}
				deletes = append(deletes, mutation{Key: item.KeyCopy(nil), Kind: deleteKey})
			}
		}
		return nil
	}); err != nil {
		return err
	}
	for some := range slices.Chunk(deletes, keysPerWrite) {
		if err := m.store(some...); err != nil {
			return err
		}
	}
	return nil
}

// EraseForgotten rewrites Badger's files and the log without the records of a table's forgotten versions. Deleting
// a key leaves its bytes in both, and statistics may show deleted values. Commits wait for Badger's part.
func (m *Manifest) EraseForgotten(t *Table) error {
	if saved, err := m.hasCheckpoint(t.Table, t.Horizon); err != nil || !saved {
		return err // Nothing was forgotten yet, and the edits under version 0 are still needed.
	}
	return m.dropPrefixes(prefixesBelow(t.Table, t.Horizon), nil)
}

// dropPrefixes makes some changes, and then rewrites Badger's files and the log without the keys under the prefixes.
func (m *Manifest) dropPrefixes(prefixes [][]byte, changes []mutation) error {
	for _, prefix := range prefixes {
		changes = append(changes, mutation{Key: prefix, Kind: erasePrefix})
	}
	m.copying.Lock()
	err := m.store(changes...)
	m.copying.Unlock()
	if err != nil {
		return err
	}
	return m.eraseFromLog()
}

// DroppedAt returns the version that dropped a pinned table.
func (m *Manifest) DroppedAt(table snapshot.TableID) int64 {
	m.pins.Lock()
	defer m.pins.Unlock()
	return m.pins.dropped[table]
}

// Erasable returns the dropped tables that nothing pins.
func (m *Manifest) Erasable() (tables []snapshot.TableID) {
	m.pins.Lock()
	defer m.pins.Unlock()
	for table := range m.pins.dropped {
		if m.pins.oldest(table) == unpinned {
			tables = append(tables, table)
		}
	}
	return tables
}

// Erase is EraseForgotten for all records of some Erasable tables. After a crash in the middle, the tables are
// Erasable again.
func (m *Manifest) Erase(tables ...snapshot.TableID) error {
	m.checkpointing.Lock()
	defer m.checkpointing.Unlock()
	var prefixes [][]byte
	var intents, done []mutation
	for _, table := range tables {
		prefixes = append(prefixes, checkpointPrefix(table), tablePrefix(table), workloadKey(table))
		intents = append(intents, mutation{Key: erasingKey(table)})
		done = append(done, mutation{Key: erasingKey(table), Kind: deleteKey})
	}
	if err := m.dropPrefixes(prefixes, intents); err != nil {
		return err
	} else if err := m.store(done...); err != nil {
		return err
	}
	m.forgetDropped(tables)
	return nil
}

func (m *Manifest) forgetDropped(erased []snapshot.TableID) {
	m.pins.Lock()
	defer m.pins.Unlock()
	for _, table := range erased {
		delete(m.pins.dropped, table)
		delete(m.pins.horizons, table)
	}
}
