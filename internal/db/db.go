// Package db opens a store, to write or only to read, and wires its parts together.
package db

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"flightd/internal/auth"
	"flightd/internal/budget"
	"flightd/internal/ddl"
	"flightd/internal/deltalog"
	"flightd/internal/dml"
	"flightd/internal/fault"
	"flightd/internal/indexer"
	"flightd/internal/inspect"
	"flightd/internal/maintain"
	"flightd/internal/metrics"
	"flightd/internal/primary"
	"flightd/internal/query"
	"flightd/internal/store"
	"flightd/internal/txn"
	"flightd/internal/workload/recorder"
	"flightd/manifest"
	"flightd/scan"
)

const (
	// ManifestDir is the manifest's place in a data folder.
	ManifestDir = "manifest"
	// RestoringDir is its place until a restore from a backup is finished.
	RestoringDir = "manifest.restoring"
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
	// AdmissionTimeout is how long a call waits for memory before it is refused.
	AdmissionTimeout time.Duration
	// MaintenanceInterval is how often background work is considered.
	MaintenanceInterval time.Duration
	// Log is the pace of the log in a store outside Dir.
	Log manifest.Timing
	// SlowScan is how long a scan must take to be logged. At 0, none is.
	SlowScan time.Duration
	Manifest manifest.Options
}

// SetDefaults fills in what is not given.
func (o *Options) SetDefaults() (err error) {
	if o.Dir, err = filepath.Abs(o.Dir); o.Store == nil {
		o.Store = store.NewDisk(o.Dir)
	}
	o.TransactionIdle = cmp.Or(o.TransactionIdle, 10*time.Minute)
	o.MaintenanceInterval = cmp.Or(o.MaintenanceInterval, time.Second)
	return err
}

func (o Options) primary(m *manifest.Manifest) primary.Options {
	return primary.Options{Dir: o.Dir, Manifest: m, Store: o.Store, Timing: o.Log}
}

// DB is an open store. It is safe for concurrent use.
type DB struct {
	Txns     *txn.Manager
	Query    *query.Service
	DML      *dml.Service
	DDL      *ddl.Service
	Maintain *maintain.Service
	Inspect  *inspect.Service

	delta   *deltalog.Publisher
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Open opens the store of a data folder, which it creates if need be. It becomes the primary, deletes
// the files that a crash left, and starts the background work.
func Open(ctx context.Context, o Options) (*DB, error) {
	m, err := o.openManifest()
	if err != nil {
		return nil, err
	}
	orphans, err := primary.Start(ctx, o.primary(m))
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	db := wire(o, m, primary.Fence(m, o.Store), m.Primary)
	db.Txns.Deleter.Schedule(orphans...)
	ctx, db.stop = context.WithCancel(auth.With(context.WithoutCancel(ctx), auth.Owner))
	db.every(ctx, o.MaintenanceInterval/4, func(ctx context.Context) {
		if err := primary.SyncTokens(ctx, o.primary(m)); err != nil {
			slog.Debug("the tokens are not in the log; this will be tried again", "error", err)
		}
	})
	db.every(ctx, o.MaintenanceInterval, db.Maintain.DeleteObsolete)
	db.every(ctx, o.MaintenanceInterval, db.Maintain.EraseDroppedThenRest)
	db.every(ctx, o.MaintenanceInterval, maintain.NewScheduler(db.Maintain, o.MaintenanceInterval, time.Now).Round)
	db.every(ctx, o.MaintenanceInterval, maintain.NewExpirer(m, db.DML.Expire, o.MaintenanceInterval, time.Now).Round)
	db.every(ctx, o.MaintenanceInterval, db.Maintain.Indexer.Round)
	db.every(ctx, o.MaintenanceInterval/deltalog.PublishesPerInterval, db.delta.PublishChanged)
	db.every(ctx, o.MaintenanceInterval, db.delta.Compact)
	db.every(ctx, o.MaintenanceInterval, db.Txns.Workload.Round)
	db.every(ctx, o.MaintenanceInterval, db.Txns.Workload.Store)
	return db, nil
}

// OpenToRead opens an existing data folder without background work. It changes no
// table and no file of the store, and refuses every write.
func OpenToRead(ctx context.Context, o Options) (*DB, error) {
	if _, err := os.Stat(filepath.Join(o.Dir, ManifestDir)); err != nil {
		return nil, fmt.Errorf("%s is not a flightd data folder: %w", o.Dir, err)
	}
	m, err := o.openManifest()
	if err != nil {
		return nil, err
	}
	if err := primary.Verify(ctx, o.primary(m)); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return wire(o, m, primary.ReadOnly(o.Store, txn.ErrReadOnly), func() error { return txn.ErrReadOnly }), nil
}

func (o *Options) openManifest() (*manifest.Manifest, error) {
	if err := o.SetDefaults(); err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(o.Dir, RestoringDir)); err == nil {
		return nil, fault.Invalid("the restore to %s is not finished: run `flightd restore-backup` again", o.Dir)
	}
	return manifest.Open(filepath.Join(o.Dir, ManifestDir), o.Manifest)
}

func wire(o Options, m *manifest.Manifest, st store.Store, mayWrite func() error) *DB {
	const latePutIntervals = 10
	memory := budget.New(max(o.MemoryBytes, budget.MinBytes))
	memory.AdmissionTimeout = cmp.Or(o.AdmissionTimeout, memory.AdmissionTimeout)
	env := &txn.Env{
		Dir: o.Dir, Store: st, Manifest: m, MayWrite: mayWrite, Memory: memory, Scanner: scan.New(st, memory, o.CacheBytes),
		Deleter: &store.Deleter{Store: st, LatePut: latePutIntervals * o.MaintenanceInterval},
	}
	env.Scanner.SpillDir, env.Scanner.Indexes = o.Dir, m.Indexes
	env.Workload = recorder.New(m, env.Scanner, memory.Total(), o.MaintenanceInterval)
	db := &DB{Txns: txn.NewManager(env, o.TransactionIdle), delta: deltalog.NewPublisher(m, st, o.MaintenanceInterval)}
	db.Query = query.NewService(db.Txns, o.SlowScan)
	db.DML = &dml.Service{Manager: db.Txns}
	db.Maintain = &maintain.Service{Manager: db.Txns, Query: db.Query, Delta: db.delta, Indexer: indexer.New(db.Txns, o.MaintenanceInterval, time.Now)}
	db.DDL = &ddl.Service{Manager: db.Txns, Maintain: db.Maintain}
	db.Inspect = &inspect.Service{Manager: db.Txns, Query: db.Query, Delta: db.delta}
	env.Metrics = metrics.New(db.Inspect.Gauges)
	return db
}

// every runs work until ctx ends, with a pause after each run.
func (db *DB) every(ctx context.Context, pause time.Duration, work func(context.Context)) {
	db.workers.Go(func() {
		for ctx.Err() == nil {
			func() {
				defer fault.Recover(new(error)) // It logs the panic.
				work(ctx)
			}()
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
		}
	})
}

// Close rolls back open transactions and closes the manifest. No other call may be under way.
func (db *DB) Close() error {
	ctx := context.Background()
	if db.stop == nil {
		db.Txns.Close()
		return db.Txns.Manifest.Close()
	}
	db.stop()
	db.workers.Wait()
	db.Txns.Workload.Flush(ctx)
	db.Maintain.EraseDropped()
	db.Txns.Close()
	var err error
	if db.Txns.MayWrite() == nil {
		err = db.delta.PublishAll(ctx)
	}
	return errors.Join(err, db.Txns.Manifest.Close())
}

// Check opens a stopped server's data to read, and verifies it.
func Check(ctx context.Context, o Options) (inspect.Checked, error) {
	db, err := OpenToRead(ctx, o)
	if errors.Is(err, fault.ErrCorrupt) {
		return inspect.Checked{Problems: []string{err.Error()}}, nil
	} else if err != nil {
		return inspect.Checked{}, err
	}
	defer db.Close()
	return db.Inspect.Check(ctx)
}
