package table

import (
	"context"
	"errors"
	"strings"
	"unicode"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

// Limits on what a request may hold.
const (
	maxNameBytes      = 255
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
	// Origin, if set, is the statement that the request was made from. It then stands for the
	// whole request when a request_id comes again.
	Origin string `json:",omitempty"`
}

// Outcome is the answer to a write.
type Outcome struct {
	// Version is the one committed or, within a transaction, the one that it reads.
	Version int64  `json:"version"`
	Rows    *int64 `json:"rows,omitempty"`
	*Optimized
	// Held is the key under which an upload waits for accept.
	Held string `json:"held,omitempty"`
	// Replayed says that this is the outcome of an earlier request with the same id.
	Replayed bool `json:"replayed,omitempty"`
}

func checkName(name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return fault.Invalid(`"table" is missing: name the table`)
	case len(name) > maxNameBytes:
		return fault.Invalid("a table's name may have %d bytes, and this one has %d", maxNameBytes, len(name))
	case strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }):
		return fault.Invalid("table name %q must be UTF-8 without control characters", name)
	}
	return nil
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

// call is one write request, within its job.
type call struct {
	Write
	job     *job
	request request
}

// Replay returns the first outcome of a write that has an Origin, if that write has committed or
// is in its transaction. Otherwise the outcome is not Replayed.
func (db *DB) Replay(ctx context.Context, w Write) (Outcome, error) {
	return db.perform(ctx, w, snapshot.Append, w, func(*call) (Outcome, error) { return Outcome{}, nil })
}

// Pass is a write that changes nothing. It leaves a receipt, so that a repeat changes nothing either.
func (db *DB) Pass(ctx context.Context, w Write) (Outcome, error) {
	return db.performStep(ctx, w, snapshot.Append, w, func(*draft) (*step, error) { return idleStep(), nil })
}

func idleStep() *step { return &step{apply: always(snapshot.Edit{}), blind: true} }

// perform gives body the call for a write request. The command is the whole request.
func (db *DB) perform(ctx context.Context, w Write, operation snapshot.Operation, command any, body func(*call) (Outcome, error)) (Outcome, error) {
	if err := errors.Join(checkName(w.Table), checkLabels(w.Note, w.RequestID)); err != nil {
		return Outcome{}, err
	}
	caller, err := auth.Require(ctx, rightFor(operation), w.Table)
	if err != nil {
		return Outcome{}, err
	}
	c := &call{Write: w, request: w.request(caller, operation, command)}
	check := func(r manifest.Receipt) (bool, error) { return c.checkReceipt(ctx, db, r) }
	outcome, replayed, err := once(db, c.request, check, func() (Outcome, error) {
		j, release, err := db.jobFor(ctx, w.Transaction, w.Table)
		if err != nil {
			return Outcome{}, err
		}
		defer release()
		c.job = j
		j.mu.Lock()
		earlier, err := c.pending()
		j.mu.Unlock()
		if earlier.Replayed {
			return earlier, err
		}
		return body(c)
	})
	outcome.Replayed = outcome.Replayed || replayed
	return outcome, err
}

// A planner makes a statement's step. It runs again if the statement starts over.
type planner func(d *draft) (*step, error)

// performStep is perform for a request that is one step.
func (db *DB) performStep(ctx context.Context, w Write, operation snapshot.Operation, command any, plan planner) (Outcome, error) {
	return db.perform(ctx, w, operation, command, func(c *call) (Outcome, error) { return c.write(ctx, plan) })
}

// withDraft lends use the job's draft of the call's table.
func (c *call) withDraft(ctx context.Context, use func(*draft) error) error {
	return c.job.withDraft(ctx, c.Table, use)
}

// write adds a step to the call's transaction or, without one, commits it.
func (c *call) write(ctx context.Context, plan planner) (outcome Outcome, err error) {
	j := c.job
	if j.explicit {
		err = c.withDraft(ctx, func(d *draft) (err error) {
			outcome, err = c.writeInTransaction(ctx, d, plan)
			return err
		})
		return outcome, err
	}
	defer j.releaseLocks()
	for {
		err = c.withDraft(ctx, func(d *draft) error {
			s, err := c.addStep(ctx, d, plan)
			if err != nil {
				return err
			}
			return j.commit(ctx, func() []manifest.Receipt {
				outcome = s.outcome(d.version())
				return c.request.receipts(outcome, d.view())
			})
		})
		if !errors.As(err, new(retriable)) {
			return outcome, err
		}
		j.losses++
		j.db.metrics.Retries.Inc()
		j.startAt(j.db.manifest.Pin(c.Table))
	}
}

func (c *call) addStep(ctx context.Context, d *draft, plan planner) (s *step, err error) {
	if s, err = plan(d); err != nil {
		return nil, err
	}
	var expected guard
	if c.ExpectedVersion != nil {
		if expected, err = d.expect(ctx, *c.ExpectedVersion, s.where); err != nil {
			return nil, err
		}
	}
	if err := d.add(ctx, s, expected); err != nil {
		return nil, err
	}
	d.note(c.Note)
	return s, nil
}

func (s *step) outcome(version int64) Outcome {
	outcome := Outcome{Version: version}
	if s.report != nil {
		s.report(&outcome)
	}
	return outcome
}
