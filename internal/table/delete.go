package table

import (
	"cmp"
	"context"
	"encoding/json"

	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// DeleteRequest is the body of delete.
type DeleteRequest struct {
	Write
	Where  string            `json:"where"`
	Params []json.RawMessage `json:"params,omitempty"`
}

func (r DeleteRequest) check() error {
	if r.Where == "" {
		return fault.Invalid(`"where" is required; to mean all rows, give "true"`)
	}
	return nil
}

// Delete removes the matching rows.
func (db *DB) Delete(ctx context.Context, r DeleteRequest) (Outcome, error) {
	if err := r.check(); err != nil {
		return Outcome{}, err
	}
	return db.performStep(ctx, r.Write, snapshot.Delete, r, func(d *draft) (*step, error) {
		view, err := d.existing()
		if err := cmp.Or(err, d.job.admitWrite(filterBytes(r.Where, r.Params))); err != nil {
			return nil, err
		}
		filter, err := expr.ParseFilter(r.Where, r.Params, view.Schema.Fields())
		if err != nil {
			return nil, err
		}
		change := &rowChange{operation: snapshot.Delete, matcher: db.scanner.Matcher(filter)}
		return change.guardedStep(d, view.Properties.ConflictScope).reporting(&change.removed), nil
	})
}

// Truncate removes all rows.
func (db *DB) Truncate(ctx context.Context, w Write) (Outcome, error) {
	return db.performStep(ctx, w, snapshot.Truncate, w, func(d *draft) (*step, error) {
		change, s := clearing(snapshot.Truncate)
		_, err := d.existing()
		return s.reporting(&change.removed), err
	})
}
