package txn

import (
	"cmp"
	"context"
	"errors"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/manifest"
)

// Limits on what a request may hold.
const (
	maxRequestIDBytes = 255
	maxNoteBytes      = 16 << 10
	// maxReceipts keeps a transaction's request ids within one Badger transaction.
	maxReceipts = 2500
)

// Write is what every request that changes a table has.
type Write struct {
	Table           string `json:"table"`
	Transaction     string `json:"transaction,omitempty"`
	ExpectedVersion *int64 `json:"expected_version,omitempty"`
	Note            string `json:"note,omitempty"`
	RequestID       string `json:"request_id,omitempty"`
	// SelectedVersion is the version of the table that a SQL statement has selected from, outside a transaction.
	SelectedVersion *int64 `json:"-"`
	// Digest tells a repeat from another request with the same id. See Identify.
	Digest []byte `json:"-"`
}

func checkLabels(note, requestID string) error {
	if len(note) > maxNoteBytes {
		return fault.Invalid("a note may have %d bytes, and this one has %d", maxNoteBytes, len(note))
	}
	if len(requestID) > maxRequestIDBytes {
		return fault.Invalid("a request_id may have %d bytes, and this one has %d", maxRequestIDBytes, len(requestID))
	}
	return nil
}

// admit checks a write and its caller's right, and returns its identity.
func (m *Manager) admit(ctx context.Context, w Write, right auth.Right) (request, error) {
	caller, err := Authorize(ctx, right, w.Table)
	if err := cmp.Or(checkLabels(w.Note, w.RequestID), err); err != nil {
		return request{}, err
	} else if err := m.MayWrite(); err != nil {
		return request{}, err
	} else if w.RequestID != "" && w.Digest == nil {
		return request{}, errors.New("a write with a request id was not identified, so it would match any other")
	}
	return request{w.RequestID, caller.Name, w.Digest}, nil
}

// Call is one write request, within its transaction.
type Call struct {
	Write
	Txn     *Txn
	request request
}

// Run calls body for a write that needs a right, unless the write has been done. It then returns the first outcome.
func (m *Manager) Run(ctx context.Context, w Write, right auth.Right, body func(*Call) (Outcome, error)) (Outcome, error) {
	r, err := m.admit(ctx, w, right)
	if err != nil {
		return Outcome{}, err
	}
	check := func(receipt manifest.Receipt) (bool, error) { return m.checkReceipt(ctx, w.Transaction, r, receipt) }
	outcome, replayed, err := once(m, r, check, func() (Outcome, error) {
		t, release, err := m.Use(ctx, w.Transaction, w.Table)
		if err != nil {
			return Outcome{}, err
		}
		defer release()
		t.mu.Lock()
		earlier, err := t.pendingOutcome(r)
		t.mu.Unlock()
		if earlier.Replayed {
			return earlier, err
		}
		return body(&Call{w, t, r})
	})
	outcome.Replayed = outcome.Replayed || replayed
	return outcome, err
}

// RunStatement is Run for a request that is one statement.
func (m *Manager) RunStatement(ctx context.Context, w Write, right auth.Right, plan Planner) (Outcome, error) {
	return m.Run(ctx, w, right, func(c *Call) (Outcome, error) { return c.Execute(ctx, plan) })
}

// Replay returns the first outcome of a write that has been done. Otherwise the outcome is not Replayed.
func (m *Manager) Replay(ctx context.Context, w Write) (Outcome, error) {
	return m.Run(ctx, w, auth.Write, func(*Call) (Outcome, error) { return Outcome{}, nil })
}

// RunNoChange is a write that changes nothing. It leaves a receipt, so that a repeat changes nothing either.
func (m *Manager) RunNoChange(ctx context.Context, w Write) (Outcome, error) {
	return m.RunStatement(ctx, w, auth.Write, func(*TableTxn) (*Statement, error) { return NoChange(), nil })
}

// RunUnversioned is Run for an admin's work that makes no version, and is in no transaction.
func RunUnversioned[T any](ctx context.Context, m *Manager, w Write, work func() (T, error)) (outcome T, replayed bool, err error) {
	r, err := m.admit(ctx, w, auth.Admin)
	if err != nil {
		return outcome, false, err
	}
	return once(m, r, nil, func() (outcome T, err error) {
		if w.ExpectedVersion != nil {
			t, release, err := m.Use(ctx, "", w.Table)
			if err == nil {
				_, err = t.table(w.Table).expect(ctx, *w.ExpectedVersion, nil)
				release()
			}
			if err != nil {
				return outcome, err
			}
		}
		if outcome, err = work(); err != nil || r.id == "" {
			return outcome, err
		}
		return outcome, m.Manifest.Commit(func(heads manifest.Catalog) (manifest.Proposal, error) {
			table := cmp.Or(heads.Table(w.Table), &manifest.Table{})
			return manifest.Proposal{Receipts: r.receipts(outcome, table.Snapshot)}, nil
		})
	})
}

// WithTable calls use with the transaction's work on the call's table.
func (c *Call) WithTable(ctx context.Context, use func(*TableTxn) error) error {
	return c.Txn.WithTable(c.Table, func(tt *TableTxn) error {
		if err := tt.assignID(ctx); err != nil {
			return err
		}
		return use(tt)
	})
}

// Execute adds a statement to an explicit transaction or, outside one, commits it.
func (c *Call) Execute(ctx context.Context, plan Planner) (outcome Outcome, err error) {
	t := c.Txn
	err = c.WithTable(ctx, func(tt *TableTxn) (err error) {
		if t.Explicit() {
			outcome, err = c.addWithReceipt(ctx, tt, plan)
			return err
		}
		s, err := c.Add(ctx, tt, plan)
		if err != nil {
			return err
		}
		receipts := func() []manifest.Receipt {
			outcome = s.outcome(tt.version())
			return c.request.receipts(outcome, tt.Snapshot())
		}
		return t.commit(ctx, receipts, func() (err error) {
			t.startAt(t.Manifest.Pin(c.Table))
			tt = t.table(c.Table)
			if err = tt.assignID(ctx); err == nil {
				s, err = c.Add(ctx, tt, plan)
			}
			return err
		})
	})
	return outcome, err
}

// ExecutePart is Execute for one of a request's several statements. Outside an explicit transaction,
// it starts at the latest version and is a commit of its own. Only the last leaves the receipt.
func (c *Call) ExecutePart(ctx context.Context, part Part, plan Planner) (Outcome, error) {
	own := *c
	if part != LastPart {
		own.request = request{}
	}
	if t := c.Txn; !t.Explicit() {
		own.Txn = t.newTxn(t.caller, t.Manifest.Pin(c.Table))
		defer own.Txn.release()
	}
	return own.Execute(ctx, plan)
}

// Part says whether more statements of a request follow.
type Part int

// The parts.
const (
	EarlyPart Part = iota
	LastPart
)

// Add plans a statement and adds it, with the call's expected version and note. It stores no receipt.
func (c *Call) Add(ctx context.Context, tt *TableTxn, plan Planner) (s *Statement, err error) {
	if s, err = plan(tt); err != nil {
		return nil, err
	}
	checks := len(tt.checks)
	if c.ExpectedVersion != nil {
		unchanged, err := tt.expect(ctx, *c.ExpectedVersion, s.Where)
		if err != nil {
			return nil, err
		}
		tt.checks = append(tt.checks, unchanged)
	}
	if c.SelectedVersion != nil && s.Where != nil { // With no filter, ExpectedVersion is about every row.
		unchanged, err := tt.expectNoRemovals(ctx, *c.SelectedVersion)
		if err != nil {
			return nil, err
		}
		tt.checks = append(tt.checks, unchanged)
	}
	if err := tt.Add(ctx, s); err != nil {
		tt.checks = tt.checks[:checks]
		return nil, err
	}
	tt.addNote(c.Note)
	return s, nil
}

func (c *Call) addWithReceipt(ctx context.Context, tt *TableTxn, plan Planner) (Outcome, error) {
	if earlier, err := c.Txn.pendingOutcome(c.request); earlier.Replayed {
		return earlier, err
	}
	receipts := c.Txn.receipts
	if c.request.id != "" && len(receipts) == maxReceipts {
		return Outcome{}, fault.Exhausted("a transaction may hold %d request ids; commit it and begin another", maxReceipts)
	}
	s, err := c.Add(ctx, tt, plan)
	if err != nil {
		return Outcome{}, err
	}
	outcome := s.outcome(tt.base.Version)
	if c.request.id != "" {
		receipts[c.request.id] = pendingReceipt{c.request, outcome, tt, tt.Snapshot(), len(tt.statements)}
	}
	return outcome, nil
}
