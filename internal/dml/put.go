package dml

import (
	"cmp"
	"context"
	"slices"

	"flightd/internal/auth"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/ingest"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/vec"
)

// Mode says what an upload does to the rows that the table has.
type Mode int

// The modes.
const (
	Append Mode = iota
	// Overwrite replaces all rows, or those that match Where.
	Overwrite
	// OverwritePartitions replaces the partitions that the stream holds.
	OverwritePartitions
	// Upsert changes the rows whose key, On, is in the stream.
	Upsert
)

// PutRequest asks to write a stream.
type PutRequest struct {
	txn.Write
	ingest.Options
	Mode  Mode
	Where *expr.Unbound
	On    []string
	// MustExist refuses to create the table.
	MustExist bool
	// Hold keeps the rows out of the transaction until they are accepted.
	Hold bool
}

// Put writes a stream to a table as one commit, and creates the table if it is missing.
func (svc *Service) Put(ctx context.Context, r PutRequest, source vec.Stream) (txn.Outcome, error) {
	right := auth.Write
	if r.AddColumns || r.ReplaceSchema {
		right = auth.Admin
	}
	return svc.Run(ctx, r.Write, right, func(c *txn.Call) (txn.Outcome, error) { return r.run(ctx, c, source) })
}

func (r *PutRequest) run(ctx context.Context, c *txn.Call, source vec.Stream) (txn.Outcome, error) {
	var view *snapshot.Snapshot
	if err := c.WithTable(ctx, func(tt *txn.TableTxn) (err error) {
		if view = tt.Snapshot(); r.MustExist {
			_, err = tt.Existing()
		}
		return cmp.Or(err, r.checkPartitioned(view))
	}); err != nil {
		return txn.Outcome{}, err
	}
	base := view
	if r.Mode == Upsert {
		base = allowOmitted(view, source.Schema.Fields())
	}
	u, err := ingest.Write(ctx, c.Txn, base, source, r.Options)
	if err != nil {
		return txn.Outcome{}, err
	}
	plan := func(ctx context.Context, tt *txn.TableTxn) (*txn.Statement, error) { return r.plan(ctx, tt, u) }
	if r.Mode == Upsert {
		plan = newUpsert(c.Txn, u, r.On, source.Schema).plan
	}
	add := func(ctx context.Context) (txn.Outcome, error) {
		return c.Execute(ctx, func(tt *txn.TableTxn) (*txn.Statement, error) {
			s, err := plan(ctx, tt)
			if err != nil {
				return nil, err
			}
			if s.Upload == nil {
				s.Upload = u
			}
			return s.Reporting(&u.Rows), nil
		})
	}
	if r.Hold {
		return txn.Outcome{Version: view.Version, Rows: &u.Rows, Held: c.Txn.Stage(&txn.StagedWrite{Add: add})}, nil
	}
	return add(ctx)
}

// checkPartitioned refuses to overwrite the partitions of a table that has none, which would remove every row.
func (r *PutRequest) checkPartitioned(table *snapshot.Snapshot) error {
	if r.Mode != OverwritePartitions || table.Exists() && len(table.PartitionBy) > 0 {
		return nil
	}
	return fault.Invalid(`mode overwrite_partitions needs a table that was created with "partition_by", and %q was not; `+
		`to replace some rows, use mode overwrite with a "where" that names them`, table.Name)
}

func (r *PutRequest) plan(ctx context.Context, tt *txn.TableTxn, u *ingest.Upload) (*txn.Statement, error) {
	definition, err := u.Fit(ctx, tt.Snapshot())
	if err != nil {
		return nil, err
	}
	change := &rowChange{operation: snapshot.Overwrite, uploads: []*ingest.Upload{u}}
	switch {
	case r.Mode == Append:
		change.operation = snapshot.Append
	case r.Mode == OverwritePartitions:
		for _, field := range definition.PartitionFields() {
			if u.Rows > 0 && !slices.ContainsFunc(u.Columns(), func(c snapshot.Column) bool { return c.ID == field.ID }) {
				return nil, fault.Invalid("the rows lack the partition column %q, so they name no partition to replace; nothing was written", field.Name)
			}
		}
		change.replaces = func(f *snapshot.File) bool { return change.partitions[f.Partition] }
		s := change.statement()
		s.Apply = func(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
			// A concurrent overwrite with a new schema may have taken the partition columns away.
			if err := r.checkPartitioned(at); err != nil {
				return snapshot.Edit{}, err
			}
			return change.apply(ctx, at)
		}
		return s, nil
	case r.Where == nil:
		_, s := replaceAll(snapshot.Overwrite, u)
		return s, nil
	default:
		filter, err := r.Where.Filter(definition.Schema.Fields())
		if err := cmp.Or(err, tt.Txn.AdmitWrite(r.Where.BoundBytes())); err != nil {
			return nil, err
		}
		change.matcher = tt.Txn.Scanner.Matcher(filter)
		matches, err := change.matcher.Match(ctx, slices.Values(u.Files))
		if err != nil {
			return nil, err
		}
		if outside := u.Rows - matches.Rows(); outside > 0 {
			return nil, fault.Invalid(`%d of the %d new rows do not match the overwrite's "where"; nothing was written`, outside, u.Rows)
		}
	}
	return change.statement(), nil
}
