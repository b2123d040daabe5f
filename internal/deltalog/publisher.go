package deltalog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/manifest"
)

const (
	// PublishesPerInterval is how often the background looks for changed tables in an upkeep interval.
	PublishesPerInterval = 4
	// After a publish, the background waits one upkeep interval for each versionsPerInterval versions in the log.
	// So under constant appends a log grows only as the square root of the time.
	versionsPerInterval = 4000
	// maxPublishers is how many logs are written at once.
	maxPublishers = 8
	// maxFailures is how many publishes in a row, an upkeep interval apart, may fail before a stale log is
	// removed. Removing it ends its readers' streams, which a short outage should not do.
	maxFailures = 60
)

// Publisher decides when each table's log is published, compacted and removed. It is safe for concurrent use.
type Publisher struct {
	manifest *manifest.Manifest
	store    store.Store
	// interval is the upkeep interval.
	interval time.Duration
	// seen is the catalog at which PublishChanged last looked. slots bounds its workers.
	seen    manifest.Catalog
	slots   chan struct{}
	workers sync.WaitGroup

	// byTable maps a snapshot.TableID to its *publication.
	byTable sync.Map
	// toCompact holds each *publication that was published since it was last compacted.
	toCompact sync.Map
	// behind says that a log may lag even if no table has changed since the background last looked.
	behind atomic.Bool
	// noDroppedLogs is the last manifest.Catalog for which RemoveDropped succeeded.
	noDroppedLogs atomic.Value
}

// NewPublisher returns a publisher that does nothing until it is called.
func NewPublisher(m *manifest.Manifest, st store.Store, interval time.Duration) *Publisher {
	return &Publisher{manifest: m, store: st, interval: interval, slots: make(chan struct{}, maxPublishers)}
}

// Reset forgets all that the publisher knows of the logs, since another server may write them from now on. Nothing
// may be publishing in the background but what PublishChanged has started.
func (pub *Publisher) Reset() {
	pub.workers.Wait()
	pub.byTable.Clear()
	pub.toCompact.Clear()
	pub.behind.Store(true)
}

// publication is one table's log, and that log's Source.
type publication struct {
	pub   *Publisher
	table snapshot.TableID
	log   *Log

	// mu is held while the log is published or removed, so that version matches it.
	mu sync.Mutex
	// version is a table version that the log has reached. failures counts the failed publishes since.
	version, failures atomic.Int64
	// publishing is set while the background publishes. notBefore is the earliest time for its next publish.
	publishing atomic.Bool
	notBefore  atomic.Pointer[time.Time]
}

// head returns nil once the table is dropped.
func (p *publication) head() *manifest.Table {
	return p.pub.manifest.Catalog().ByID(p.table)
}

// name is for logs.
func (p *publication) name() string {
	if head := p.head(); head != nil {
		return head.Name
	}
	return p.table.Dir()
}

// Head implements Source.
func (p *publication) Head() *snapshot.Snapshot {
	if head := p.head(); head != nil {
		return head.Snapshot
	}
	return nil
}

// At implements Source.
func (p *publication) At(version int64) (*snapshot.Snapshot, error) {
	head := p.head()
	if head == nil || version > head.Version {
		return nil, nil
	}
	s, pin, err := p.pub.manifest.At(head, max(version, head.Horizon))
	if err == nil {
		pin.Release()
	}
	return s, err
}

// Edits implements Source.
func (p *publication) Edits(after int64, before *snapshot.Definition) ([]snapshot.Edit, error) {
	return p.pub.manifest.Edits(p.table, after, before)
}

func (pub *Publisher) publication(table snapshot.TableID) *publication {
	found, ok := pub.byTable.Load(table)
	if !ok {
		p := &publication{pub: pub, table: table}
		p.notBefore.Store(new(time.Time))
		p.log = New(pub.store, table, p)
		found, _ = pub.byTable.LoadOrStore(table, p)
	}
	return found.(*publication)
}

// publishUpTo returns once the log shows a version or a later one.
func (p *publication) publishUpTo(ctx context.Context, version int64) error {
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
	p.notBefore.Store(new(time.Now().Add(p.pub.interval / versionsPerInterval * time.Duration(p.log.Versions()))))
	p.pub.toCompact.Store(p, nil)
	return nil
}

// removeStale removes a log that cannot be written, so that readers get an error and not old rows.
func (p *publication) removeStale(ctx context.Context, cause error) error {
	slog.Warn("the Delta log cannot be written, and is removed until it can", "table", p.name(), "error", cause)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.version.Store(0)
	p.pub.behind.Store(true)
	return p.log.Remove(ctx)
}

// PublishChanged starts to publish the tables that have changed. Only one goroutine may call it.
func (pub *Publisher) PublishChanged(ctx context.Context) {
	catalog := pub.manifest.Catalog()
	if !pub.behind.Swap(false) && catalog == pub.seen {
		return
	}
	pub.seen = catalog
	for table := range catalog.Tables() {
		p := pub.publication(table.Table)
		if p.version.Load() >= table.Version {
			continue
		}
		pub.behind.Store(true)
		if time.Now().After(*p.notBefore.Load()) && p.publishing.CompareAndSwap(false, true) {
			pub.slots <- struct{}{}
			pub.workers.Go(func() {
				p.publishInBackground(ctx, table.Version)
				p.publishing.Store(false)
				<-pub.slots
			})
		}
	}
}

func (p *publication) publishInBackground(ctx context.Context, version int64) {
	err := p.publishUpTo(ctx, version)
	if err == nil || ctx.Err() != nil {
		return
	}
	p.notBefore.Store(new(time.Now().Add(p.pub.interval)))
	if p.failures.Add(1)%maxFailures == 0 {
		_ = p.removeStale(ctx, err) // If it fails too, it is tried again.
	}
}

// Compact writes the checkpoints that are due, and deletes the versions past their retention.
func (pub *Publisher) Compact(ctx context.Context) {
	for found := range pub.toCompact.Range {
		p := found.(*publication)
		pub.toCompact.Delete(p)
		if err := p.log.Compact(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("the Delta log could not be compacted; this will be tried again", "table", p.name(), "error", err)
			defer pub.toCompact.Store(p, nil)
		}
	}
}

// PublishAll brings every log up to date, and removes those that cannot be written.
func (pub *Publisher) PublishAll(ctx context.Context) (err error) {
	pub.workers.Wait()
	for table := range pub.manifest.Catalog().Tables() {
		p := pub.publication(table.Table)
		if failure := p.publishUpTo(ctx, table.Version); failure != nil {
			err = errors.Join(err, p.removeStale(ctx, failure))
		}
	}
	return err
}

// Forget takes the versions before a horizon out of a table's log, before their files are deleted.
// A full disk must not stop a vacuum, so a log that cannot be written is removed.
func (pub *Publisher) Forget(ctx context.Context, table *manifest.Table, horizon int64) error {
	if horizon == table.Horizon && len(table.ObsoleteBy(horizon)) == 0 {
		return nil
	}
	p := pub.publication(table.Table)
	err := p.log.Forget(ctx, horizon)
	if err != nil && ctx.Err() == nil {
		return p.removeStale(ctx, err)
	}
	return err
}

// RemoveDropped removes the logs of dropped tables, even if open scans still keep their data files.
func (pub *Publisher) RemoveDropped(ctx context.Context) (err error) {
	catalog := pub.manifest.Catalog()
	if pub.noDroppedLogs.Load() == catalog {
		return nil
	}
	for _, found := range pub.byTable.Range {
		if p := found.(*publication); p.Head() == nil {
			err = errors.Join(err, pub.Remove(ctx, p.table))
		}
	}
	if err == nil {
		pub.noDroppedLogs.Store(catalog)
	}
	return err
}

// Remove removes the log of a dropped table.
func (pub *Publisher) Remove(ctx context.Context, table snapshot.TableID) error {
	err := pub.publication(table).log.Remove(ctx)
	if err == nil {
		pub.byTable.Delete(table)
	}
	return err
}

// Location brings a table's log up to date, and returns where it is or why there is none.
func (pub *Publisher) Location(ctx context.Context, s *snapshot.Snapshot) (location, reason *string) {
	head := pub.manifest.Catalog().ByID(s.Table)
	if head == nil {
		return nil, new("the table is not committed")
	}
	p := pub.publication(head.Table)
	if p.log.Damaged(ctx) {
		p.version.Store(0)
	}
	err := p.publishUpTo(ctx, head.Version)
	if err != nil {
		err = fmt.Errorf("the log cannot be written: %w", err)
	} else if err = p.log.StopReason(); err == nil {
		return new(pub.store.Locate(head.Table.Dir())), nil
	}
	return nil, new(err.Error())
}
