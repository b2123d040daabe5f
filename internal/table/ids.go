package table

import (
	"context"
	"fmt"
	"path"
	"sync"

	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/manifest"
)

const (
	leaseSize = 1024
	// ownerDir holds an empty file, named after the manifest and its latest lease.
	ownerDir = "owner"
)

// ids hands out table, file and column ids, none of them twice.
type ids struct {
	manifest *manifest.Manifest
	store    store.Store

	mu           sync.Mutex
	next, leased uint64
	markers      []string

	columnsMu  sync.Mutex
	lastColumn map[snapshot.TableID]int32
}

func (i *ids) new(ctx context.Context) (uint64, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.next == i.leased {
		if err := i.lease(ctx); err != nil {
			return 0, err
		}
	}
	i.next++
	return i.next - 1, nil
}

// lease reserves ids in the manifest, and then says so in the store.
func (i *ids) lease(ctx context.Context) error {
	identity, err := i.manifest.Lease(leaseSize)
	if err != nil {
		return err
	}
	marker := fmt.Sprintf("%s/%d-%s", ownerDir, identity.Leased, identity.Name)
	file, err := i.store.Create(ctx, marker)
	if err != nil {
		return err
	}
	defer file.Abort()
	if err := file.Finish(); err != nil {
		return err
	}
	if err := i.store.SyncDir(ctx, ownerDir); err != nil {
		return err
	}
	for _, old := range i.markers {
		_ = i.store.Delete(ctx, old) // An older marker does no harm, and goes at the next start.
	}
	i.next, i.leased, i.markers = identity.Leased-leaseSize, identity.Leased, []string{marker}
	return nil
}

// columns returns a source of column ids for a table. Jobs that run at once get different ones.
func (i *ids) columns(table *snapshot.Snapshot) func() int32 {
	return func() int32 {
		i.columnsMu.Lock()
		defer i.columnsMu.Unlock()
		last := i.lastColumn[table.Table]
		if head := i.manifest.Catalog().Table(table.Name); head != nil && head.Table == table.Table {
			last = max(last, head.LastColumn)
		}
		i.lastColumn[table.Table] = last + 1
		return last + 1
	}
}

// claimStore refuses a store that the manifest does not describe, as sweeping it would lose
// data. Otherwise it marks the files that a crash left behind as litter.
func (db *DB) claimStore(ctx context.Context) error {
	identity := db.manifest.Identity()
	ahead := func(evidence string) error {
		return fmt.Errorf("the data files are newer than the manifest in %s, or belong to another (see %s): "+
			"put back the manifest that goes with them", db.options.manifestDir(), db.store.Locate(evidence))
	}
	db.ids = &ids{manifest: db.manifest, store: db.store, lastColumn: map[snapshot.TableID]int32{}}
	markers, err := db.store.List(ctx, ownerDir)
	if err != nil {
		return err
	}
	for _, marker := range markers {
		var claim manifest.Identity
		if _, err := fmt.Sscanf(path.Base(marker.Path), "%d-%s", &claim.Leased, &claim.Name); err != nil {
			continue
		}
		if claim.Name != identity.Name || claim.Leased > identity.Leased {
			return ahead(marker.Path)
		}
		db.ids.markers = append(db.ids.markers, marker.Path)
	}

	files, err := db.store.List(ctx, snapshot.DataDir)
	if err != nil {
		return err
	}
	tables := map[snapshot.TableID]*manifest.Table{}
	for table := range db.manifest.Catalog().Tables() {
		tables[table.Table] = table
	}
	for _, file := range files {
		switch table, id, ours := snapshot.ParsePath(file.Path); {
		case ours && uint64(id) >= identity.Leased:
			return ahead(file.Path)
		case ours && (tables[table] == nil || !tables[table].Needs(id)):
			db.litter.add(file.Path)
		}
	}
	return db.ids.lease(ctx)
}
