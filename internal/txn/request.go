package txn

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"math"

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

// Identify returns the write with the digest of its command, if it has a request id. The command's
// transaction does not count, as a retry may have another.
func (w Write) Identify(operation snapshot.Operation, command any) Write {
	if w.RequestID == "" {
		return w
	}
	var fields map[string]json.RawMessage
	text, _ := json.Marshal(command) // Commands came from JSON.
	_ = json.Unmarshal(text, &fields)
	delete(fields, "transaction")
	text, _ = json.Marshal([]any{operation, fields})
	digest := sha256.Sum256(text)
	w.Digest = digest[:]
	return w
}

func (r request) key() string {
	if r.owner == "" {
		return r.id
	}
	return r.owner + "\x00" + r.id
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
		receipt.Table = table.Table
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
func once[T any](m *Manager, r request, check func(manifest.Receipt) (counts bool, err error), run func() (T, error)) (outcome T, replayed bool, err error) {
	earlier := func() (bool, error) {
		if r.id == "" {
			return false, nil
		}
		receipt, found, err := m.Manifest.Receipt(m.Manifest.Catalog(), r.key())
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
func (m *Manager) checkReceipt(ctx context.Context, transaction string, r request, receipt manifest.Receipt) (counts bool, err error) {
	var first Outcome
	if err := json.Unmarshal(receipt.Outcome, &first); err != nil || receipt.Table == 0 {
		return true, err
	}
	var own *Statement
	if t, leave, err := m.Join(ctx, transaction); err == nil {
		t.mu.Lock()
		for _, tt := range t.tables {
			if tt.base.Table == receipt.Table {
				own = lastReset(tt.statements)
			}
		}
		t.mu.Unlock()
		leave()
	}
	at := int64(math.MaxInt64)
	switch {
	case own != nil && own.Reset.Operation == snapshot.Drop:
		return false, nil
	case first.Rows == nil:
		return true, nil
	case own != nil && own.Reset.RestoredVersion < first.Version:
		return true, r.undone(own.Reset.Operation)
	case own != nil:
		at = own.Reset.RestoredVersion
	}
	reset, err := m.Manifest.UndoneBy(receipt.Table, first.Version, at)
	if reset != nil {
		err = r.undone(reset.Operation)
	}
	return true, err
}

// lastReset returns the statement that drops the table or, if none does, the last that replaces all its rows.
func lastReset(statements []*Statement) (last *Statement) {
	for _, s := range statements {
		if s.Reset != nil && (last == nil || last.Reset.Operation != snapshot.Drop) {
			last = s
		}
	}
	return last
}

// pendingReceipt is the outcome of a request within a transaction.
type pendingReceipt struct {
	request request
	outcome Outcome
	table   *TableTxn
	// view is the table as the request left it, after this many of its statements.
	view       *snapshot.Snapshot
	statements int
}

// pendingOutcome returns a Replayed outcome if the transaction holds the request already. It needs t.mu.
func (t *Txn) pendingOutcome(r request) (Outcome, error) {
	earlier, ok := t.receipts[r.id]
	if !ok {
		return Outcome{}, nil
	}
	err := r.matches(earlier.request.digest)
	switch later := lastReset(earlier.table.statements[earlier.statements:]); {
	case later == nil:
	case later.Reset.Operation == snapshot.Drop && earlier.view.Exists():
		return Outcome{}, nil
	case earlier.outcome.Rows != nil:
		err = cmp.Or(err, r.undone(later.Reset.Operation))
	}
	earlier.outcome.Replayed = true
	return earlier.outcome, err
}
