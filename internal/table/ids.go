package table

import (
	"context"
	"sync"

	"flightd/internal/snapshot"
	"flightd/manifest"
)

const leaseSize = 1024

// ids hands out table, file and column ids, none of them twice.
type ids struct {
	manifest *manifest.Manifest
	claim    *claim

	mu           sync.Mutex
	next, leased uint64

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
	leased, err := i.claim.renew(ctx, leaseSize)
	if err == nil {
		i.next, i.leased = leased-leaseSize, leased
	}
	return err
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
