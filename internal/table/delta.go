package table

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"flightd/internal/deltalog"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

const (
	// publishesPerInterval is the most Delta versions that the background gives a table in an
	// upkeep interval. The commits in between share one.
	publishesPerInterval = 4
	// maxPublishers is how many logs are written at once.
	maxPublishers = 8
	// maxFailures is how many tries in a row may fail before a log is removed for being stale.
	maxFailures = 4
)

// publications keeps each table's Delta log in step with it.
type publications struct {
	// byTable maps a snapshot.TableID to its *publication.
	byTable sync.Map
}

// publication is one table's log, and that log's deltalog.Source.
type publication struct {
	manifest *manifest.Manifest
	table    snapshot.TableID
	name     string
	log      *deltalog.Log

	// mu keeps version true while the log is published or removed.
	mu sync.Mutex
	// version is one that the log has reached.
	version, failures atomic.Int64
	// publishing is set while the background publishes, and grown until it has compacted since.
	publishing, grown atomic.Bool
}

// Head implements deltalog.Source.
func (p *publication) Head() *snapshot.Snapshot {
	if head := p.manifest.Catalog().Table(p.name); head != nil && head.Table == p.table {
		return head.Snapshot
	}
	return nil
}

// Edits implements deltalog.Source.
func (p *publication) Edits(after int64) ([]snapshot.Edit, error) {
	return p.manifest.Edits(p.table, after)
}

func (db *DB) publication(table snapshot.TableID, name string) *publication {
	found, ok := db.delta.byTable.Load(table)
	if !ok {
		p := &publication{manifest: db.manifest, table: table, name: name}
		p.log = deltalog.New(db.store, table, p)
		found, _ = db.delta.byTable.LoadOrStore(table, p)
	}
	return found.(*publication)
}

// reach returns once the log shows a version or a later one.
func (p *publication) reach(ctx context.Context, version int64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.version.Load() >= version {
		return nil
	}
	if err := p.log.Publish(ctx); err != nil {
		return err
	}
	p.version.Store(version)
	p.failures.Store(0)
	p.grown.Store(true)
	return nil
}

// withdraw removes a log that cannot be written, so that readers get an error and not old rows.
func (p *publication) withdraw(ctx context.Context, cause error) error {
	slog.Warn("the Delta log cannot be written, and is removed until it can", "table", p.name, "error", cause)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.version.Store(0)
	return p.log.Remove(ctx)
}

// startPublishing runs the background's work on logs until ctx ends.
func (db *DB) startPublishing(ctx context.Context) {
	slots := make(chan struct{}, maxPublishers)
	db.everyPeriod(ctx, db.options.UpkeepInterval/publishesPerInterval, func(ctx context.Context) {
		for table := range db.manifest.Catalog().Tables() {
			p := db.publication(table.Table, table.Name)
			if p.version.Load() < table.Version && p.publishing.CompareAndSwap(false, true) {
				slots <- struct{}{}
				db.workers.Go(func() {
					p.publishOrWithdraw(ctx, table.Version)
					p.publishing.Store(false)
					<-slots
				})
			}
		}
	})
	db.every(ctx, db.compactLogs)
}

func (p *publication) publishOrWithdraw(ctx context.Context, version int64) {
	err := p.reach(ctx, version)
	if err != nil && ctx.Err() == nil && p.failures.Add(1)%maxFailures == 0 {
		_ = p.withdraw(ctx, err) // If it fails too, its turn comes again.
	}
}

func (db *DB) compactLogs(ctx context.Context) {
	for _, found := range db.delta.byTable.Range {
		if p := found.(*publication); p.grown.Swap(false) {
			if err := p.log.Compact(ctx); err != nil && ctx.Err() == nil {
				slog.Warn("the Delta log could not be compacted; this will be tried again", "table", p.name, "error", err)
				p.grown.Store(true)
			}
		}
	}
}

// publishAll leaves no log behind its table.
func (db *DB) publishAll(ctx context.Context) (err error) {
	for table := range db.manifest.Catalog().Tables() {
		p := db.publication(table.Table, table.Name)
		if failure := p.reach(ctx, table.Version); failure != nil {
			err = errors.Join(err, p.withdraw(ctx, failure))
		}
	}
	return err
}

// unpublish takes files out of a table's log before they are deleted. A full disk must not stop a
// vacuum, so a log that cannot be written is removed.
func (db *DB) unpublish(ctx context.Context, table *manifest.Table, files []manifest.Retired) error {
	if len(files) == 0 {
		return nil
	}
	var before int64
	for _, file := range files {
		before = max(before, file.Version)
	}
	p := db.publication(table.Table, table.Name)
	err := p.log.Forget(ctx, before)
	if err != nil && ctx.Err() == nil {
		return p.withdraw(ctx, err)
	}
	return err
}

// removeDroppedLogs does not wait for the scans that keep those tables' files.
func (db *DB) removeDroppedLogs(ctx context.Context) (err error) {
	for _, found := range db.delta.byTable.Range {
		if p := found.(*publication); p.Head() == nil {
			err = errors.Join(err, db.removeLog(ctx, p.table))
		}
	}
	return err
}

// removeLog is for a dropped table.
func (db *DB) removeLog(ctx context.Context, table snapshot.TableID) error {
	err := db.publication(table, "").log.Remove(ctx)
	if err == nil {
		db.delta.byTable.Delete(table)
	}
	return err
}

// deltaLocation brings a table's log up to date, and returns where it is or why there is none.
func (db *DB) deltaLocation(ctx context.Context, s *snapshot.Snapshot) (location, reason *string) {
	head := db.manifest.Catalog().Table(s.Name)
	if head == nil || head.Table != s.Table {
		return nil, new("the table is not committed")
	}
	p := db.publication(head.Table, head.Name)
	err := p.reach(ctx, head.Version)
	if err != nil {
		err = fmt.Errorf("the log cannot be written: %w", err)
	} else if err = p.log.Obstacle(); err == nil {
		return new(db.store.Locate(head.Table.Dir())), nil
	}
	return nil, new(err.Error())
}
