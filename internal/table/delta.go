package table

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"flightd/internal/deltalog"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

const (
	// publishesPerInterval is how often the background looks for changed tables in an upkeep interval.
	publishesPerInterval = 4
	// After it is published, a log rests for an upkeep interval for each versionsPerInterval that it
	// keeps. So under constant appends its length grows only as the square root of the time.
	versionsPerInterval = 4000
	// maxPublishers is how many logs are written at once.
	maxPublishers = 8
	// maxFailures is how many tries in a row, an upkeep interval apart, may fail before a log is
	// removed for being stale. That ends its readers' streams, which a short outage should not.
	maxFailures = 60
)

// publications keeps each table's Delta log in step with it.
type publications struct {
	// byTable maps a snapshot.TableID to its *publication.
	byTable sync.Map
	// grown holds each *publication that was published since it was last compacted.
	grown sync.Map
	// behind says that a log may lag even if no table has changed since the background last looked.
	behind atomic.Bool
	// swept is a manifest.Catalog at which no dropped table had a log.
	swept atomic.Value
}

// publication is one table's log, and that log's deltalog.Source.
type publication struct {
	db    *DB
	table snapshot.TableID
	name  string
	log   *deltalog.Log

	// mu keeps version true while the log is published or removed.
	mu sync.Mutex
	// version is one that the log has reached.
	version, failures atomic.Int64
	// publishing is set while the background publishes, which it does not before restsUntil.
	publishing atomic.Bool
	restsUntil atomic.Pointer[time.Time]
}

// head returns nil once the table is dropped.
func (p *publication) head() *manifest.Table {
	if head := p.db.manifest.Catalog().Table(p.name); head != nil && head.Table == p.table {
		return head
	}
	return nil
}

// Head implements deltalog.Source.
func (p *publication) Head() *snapshot.Snapshot {
	if head := p.head(); head != nil {
		return head.Snapshot
	}
	return nil
}

// At implements deltalog.Source.
func (p *publication) At(version int64) (*snapshot.Snapshot, error) {
	head := p.head()
	if head == nil || version > head.Version {
		return nil, nil
	}
	s, pin, err := p.db.manifest.At(head, max(version, head.Horizon))
	if err == nil {
		pin.Release()
	}
	return s, err
}

// Edits implements deltalog.Source.
func (p *publication) Edits(after int64, before *snapshot.Definition) ([]snapshot.Edit, error) {
	return p.db.manifest.Edits(p.table, after, before)
}

func (db *DB) publication(table snapshot.TableID, name string) *publication {
	found, ok := db.delta.byTable.Load(table)
	if !ok {
		p := &publication{db: db, table: table, name: name}
		p.restsUntil.Store(new(time.Time))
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
	p.restsUntil.Store(new(time.Now().Add(p.db.options.UpkeepInterval / versionsPerInterval * time.Duration(p.log.Versions()))))
	p.db.delta.grown.Store(p, nil)
	return nil
}

// withdraw removes a log that cannot be written, so that readers get an error and not old rows.
func (p *publication) withdraw(ctx context.Context, cause error) error {
	slog.Warn("the Delta log cannot be written, and is removed until it can", "table", p.name, "error", cause)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.version.Store(0)
	p.db.delta.behind.Store(true)
	return p.log.Remove(ctx)
}

// startPublishing runs the background's work on logs until ctx ends.
func (db *DB) startPublishing(ctx context.Context) {
	slots := make(chan struct{}, maxPublishers)
	var seen manifest.Catalog
	db.everyPeriod(ctx, db.options.UpkeepInterval/publishesPerInterval, func(ctx context.Context) {
		catalog := db.manifest.Catalog()
		if !db.delta.behind.Swap(false) && catalog == seen {
			return
		}
		seen = catalog
		for table := range catalog.Tables() {
			p := db.publication(table.Table, table.Name)
			if p.version.Load() >= table.Version {
				continue
			}
			db.delta.behind.Store(true)
			if time.Now().After(*p.restsUntil.Load()) && p.publishing.CompareAndSwap(false, true) {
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
	if err == nil || ctx.Err() != nil {
		return
	}
	p.restsUntil.Store(new(time.Now().Add(p.db.options.UpkeepInterval)))
	if p.failures.Add(1)%maxFailures == 0 {
		_ = p.withdraw(ctx, err) // If it fails too, its turn comes again.
	}
}

func (db *DB) compactLogs(ctx context.Context) {
	for found := range db.delta.grown.Range {
		p := found.(*publication)
		db.delta.grown.Delete(p)
		if err := p.log.Compact(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("the Delta log could not be compacted; this will be tried again", "table", p.name, "error", err)
			defer db.delta.grown.Store(p, nil)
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

// unpublish takes the versions before a horizon out of a table's log, before their files are deleted.
// A full disk must not stop a vacuum, so a log that cannot be written is removed.
func (db *DB) unpublish(ctx context.Context, table *manifest.Table, horizon int64) error {
	if horizon == table.Horizon && len(table.RetiredBy(horizon)) == 0 {
		return nil
	}
	p := db.publication(table.Table, table.Name)
	err := p.log.Forget(ctx, horizon)
	if err != nil && ctx.Err() == nil {
		return p.withdraw(ctx, err)
	}
	return err
}

// removeDroppedLogs does not wait for the scans that keep those tables' files.
func (db *DB) removeDroppedLogs(ctx context.Context) (err error) {
	catalog := db.manifest.Catalog()
	if db.delta.swept.Load() == catalog {
		return nil
	}
	for _, found := range db.delta.byTable.Range {
		if p := found.(*publication); p.Head() == nil {
			err = errors.Join(err, db.removeLog(ctx, p.table))
		}
	}
	if err == nil {
		db.delta.swept.Store(catalog)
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
