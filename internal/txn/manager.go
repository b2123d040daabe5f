// Package txn runs transactions: it checks conflicts, commits, and makes request ids take effect once.
//
// Every read and write is in a [Txn], either an explicit one or one for a single statement. For
// each table a Txn has a [TableTxn], which holds its snapshot and a list of [Statement] values.
// To commit, it validates the statements against each edit that others have committed since,
// applies them again to the latest version, and proposes the resulting edits to the manifest.
//
// Callers reach a table through Run, Use or Head, and a transaction through Join. Each of these
// checks the context's principal before it looks at anything stored.
package txn

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"flightd/internal/auth"
	"flightd/internal/budget"
	"flightd/internal/fault"
	"flightd/internal/metrics"
	"flightd/internal/role"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/workload/recorder"
	"flightd/manifest"
	"flightd/scan"
)

// Env is the parts of an open store that statements work with.
type Env struct {
	Store    store.Store
	Manifest *manifest.Manifest
	Memory   *budget.Budget
	Scanner  *scan.Scanner
	Workload *recorder.Recorder
	Metrics  *metrics.Metrics
	Deleter  *store.Deleter
	// MayWrite returns why writes are refused, unless this server is its store's primary.
	MayWrite func() error
	// Role lets a read wait for the log. It is nil where the store is open only to read.
	Role *role.Node
	// Dir is the data folder, which also takes the files that work spills to.
	Dir string
}

// ErrReadOnly refuses a write to a store that is open only to read.
var ErrReadOnly = fault.Denied("the store is open only to read")

// Manager holds the transactions of one store. It is safe for concurrent use.
type Manager struct {
	*Env
	// IdleTimeout is how long a transaction may go unused before it is rolled back.
	IdleTimeout time.Duration

	commitLocks commitLocks
	// explicit maps an id to its open *Txn, and open counts those.
	explicit sync.Map
	open     atomic.Int64
	// allReadBytes is the size of all the transactions' read sets.
	allReadBytes atomic.Int64
	recentWrites recentWrites

	columnsMu sync.Mutex
	// lastColumn holds the highest column id handed out for a table, committed or not.
	lastColumn map[snapshot.TableID]int32
}

// NewManager returns a manager with no transactions.
func NewManager(env *Env, idleTimeout time.Duration) *Manager {
	m := &Manager{Env: env, IdleTimeout: idleTimeout, lastColumn: map[snapshot.TableID]int32{}}
	m.commitLocks.byName = map[string]*commitLock{}
	return m
}

// OpenCount counts the explicit transactions.
func (m *Manager) OpenCount() int { return int(m.open.Load()) }

// Close rolls back every transaction.
func (m *Manager) Close() {
	for _, t := range m.explicit.Range {
		t.(*Txn).Rollback()
	}
}

// Use returns the transaction with this id or, for no id, one for a single statement that reads some tables.
func (m *Manager) Use(ctx context.Context, id string, tables ...string) (t *Txn, release func(), err error) {
	var caller *auth.Principal
	for _, table := range tables {
		if caller, err = Authorize(ctx, auth.Read, table); err != nil {
			return nil, nil, err
		}
	}
	if id != "" {
		return m.Join(ctx, id)
	}
	t = m.newTxn(caller, m.Manifest.Pin(tables...))
	return t, t.release, nil
}

// Head returns the latest version of a table that exists, pinned until release.
func (m *Manager) Head(ctx context.Context, name string) (head *manifest.Table, release func(), err error) {
	t, release, err := m.Use(ctx, "", name)
	if err != nil {
		return nil, nil, err
	}
	if head = t.catalog.Table(name); head == nil {
		release()
		return nil, nil, t.noSuchTable(name)
	}
	return head, release, nil
}

const maxNameBytes = 255

// Authorize checks a table's name, and that the caller has a right to that table.
func Authorize(ctx context.Context, right auth.Right, name string) (*auth.Principal, error) {
	switch {
	case strings.TrimSpace(name) == "":
		return nil, fault.Invalid(`"table" is missing: name the table`)
	case len(name) > maxNameBytes:
		return nil, fault.Invalid("a table's name may have %d bytes, and this one has %d", maxNameBytes, len(name))
	case strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }):
		return nil, fault.Invalid("table name %q must be UTF-8 without control characters", name)
	}
	return auth.Require(ctx, right, name)
}

// ColumnIDs returns a source of new column ids for a table. Concurrent transactions get different ones.
func (m *Manager) ColumnIDs(table *snapshot.Snapshot) func() int32 {
	return func() int32 {
		m.columnsMu.Lock()
		defer m.columnsMu.Unlock()
		last := m.lastColumn[table.Table]
		if head := m.Manifest.Catalog().ByID(table.Table); head != nil {
			last = max(last, head.LastColumn)
		}
		m.lastColumn[table.Table] = last + 1
		return last + 1
	}
}

// DeleteOnceSettled is for the files that a write with an unknown outcome adds to a table or takes from it. Once that
// is known, it has those deleted that the table does not need. If another server takes over first, that one does.
func (m *Manager) DeleteOnceSettled(paths []string) {
	m.Manifest.WhenSettled(func() {
		for _, path := range paths {
			id, file, _ := snapshot.ParsePath(path)
			if table := m.Manifest.Catalog().ByID(id); table != nil && !table.Needs(file) {
				m.Deleter.Schedule(path)
			}
		}
	})
}

// CleanUpTable removes what is left of a table that was dropped, or never committed, once its files are gone.
func (m *Manager) CleanUpTable(ctx context.Context, table snapshot.TableID) {
	_ = m.Store.Delete(ctx, table.Dir()) // It fails unless the folder is empty, and one that stays does no harm.
	m.columnsMu.Lock()
	defer m.columnsMu.Unlock()
	delete(m.lastColumn, table)
}
