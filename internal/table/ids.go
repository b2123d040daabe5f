package table

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"flightd/internal/snapshot"
	"flightd/manifest"
)

const leaseSize = 1024

// ids hands out table, file and column ids, none of them twice.
type ids struct {
	manifest *manifest.Manifest

	// claimMu is apart from mu, so that ids are handed out while mark waits for the store.
	claimMu sync.Mutex
	claim   *claim
	// unmarked is whether there was a commit since mark last began.
	unmarked atomic.Bool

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
	leased, err := i.renew(ctx, leaseSize)
	if err == nil {
		i.next, i.leased = leased-leaseSize, leased
	}
	return err
}

func (i *ids) renew(ctx context.Context, count uint64) (uint64, error) {
	i.claimMu.Lock()
	defer i.claimMu.Unlock()
	return i.claim.renew(ctx, count)
}

// mark follows commits with a lease of one id, which goes unused. That puts the store ahead of
// every earlier copy of the manifest, whose sweep would delete the files of those commits.
func (i *ids) mark(ctx context.Context) {
	if !i.unmarked.Load() || i.manifest.Writable() != nil {
		return
	}
	i.unmarked.Store(false)
	if _, err := i.renew(ctx, 1); err != nil && ctx.Err() == nil {
		i.unmarked.Store(true)
		slog.Warn("the store's marker could not be renewed; this will be tried again", "error", err)
	}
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

func (i *ids) forget(table snapshot.TableID) {
	i.columnsMu.Lock()
	defer i.columnsMu.Unlock()
	delete(i.lastColumn, table)
}
