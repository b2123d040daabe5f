package txn

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"flightd/internal/auth"
	"flightd/internal/budget"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/spill"
	"flightd/manifest"
)

// Txn is work that commits as one: an explicit transaction, or a single statement.
type Txn struct {
	*Manager
	caller *auth.Principal
	// epoch is the log's when the Txn began. It cannot commit in another, whose primary ignored its pins.
	epoch uint64
	// refs counts those who use the Txn. The last to release it cleans up.
	refs atomic.Int32
	// expiry is nil for a single statement.
	expiry *expiry
	// staged maps keys to work that spans several calls.
	staged   sync.Map
	acceptMu sync.Mutex

	// Spill holds rows that statements read again until the Txn ends, such as the source of a merge.
	Spill spill.Files

	// mu guards the next fields. It is held while a statement is planned or the Txn commits.
	mu      sync.Mutex
	catalog manifest.Catalog
	// tables holds the work on each table, and byName that which each folded name now leads to.
	tables   []*TableTxn
	byName   map[string]*TableTxn
	receipts map[string]pendingReceipt
	ended    bool
	// readBytes and writeBytes are the sizes of the filters that an explicit transaction keeps.
	readBytes, writeBytes int64
	// keyMemory is the memory of what statements can load again, and unloads drop that. See Reserve.
	keyMemory *budget.Reservation
	unloads   []func()

	// ownedMu guards what the Txn must give back at its end. Uploads add to it without mu.
	ownedMu sync.Mutex
	// uncommitted holds the paths of the files that it wrote, until a commit takes them.
	uncommitted map[string]bool
	cleanups    []func()
}

func (m *Manager) newTxn(caller *auth.Principal, pin *manifest.Pin) *Txn {
	t := &Txn{Manager: m, caller: caller, uncommitted: map[string]bool{}, receipts: map[string]pendingReceipt{}}
	t.keyMemory = m.Memory.Calls.Reserve(context.Background(), budget.Keys)
	t.Spill.Dir, t.epoch = m.Dir, m.Manifest.Position().Epoch
	t.refs.Store(1)
	t.startAt(pin)
	return t
}

// startAt gives the Txn a snapshot, and forgets its statements.
func (t *Txn) startAt(pin *manifest.Pin) {
	t.catalog, t.tables, t.byName = pin.Catalog, nil, map[string]*TableTxn{}
	t.AtEnd(pin.Release)
}

// Explicit reports whether the Txn outlives its call.
func (t *Txn) Explicit() bool { return t.expiry != nil }

// AtEnd runs cleanup once the Txn has ended and no call uses it.
func (t *Txn) AtEnd(cleanup func()) {
	t.ownedMu.Lock()
	defer t.ownedMu.Unlock()
	t.cleanups = append(t.cleanups, cleanup)
}

func (t *Txn) release() {
	if t.refs.Add(-1) > 0 {
		return
	}
	t.Deleter.DeleteUncommitted(slices.Collect(maps.Keys(t.uncommitted)))
	t.Spill.Close()
	for _, cleanup := range t.cleanups {
		cleanup()
	}
}

// NewFile returns the id for a file, which is deleted at the end unless it is committed.
func (t *Txn) NewFile(ctx context.Context, table snapshot.TableID) (snapshot.FileID, error) {
	if err := t.Manifest.Writable(); err != nil {
		return 0, err
	}
	id, err := t.Manifest.NewID()
	if err == nil {
		t.ownedMu.Lock()
		defer t.ownedMu.Unlock()
		t.uncommitted[table.Path(snapshot.FileID(id))] = true
	}
	return snapshot.FileID(id), err
}

// WithTable calls use with the Txn's work on a table. Its other statements wait meanwhile.
func (t *Txn) WithTable(name string, use func(*TableTxn) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return errEnded()
	}
	defer t.unloadAll()
	return use(t.table(name))
}

func (t *Txn) table(name string) *TableTxn {
	if tt := t.byName[manifest.Fold(name)]; tt != nil {
		return tt
	}
	return t.addTable(name, t.catalog.Table(name))
}

// addTable begins the work on a table. start is nil for one that is missing.
func (t *Txn) addTable(name string, start *manifest.Table) *TableTxn {
	tt := &TableTxn{Txn: t, start: start, base: &snapshot.Snapshot{Name: name}}
	if start != nil {
		tt.base = start.Snapshot
	}
	tt.snapshots = []*snapshot.Snapshot{tt.base}
	t.tables, t.byName[manifest.Fold(name)] = append(t.tables, tt), tt
	return tt
}

// newTable returns the blank snapshot that a table's first edit applies to.
func (t *Txn) newTable(ctx context.Context, name string) (*snapshot.Snapshot, error) {
	id, err := t.Manifest.NewID()
	if err != nil {
		return nil, err
	}
	table := snapshot.TableID(id)
	t.AtEnd(func() {
		if t.Manifest.Catalog().ByID(table) == nil {
			t.CleanUpTable(context.Background(), table)
		}
	})
	return &snapshot.Snapshot{Table: table, Name: name}, nil
}

// Missing is the error for a table that does not exist.
type Missing struct {
	error
	Table string
}

func (m Missing) Unwrap() error { return m.error }

func (t *Txn) noSuchTable(name string) error {
	var names []string
	for table := range t.catalog.Tables() {
		if table.Name != name && t.caller.May(auth.Read, table.Name) {
			names = append(names, table.Name)
		}
	}
	return Missing{fault.NotFound("table %q does not exist%s", name, fault.Hint(name, names)), name}
}
