// Package table holds flightd's operations, each written once, and their conflict rules.
//
// A write is a step: a function from a snapshot to an edit. A job collects steps in one draft
// for each table. To commit, it checks the commits that came since its snapshot against its
// guards, runs its steps again on the head, and proposes the edits to the manifest.
package table

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"flightd/internal/auth"
	"flightd/internal/budget"
	"flightd/internal/fault"
	"flightd/internal/metrics"
	"flightd/internal/store"
	"flightd/manifest"
	"flightd/scan"
)

// Options configures a DB. Only Dir, MemoryBytes and CacheBytes have no default.
type Options struct {
	// Dir holds the manifest and temporary files.
	Dir string
	// Store holds the data files. The default is Dir.
	Store       store.Store
	MemoryBytes int64
	CacheBytes  int64
	// TransactionIdle is how long a transaction may go unused before it is rolled back.
	TransactionIdle time.Duration
	// Queue is how long a call waits for memory before it is refused.
	Queue time.Duration
	// UpkeepInterval is how often background work is considered.
	UpkeepInterval time.Duration
	// MarkInterval is how soon after a commit the store's marker is renewed.
	MarkInterval time.Duration
	// SlowScan is how long a scan must take to be logged. At 0, none is.
	SlowScan time.Duration
	Manifest manifest.Options
}

func (o *Options) setDefaults() (err error) {
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return err
	}
	if o.Store == nil {
		o.Store = store.NewDisk(o.Dir)
	}
	if o.TransactionIdle == 0 {
		o.TransactionIdle = 10 * time.Minute
	}
	if o.UpkeepInterval == 0 {
		o.UpkeepInterval = time.Second
	}
	o.MarkInterval = cmp.Or(o.MarkInterval, time.Second)
	return nil
}

func (o *Options) manifestDir() string { return filepath.Join(o.Dir, ManifestDir) }

// DB is a set of tables. It is safe for concurrent use.
type DB struct {
	options  Options
	store    store.Store
	manifest *manifest.Manifest
	memory   *budget.Budget
	scanner  *scan.Scanner
	ids      *ids

	commitLocks commitLocks
	// transactions maps an id to its *transaction.
	transactions     sync.Map
	openTransactions atomic.Int64
	readBytes        atomic.Int64
	litter           litter
	pauses           pauses
	usage            usage
	metrics          *metrics.Metrics
	gauged           gauged
	delta            publications

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Open opens the tables in a folder, which it creates if need be.
func Open(ctx context.Context, options Options) (*DB, error) {
	if err := options.setDefaults(); err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(options.Dir, RestoringDir)); err == nil {
		return nil, fault.Invalid("the restore to %s is not finished: run `flightd restore-backup` again", options.Dir)
	}
	m, err := manifest.Open(options.manifestDir(), options.Manifest)
	if err != nil {
		return nil, err
	}
	db := &DB{options: options, store: options.Store, manifest: m, memory: budget.New(options.MemoryBytes)}
	db.commitLocks.byName = map[string]*commitLock{}
	db.metrics = metrics.New(db.levels)
	db.memory.Queue = cmp.Or(options.Queue, db.memory.Queue)
	db.scanner = scan.New(db.store, db.memory, options.CacheBytes)
	if err := db.claimStore(ctx); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	ctx, db.stop = context.WithCancel(auth.With(context.WithoutCancel(ctx), auth.Owner))
	db.every(ctx, db.tidy)
	db.every(ctx, db.eraseInBackground)
	db.every(ctx, (&caretaker{db: db, now: time.Now}).keepUp)
	db.everyPeriod(ctx, options.MarkInterval, db.ids.mark)
	db.startPublishing(ctx)
	return db, nil
}

// Memory returns the budget that the tables share with whatever serves them.
func (db *DB) Memory() *budget.Budget { return db.memory }

// MaxBatchBytes is the most that one uploaded batch may hold.
func (db *DB) MaxBatchBytes() int { return int(min(db.options.MemoryBytes/3, math.MaxInt32)) }

func (db *DB) every(ctx context.Context, work func(context.Context)) {
	db.everyPeriod(ctx, db.options.UpkeepInterval, work)
}

func (db *DB) everyPeriod(ctx context.Context, period time.Duration, work func(context.Context)) {
	db.workers.Go(func() {
		for ctx.Err() == nil {
			func() {
				defer fault.Recover(new(error)) // It logs the panic.
				work(ctx)
			}()
			select {
			case <-ctx.Done():
			case <-time.After(period):
			}
		}
	})
}

// Close rolls back open transactions and closes the manifest. No other call may be under way.
func (db *DB) Close() error {
	db.stop()
	db.workers.Wait()
	db.eraseDropped()
	for _, t := range db.transactions.Range {
		t.(*transaction).rollback()
	}
	// A last lease puts the store ahead of every copy of the manifest that was taken earlier.
	return errors.Join(db.publishAll(context.Background()), db.ids.lease(context.Background()), db.manifest.Close())
}
