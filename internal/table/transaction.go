package table

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

const maxTransactions = 4096

// transaction is a job that outlives a call.
type transaction struct {
	*job
	id string

	usersMu sync.Mutex
	// users counts the calls under way. It is negative once no more may start.
	users int
	idle  *time.Timer
}

// Begin starts a transaction, which reads every table as it is now, and returns its id.
// Only the same caller can use it.
func (db *DB) Begin(ctx context.Context) (string, error) {
	caller, err := auth.Caller(ctx)
	if err != nil {
		return "", err
	}
	if db.openTransactions.Add(1) > maxTransactions {
		db.openTransactions.Add(-1)
		return "", fault.Exhausted("the server has %d open transactions, which is its limit; commit or roll back some, or wait until they expire", maxTransactions)
	}
	t := &transaction{job: db.newJob(caller, db.manifest.PinAll()), id: rand.Text()}
	t.explicit = true
	t.usersMu.Lock()
	defer t.usersMu.Unlock()
	t.idle = time.AfterFunc(db.options.TransactionIdle, t.expire)
	db.transactions.Store(t.id, t)
	return t.id, nil
}

func errEnded() error {
	return fault.NotFound("the transaction is not open: it was committed or rolled back, or it expired; begin a new one")
}

// join holds an open transaction until leave.
func (db *DB) join(ctx context.Context, id string) (*transaction, error) {
	caller, err := auth.Caller(ctx)
	if err != nil {
		return nil, err
	}
	if id == "" {
		return nil, fault.Invalid(`"transaction" is missing: give the id that begin returned`)
	}
	found, ok := db.transactions.Load(id)
	if !ok {
		return nil, errEnded()
	}
	t := found.(*transaction)
	if t.caller.ID != caller.ID {
		return nil, fault.Denied("the transaction was begun with another token; use that one, or begin a new transaction")
	}
	t.usersMu.Lock()
	defer t.usersMu.Unlock()
	if t.users < 0 {
		return nil, errEnded()
	}
	t.users++
	t.holders.Add(1)
	t.idle.Stop()
	return t, nil
}

func (t *transaction) leave() {
	t.usersMu.Lock()
	if t.users--; t.users == 0 {
		t.idle.Reset(t.db.options.TransactionIdle)
	}
	t.usersMu.Unlock()
	t.release()
}

func (t *transaction) expire() {
	t.usersMu.Lock()
	abandoned := t.users == 0
	if abandoned {
		t.users = -1
	}
	t.usersMu.Unlock()
	if abandoned {
		t.rollback()
	}
}

func (t *transaction) rollback() { _ = t.end(func() error { return nil }) }

// end runs last, unless the transaction has ended, and ends it whatever comes of that.
func (t *transaction) end(last func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return errEnded()
	}
	t.ended = true
	defer t.release()
	defer t.releaseLocks()
	// It stays listed until then, so that a second commit waits for the first one's receipt.
	defer func() {
		t.db.transactions.Delete(t.id)
		t.db.openTransactions.Add(-1)
		t.usersMu.Lock()
		defer t.usersMu.Unlock()
		t.users = -1
		t.idle.Stop()
	}()
	return last()
}

// jobFor returns the transaction with this id or, for no id, a job for one statement on a table.
func (db *DB) jobFor(ctx context.Context, transactionID, table string) (j *job, release func(), err error) {
	caller, err := auth.Require(ctx, auth.Read, table)
	if err != nil {
		return nil, nil, err
	}
	if transactionID == "" {
		j = db.newJob(caller, db.manifest.Pin(table))
		return j, j.release, nil
	}
	t, err := db.join(ctx, transactionID)
	if err != nil {
		return nil, nil, err
	}
	return t.job, t.leave, nil
}

// withDraft lends use the job's draft of a table. The job's other statements wait.
func (j *job) withDraft(ctx context.Context, table string, use func(*draft) error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.ended {
		return errEnded()
	}
	d, err := j.draft(ctx, table)
	if err != nil {
		return err
	}
	defer j.unloadKeys() // A transaction may now be idle for long.
	return use(d)
}

func (c *call) writeInTransaction(ctx context.Context, d *draft, plan planner) (Outcome, error) {
	if twin, err := c.pending(); twin.Replayed {
		return twin, err
	}
	receipts := c.job.receipts
	if c.request.id != "" && len(receipts) == maxReceipts {
		return Outcome{}, fault.Exhausted("a transaction may hold %d request ids; commit it and begin another", maxReceipts)
	}
	s, err := c.addStep(ctx, d, plan)
	if err != nil {
		return Outcome{}, err
	}
	outcome := s.outcome(d.base.Version)
	if c.request.id != "" {
		receipts[c.request.id] = pendingReceipt{c.request, outcome, d, d.view(), len(d.steps)}
	}
	return outcome, nil
}

// EndRequest is the body of commit and of rollback.
type EndRequest struct {
	Transaction string `json:"transaction"`
	Note        string `json:"note,omitempty"`
	RequestID   string `json:"request_id,omitempty"`
}

// Ended is the outcome of commit and of rollback.
type Ended struct {
	// Versions holds the new version of each table that was written.
	Versions map[string]int64 `json:"versions"`
	Replayed bool             `json:"replayed,omitempty"`
}

// Commit stores all of a transaction or none of it. Either way the transaction is over.
func (db *DB) Commit(ctx context.Context, r EndRequest) (Ended, error) {
	if err := checkLabels(r.Note, r.RequestID); err != nil {
		return Ended{}, err
	}
	caller, err := auth.Caller(ctx)
	if err != nil {
		return Ended{}, err
	}
	request := newRequest(caller, r.RequestID, snapshot.Transaction, map[string]string{"commit": r.Transaction, "note": r.Note})
	outcome, replayed, err := once(db, request, nil, func() (Ended, error) {
		outcome := Ended{Versions: map[string]int64{}}
		t, err := db.join(ctx, r.Transaction)
		if err != nil {
			return outcome, err
		}
		defer t.leave()
		return outcome, t.end(func() error { return t.commit(ctx, r.Note, request, outcome) })
	})
	outcome.Replayed = replayed
	return outcome, err
}

func (t *transaction) commit(ctx context.Context, note string, r request, outcome Ended) error {
	if earlier, ok := t.receipts[r.id]; ok {
		return r.matches(earlier.request.digest)
	}
	writes := false
	for name, d := range t.drafts {
		d.note(note)
		writes = writes || len(d.changes) > 0
		if len(d.changes) == 0 && len(d.guards) == 0 {
			delete(t.drafts, name)
		}
	}
	if !writes {
		clear(t.drafts) // Reads of one snapshot are serializable as they stand.
	}
	return t.job.commit(ctx, func() (receipts []manifest.Receipt) {
		clear(outcome.Versions)
		for _, d := range t.drafts {
			if len(d.changes) > 0 {
				outcome.Versions[d.base.Name] = d.version()
			}
		}
		for _, pending := range t.receipts {
			pending.outcome.Version = pending.draft.version()
			receipts = append(receipts, pending.request.receipts(pending.outcome, pending.view)...)
		}
		return append(receipts, r.receipts(outcome, nil)...)
	})
}

// Rollback ends a transaction and deletes what it wrote.
func (db *DB) Rollback(ctx context.Context, r EndRequest) (Ended, error) {
	t, err := db.join(ctx, r.Transaction)
	if err != nil {
		return Ended{}, err
	}
	defer t.leave()
	return Ended{Versions: map[string]int64{}}, t.end(func() error { return nil })
}
