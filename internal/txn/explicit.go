package txn

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

const maxTransactions = 4096

// expiry rolls an explicit transaction back once it has gone unused for long.
type expiry struct {
	id string

	mu sync.Mutex
	// calls counts those under way. It is negative once no more may start.
	calls int
	timer *time.Timer
}

// Begin starts a transaction, which reads every table as it is now, and returns its id.
// Only the same caller can use it.
func (m *Manager) Begin(ctx context.Context) (string, error) {
	caller, err := auth.Caller(ctx)
	if err != nil {
		return "", err
	}
	if m.open.Add(1) > maxTransactions {
		m.open.Add(-1)
		return "", fault.Exhausted("the server has %d open transactions, which is its limit; commit or roll back some, or wait until they expire", maxTransactions)
	}
	t, e := m.newTxn(caller, m.Manifest.PinAll()), &expiry{id: rand.Text()}
	e.mu.Lock()
	defer e.mu.Unlock()
	t.expiry = e
	e.timer = time.AfterFunc(m.IdleTimeout, t.expire)
	m.explicit.Store(e.id, t)
	return e.id, nil
}

func errEnded() error {
	return fault.NotFound("the transaction is not open: it was committed or rolled back, it expired, or the server restarted; begin a new one")
}

// Join returns an open transaction, which does not expire until leave.
func (m *Manager) Join(ctx context.Context, id string) (t *Txn, leave func(), err error) {
	caller, err := auth.Caller(ctx)
	if err != nil {
		return nil, nil, err
	}
	if id == "" {
		return nil, nil, fault.Invalid(`"transaction" is missing: give the id that begin returned`)
	}
	found, ok := m.explicit.Load(id)
	if !ok {
		return nil, nil, cmp.Or(m.MayWrite(), errEnded()) // The primary may have it, or its commit.
	}
	if t = found.(*Txn); t.caller.ID != caller.ID {
		return nil, nil, fault.Denied("the transaction was begun with another token; use that one, or begin a new transaction")
	}
	e := t.expiry
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.calls < 0 {
		return nil, nil, errEnded()
	}
	e.calls++
	t.refs.Add(1)
	e.timer.Stop()
	return t, t.leave, nil
}

func (t *Txn) leave() {
	e := t.expiry
	e.mu.Lock()
	if e.calls--; e.calls == 0 {
		e.timer.Reset(t.IdleTimeout)
	}
	e.mu.Unlock()
	t.release()
}

func (t *Txn) expire() {
	e := t.expiry
	e.mu.Lock()
	unused := e.calls == 0
	if unused {
		e.calls = -1
	}
	e.mu.Unlock()
	if unused {
		t.Rollback()
	}
}

// Rollback ends an explicit transaction, unless it has ended.
func (t *Txn) Rollback() { _ = t.end(func() error { return nil }) }

// end runs last, unless the transaction has ended, and ends it whatever comes of that.
func (t *Txn) end(last func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return errEnded()
	}
	t.ended = true
	defer t.release()
	defer t.unloadAll()
	// It stays listed until then, so that a second commit waits for the first one's receipt.
	defer func() {
		e := t.expiry
		t.explicit.Delete(e.id)
		if t.open.Add(-1) == 0 {
			t.recentWrites.clear()
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		e.calls = -1
		e.timer.Stop()
	}()
	return last()
}

// EndRequest asks to commit or to roll back.
type EndRequest struct {
	Transaction string `json:"transaction"`
	Note        string `json:"note,omitempty"`
	RequestID   string `json:"request_id,omitempty"`
}

// Ended is the outcome of a commit or a rollback.
type Ended struct {
	// Versions holds the new version of each table that was written.
	Versions map[string]int64 `json:"versions"`
	Replayed bool             `json:"replayed,omitempty"`
}

// Commit stores all of a transaction or none of it. Either way the transaction is over.
func (m *Manager) Commit(ctx context.Context, r EndRequest) (Ended, error) {
	caller, err := auth.Caller(ctx)
	if err := cmp.Or(checkLabels(r.Note, r.RequestID), err); err != nil {
		return Ended{}, err
	}
	w := Write{RequestID: r.RequestID}.Identify(snapshot.Transaction, map[string]string{"commit": r.Transaction, "note": r.Note})
	request := request{r.RequestID, caller.Name, w.Digest}
	outcome, replayed, err := once(m, request, nil, func() (Ended, error) {
		outcome := Ended{Versions: map[string]int64{}}
		t, leave, err := m.Join(ctx, r.Transaction)
		if errors.Is(err, fault.ErrNotFound) && r.RequestID != "" {
			// An earlier commit whose outcome was unknown may still land. This settles it, and once looks again.
			return outcome, cmp.Or(m.Manifest.Confirm(), err)
		} else if err != nil {
			return outcome, err
		}
		defer leave()
		return outcome, t.end(func() error { return t.commitExplicit(ctx, r.Note, request, outcome) })
	})
	outcome.Replayed = replayed
	return outcome, err
}

func (t *Txn) commitExplicit(ctx context.Context, note string, r request, outcome Ended) error {
	if earlier, ok := t.receipts[r.id]; ok {
		return r.matches(earlier.request.digest)
	}
	writes := false
	for _, tt := range t.tables {
		tt.addNote(note)
		writes = writes || len(tt.changes) > 0
	}
	// Without a write, reads of one snapshot are serializable as they stand.
	t.tables = slices.DeleteFunc(t.tables, func(tt *TableTxn) bool { return !writes || len(tt.changes)+len(tt.checks) == 0 })
	return t.commit(ctx, func() (receipts []manifest.Receipt) {
		clear(outcome.Versions)
		for _, tt := range t.tables {
			// A dropped table's name may have gone to another.
			if view := tt.Snapshot(); len(tt.changes) > 0 && t.byName[manifest.Fold(view.Name)] == tt {
				outcome.Versions[view.Name] = tt.version()
			}
		}
		for _, pending := range t.receipts {
			pending.outcome.Version = pending.table.version()
			receipts = append(receipts, pending.request.receipts(pending.outcome, pending.view)...)
		}
		return append(receipts, r.receipts(outcome, nil)...)
	}, nil)
}

// Rollback ends a transaction and deletes what it wrote.
func (m *Manager) Rollback(ctx context.Context, r EndRequest) (Ended, error) {
	t, leave, err := m.Join(ctx, r.Transaction)
	if err != nil {
		return Ended{}, err
	}
	defer leave()
	return Ended{Versions: map[string]int64{}}, t.end(func() error { return nil })
}

// KeepAlive counts as a use of a transaction.
func (m *Manager) KeepAlive(ctx context.Context, id string) error {
	_, leave, err := m.Join(ctx, id)
	if err == nil {
		leave()
	}
	return err
}
