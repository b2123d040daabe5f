package table

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"math"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

// request identifies a write, so that it takes effect once.
type request struct {
	id string
	// owner is the caller's name. Each has ids of its own, so none can replay or use up another's.
	owner  string
	digest []byte
}

// newRequest digests a command. Its transaction does not count, as a retry may have another.
func newRequest(caller *auth.Principal, id string, operation snapshot.Operation, command any) request {
	if id == "" {
		return request{}
	}
	var fields map[string]json.RawMessage
	text, _ := json.Marshal(command) // Commands came from JSON.
	_ = json.Unmarshal(text, &fields)
	delete(fields, "transaction")
	text, _ = json.Marshal([]any{operation, fields})
	digest := sha256.Sum256(text)
	return request{id, caller.Name, digest[:]}
}

func (r request) key() string {
	if r.owner == "" {
		return r.id
	}
	return r.owner + "\x00" + r.id
}

func (w Write) request(caller *auth.Principal, operation snapshot.Operation, command any) request {
	if w.Origin != "" {
		return newRequest(caller, w.RequestID, "", Write{Origin: w.Origin})
	}
	return newRequest(caller, w.RequestID, operation, command)
}

// receipts returns what the commit stores of the request. If the request left a table, its
// receipt lasts only until that is dropped.
func (r request) receipts(outcome any, table *snapshot.Snapshot) []manifest.Receipt {
	if r.id == "" {
		return nil
	}
	text, _ := json.Marshal(outcome) // Outcomes are numbers and strings.
	receipt := manifest.Receipt{ID: r.key(), Digest: r.digest, Outcome: text}
	if table != nil && table.Exists() {
		receipt.Table, receipt.Name = table.Table, table.Name
	}
	return []manifest.Receipt{receipt}
}

func (r request) matches(digest []byte) error {
	if !bytes.Equal(r.digest, digest) {
		return fault.Invalid("request_id %q was already used for another command; give each command its own", r.id)
	}
	return nil
}

func (r request) undone(by snapshot.Operation) error {
	return fault.Invalid("the write with request_id %q was done before, and a later %s has undone it; "+
		"nothing was written now. To write it again, give a new request_id", r.id, by)
}

// once runs a request, unless one with its id has committed. It then returns that one's outcome.
// If check is set, it may refuse the repeat, or say that the receipt does not count.
func once[T any](db *DB, r request, check func(manifest.Receipt) (counts bool, err error), run func() (T, error)) (outcome T, replayed bool, err error) {
	earlier := func() (bool, error) {
		if r.id == "" {
			return false, nil
		}
		receipt, found, err := db.manifest.Receipt(db.manifest.Catalog(), r.key())
		if found && check != nil {
			found, err = check(receipt)
		}
		if !found {
			return false, err
		}
		if err := cmp.Or(r.matches(receipt.Digest), err); err != nil {
			return false, err
		}
		return true, json.Unmarshal(receipt.Outcome, &outcome)
	}
	if replayed, err = earlier(); replayed || err != nil {
		return outcome, replayed, err
	}
	if outcome, err = run(); err != nil && !errors.Is(err, manifest.ErrUncertain) {
		// The same request, sent twice at once, may be why this one failed.
		if replayed, otherErr := earlier(); replayed || otherErr != nil {
			return outcome, replayed, otherErr
		}
	}
	return outcome, false, err
}

// checkReceipt refuses to replay a change of rows that has been undone, since the caller would take
// the change to be in the table. The call's transaction may have undone it, or dropped the table.
func (c *call) checkReceipt(ctx context.Context, db *DB, receipt manifest.Receipt) (counts bool, err error) {
	var first Outcome
	if json.Unmarshal(receipt.Outcome, &first) != nil || receipt.Table == 0 {
		return true, nil
	}
	var own *step
	if t, err := db.join(ctx, c.Transaction); err == nil {
		t.mu.Lock()
		if d := t.drafts[manifest.Fold(receipt.Name)]; d != nil && d.base.Table == receipt.Table {
			own = lastReset(d.steps)
		}
		t.mu.Unlock()
		t.leave()
	}
	at := int64(math.MaxInt64)
	switch {
	case own != nil && own.reset.Operation == snapshot.Drop:
		return false, nil
	case first.Rows == nil:
		return true, nil
	case own != nil && own.reset.To < first.Version:
		return true, c.request.undone(own.reset.Operation)
	case own != nil:
		at = own.reset.To
	}
	reset, err := db.manifest.UndoneBy(receipt.Table, first.Version, at)
	if reset != nil {
		err = c.request.undone(reset.Operation)
	}
	return true, err
}

// lastReset returns the step that drops the table or, if none does, the last that replaces all its rows.
func lastReset(steps []*step) (last *step) {
	for _, s := range steps {
		if s.reset != nil && (last == nil || last.reset.Operation != snapshot.Drop) {
			last = s
		}
	}
	return last
}

// pendingReceipt is the outcome of a request within a transaction.
type pendingReceipt struct {
	request request
	outcome Outcome
	draft   *draft
	// view is the table as the request left it, after this many of the draft's steps.
	view  *snapshot.Snapshot
	steps int
}

// pending returns a Replayed outcome if the job holds the call's request already. It needs the job's mu.
func (c *call) pending() (Outcome, error) {
	earlier, ok := c.job.receipts[c.request.id]
	if !ok {
		return Outcome{}, nil
	}
	err := c.request.matches(earlier.request.digest)
	switch later := lastReset(earlier.draft.steps[earlier.steps:]); {
	case later == nil:
	case later.reset.Operation == snapshot.Drop && earlier.view.Exists():
		return Outcome{}, nil
	case earlier.outcome.Rows != nil:
		err = cmp.Or(err, c.request.undone(later.reset.Operation))
	}
	earlier.outcome.Replayed = true
	return earlier.outcome, err
}
