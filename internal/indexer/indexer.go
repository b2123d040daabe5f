// Package indexer keeps each table's indexes in step with its files and its index_columns. It makes no version of
// a table, so no write ever waits for it or conflicts with it.
package indexer

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"flightd/internal/column"
	"flightd/internal/index"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/workload"
	"flightd/manifest"
)

// Times are in upkeep intervals.
const (
	// New files are indexed once their table has had no commit for quietAfter, or they have waited longestWait.
	quietAfter  = 2
	longestWait = 10
	// The background leaves a table alone for restFactor times as long as it worked on it.
	restFactor = 4
	// After a failure the pause doubles, up to longestPause.
	longestPause = 120
	// The index files that a server finds at its start are verified after verifyAfter.
	verifyAfter = 5
)

// Indexer is safe for concurrent use, but Round is for one goroutine.
type Indexer struct {
	*txn.Manager
	interval time.Duration
	now      func() time.Time
	started  time.Time

	// mu guards the map.
	mu     sync.Mutex
	tables map[snapshot.TableID]*schedule
}

// schedule is what the indexer remembers of a table.
type schedule struct {
	// turn holds a token while someone changes the table's indexes.
	turn chan struct{}

	summaryMu      sync.Mutex
	summary        *workload.Summary
	summaryIsFresh atomic.Bool

	// The rest is Round's. settled is the table when its indexes last needed nothing, and wanted their columns then.
	settled *manifest.Table
	wanted  []column.Column
	// waiting is when they began to need something.
	waiting, next time.Time
	pause         time.Duration
	verified      bool
}

// New returns an indexer whose Round is to be called once in each interval.
func New(m *txn.Manager, interval time.Duration, now func() time.Time) *Indexer {
	ix := &Indexer{Manager: m, interval: interval, now: now, started: now(), tables: map[snapshot.TableID]*schedule{}}
	m.Workload.Watch(func(table snapshot.TableID) { ix.scheduleOf(table).summaryIsFresh.Store(false) })
	return ix
}

func (ix *Indexer) scheduleOf(table snapshot.TableID) *schedule {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.tables[table] == nil {
		ix.tables[table] = &schedule{turn: make(chan struct{}, 1)}
	}
	return ix.tables[table]
}

// change waits for a table's turn, and then runs the step that plan returns for its latest version.
func (ix *Indexer) change(ctx context.Context, id snapshot.TableID, plan func(*manifest.Table) step) (changed bool, err error) {
	turn := ix.scheduleOf(id).turn
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	table := ix.Manifest.Catalog().ByID(id)
	if table == nil {
		return false, nil
	}
	if s := plan(table); s.empty() {
		return false, nil
	} else if err := ix.run(ctx, table.Snapshot, s); !errors.Is(err, manifest.ErrForgotten) {
		return true, err
	}
	return true, nil
}

// update brings a table's indexes up to date with the files that it has now.
func (ix *Indexer) update(ctx context.Context, table *manifest.Table) error {
	_, err := ix.change(ctx, table.Table, func(now *manifest.Table) step { return dropUnwanted(now, ix.wanted(now)) })
	// Writers may add files all the time, so each column has its own bound: enough steps for its rows, and one to spare.
	steps := 2 + 2*(table.Totals.LiveRows+table.Totals.DeletedRows)/maxRows
	for _, c := range ix.wanted(table) {
		for left, changed := steps, true; left > 0 && changed && err == nil; left-- {
			changed, err = ix.change(ctx, table.Table, func(now *manifest.Table) step {
				if c, ok := withLeaf(ix.wanted(now), c.Leaf); ok {
					return stepFor(now, c, ix.Scanner.IsDamaged)
				}
				return step{}
			})
		}
	}
	return err
}

// Update brings a table's indexes up to date, for a user's statement that has committed. What fails or is cancelled is
// left to the background.
func (ix *Indexer) Update(ctx context.Context, name string) {
	if table := ix.Manifest.Catalog().Table(name); table != nil && len(table.Indexes)+len(ix.wanted(table)) > 0 {
		_ = ix.update(ctx, table)
	}
}

// Erase deletes the index files that cover a data file which a vacuum has forgotten. It replaces them first if it can.
func (ix *Indexer) Erase(ctx context.Context, id snapshot.TableID) error {
	stale := func(table *manifest.Table) step {
		return step{remove: slices.DeleteFunc(slices.Clone(table.Indexes), table.NeedsFilesOf)}
	}
	if table := ix.Manifest.Catalog().ByID(id); table != nil && !stale(table).empty() {
		_ = ix.update(ctx, table) // What it fails to replace is dropped below.
	}
	// This also waits for a file that is being built from the forgotten ones.
	_, err := ix.change(ctx, id, stale)
	return err
}

// Round does the work on indexes that is due.
func (ix *Indexer) Round(ctx context.Context) {
	for table := range ix.Manifest.Catalog().Tables() {
		if wanted := ix.wanted(table); len(wanted)+len(table.Indexes) > 0 && ctx.Err() == nil {
			ix.tend(ctx, table, wanted, ix.scheduleOf(table.Table))
		}
	}
	ix.mu.Lock()
	defer ix.mu.Unlock()
	catalog := ix.Manifest.Catalog()
	maps.DeleteFunc(ix.tables, func(id snapshot.TableID, _ *schedule) bool { return catalog.ByID(id) == nil })
}

func (ix *Indexer) tend(ctx context.Context, table *manifest.Table, wanted []column.Column, s *schedule) {
	start := ix.now()
	if !s.verified && start.Sub(ix.started) >= verifyAfter*ix.interval {
		s.verified = true
		ix.verify(ctx, table)
	}
	sameColumns := slices.EqualFunc(wanted, s.wanted, func(a, b column.Column) bool { return a.Leaf == b.Leaf })
	if table == s.settled && sameColumns && !slices.ContainsFunc(table.Indexes, ix.Scanner.IsDamaged) || start.Before(s.next) {
		return
	}
	if upToDate(table, wanted, ix.Scanner.IsDamaged) {
		s.settled, s.wanted, s.waiting = table, wanted, time.Time{}
		return
	} else if s.settled = nil; s.waiting.IsZero() {
		s.waiting = start
	}
	if start.Sub(table.Time) < quietAfter*ix.interval && start.Sub(s.waiting) < longestWait*ix.interval {
		return
	}
	if err := ix.update(ctx, table); err == nil {
		s.pause = 0
	} else if ctx.Err() == nil {
		slog.Warn("an index could not be built; this will be tried again", "table", table.Name, "error", err)
		s.pause = min(max(2*s.pause, ix.interval), longestPause*ix.interval)
	}
	end := ix.now()
	s.waiting, s.next = time.Time{}, end.Add(max(s.pause, restFactor*end.Sub(start)))
}

// verify reads the index files that are older than this start. A look-up would find damage only in the pages that it reads.
func (ix *Indexer) verify(ctx context.Context, table *manifest.Table) {
	for _, x := range table.Indexes {
		if x.Built.Before(ix.started) {
			ix.Scanner.NoteDamage(x, index.Verify(ctx, ix.Store, x))
		}
	}
}
