// Package db opens a store, to write or only to read, and wires its parts together.
package db

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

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
	"flightd/internal/role"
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
	// Role is the one to start in, and MaxLag how far a follower may lag. See role.Options.
	Role   role.Role
	MaxLag time.Duration
	// Address is the URL at which clients and followers reach this server.
	Address string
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

// DB is an open store. It is safe for concurrent use.
type DB struct {
	Txns     *txn.Manager
	Query    *query.Service
	DML      *dml.Service
	DDL      *ddl.Service
	Maintain *maintain.Service
	Inspect  *inspect.Service

	// Role says whether the server is the primary.
	Role *role.Node
	// Secret is what the log tells followers while this server is the primary. It is empty without a log.
	Secret string
	// MaintenanceInterval is how often background work is considered.
	MaintenanceInterval time.Duration

	delta *deltalog.Publisher
	// always does the background work of every role. It is nil for a store that is open only to read.
	always *workers
}

// Open opens the store of a data folder, which it creates if need be, and takes a role in it. A primary deletes
// the files that a crash left, and starts the background work.
func Open(ctx context.Context, o Options) (*DB, error) {
	m, err := o.openManifest()
	if err != nil {
		return nil, err
	}
	db := &DB{always: newWorkers()}
	if o.Store.Locate("") != o.Dir {
		db.Secret = rand.Text()
	} else if o.Role == role.Standby || o.Role == role.Replica {
		return nil, errors.Join(fault.Invalid("a %s needs a data folder of its own, apart from the store", o.Role), m.Close())
	}
	server := primary.Options{Dir: o.Dir, Manifest: m, Store: o.Store, Timing: o.Log, Address: o.Address, Secret: db.Secret}
	db.Role = role.New(role.Options{Options: server, Role: o.Role, MaxLag: o.MaxLag}, &work{DB: db, primary: server})
	db.wire(o, m, db.Role.Store(primary.Fence(m, o.Store)), db.Role.Writable)
	if err := db.Role.Start(ctx); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	db.always.every(o.MaintenanceInterval, db.Txns.Workload.Round)
	db.always.every(o.MaintenanceInterval, db.Txns.Scanner.Fill)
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
	if err := primary.Verify(ctx, primary.Options{Dir: o.Dir, Manifest: m, Store: o.Store}); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	db := &DB{}
	db.wire(o, m, primary.ReadOnly(o.Store, txn.ErrReadOnly), func() error { return txn.ErrReadOnly })
	return db, nil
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

func (db *DB) wire(o Options, m *manifest.Manifest, st store.Store, mayWrite func() error) {
	const latePutIntervals = 10
	memory := budget.New(max(o.MemoryBytes, budget.MinBytes))
	memory.AdmissionTimeout = cmp.Or(o.AdmissionTimeout, memory.AdmissionTimeout)
	env := &txn.Env{
		Dir: o.Dir, Store: st, Manifest: m, MayWrite: mayWrite, Role: db.Role, Memory: memory, Scanner: scan.New(st, memory, o.CacheBytes),
		Deleter: &store.Deleter{Store: st, LatePut: latePutIntervals * o.MaintenanceInterval},
	}
	env.Scanner.SpillDir, env.Scanner.Indexes = o.Dir, m.Indexes
	env.Workload = recorder.New(m, env.Scanner, memory.Total(), o.MaintenanceInterval)
	db.Txns, db.delta = txn.NewManager(env, o.TransactionIdle), deltalog.NewPublisher(m, st, o.MaintenanceInterval)
	db.MaintenanceInterval = o.MaintenanceInterval
	db.Query = query.NewService(db.Txns, o.SlowScan)
	db.DML = &dml.Service{Manager: db.Txns}
	db.Maintain = &maintain.Service{Manager: db.Txns, Query: db.Query, Delta: db.delta, Indexer: indexer.New(db.Txns, o.MaintenanceInterval, time.Now)}
	db.DDL = &ddl.Service{Manager: db.Txns, Maintain: db.Maintain}
	db.Inspect = &inspect.Service{Manager: db.Txns, Query: db.Query, Delta: db.delta}
	env.Metrics = metrics.New(func(report metrics.Report) {
		db.Inspect.Gauges(report)
		db.Role.Gauges(report)
	})
}

// Close gives up the role, rolls back open transactions and closes the manifest. No other call may be under way.
func (db *DB) Close() (err error) {
	if db.always != nil {
		err = db.Role.Close()
		db.always.cancel()
		db.always.Wait()
	}
	db.Txns.Close()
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
