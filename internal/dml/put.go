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
	// Upsert changes the rows whose key is in the stream, and adds the others.
	Upsert
	// Merge does what its clauses say, to the rows whose key is in the stream and to the others.
	Merge
)

// PutRequest asks to write a stream.
type PutRequest struct {
	txn.Write
	ingest.Options
	Mode  Mode
	Where *expr.Unbound
	// Match is for Upsert and Merge.
	Match Match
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
	view, err := r.view(ctx, c)
	if err != nil {
		return txn.Outcome{}, err
	}
	receive := r.receive
	if r.Mode == Upsert || r.Mode == Merge {
		receive = r.receiveMerge
	}
	u, err := receive(ctx, c.Txn, view, source)
	if err != nil {
		return txn.Outcome{}, err
	}
	return r.add(ctx, c, view, u)
}

// view returns the table that the rows are written for.
func (r *PutRequest) view(ctx context.Context, c *txn.Call) (view *snapshot.Snapshot, err error) {
	err = c.WithTable(ctx, func(tt *txn.TableTxn) (err error) {
		if view = tt.Snapshot(); r.mustExist() {
			_, err = tt.Existing()
		}
		return cmp.Or(err, r.checkPartitioned(view))
	})
	return view, err
}

// add commits an upload, adds it to its transaction, or holds it.
func (r *PutRequest) add(ctx context.Context, c *txn.Call, view *snapshot.Snapshot, u *received) (txn.Outcome, error) {
	u.Add = func(ctx context.Context) (txn.Outcome, error) {
		return c.Execute(ctx, func(tt *txn.TableTxn) (*txn.Statement, error) { return u.plan(ctx, tt) })
	}
	if r.Hold {
		return txn.Outcome{Version: view.Version, Rows: &u.rows, Held: c.Txn.Stage(u)}, nil
	}
	return u.Add(ctx)
}

// mustExist is true for a merge too, whose source may have columns that are not meant for the table.
func (r *PutRequest) mustExist() bool { return r.MustExist || r.Mode == Merge && !r.AddColumns }

// received is an upload whose stream has ended.
type received struct {
	txn.StagedWrite
	rows int64
	// plan is a txn.Planner that may run in a later call.
	plan func(context.Context, *txn.TableTxn) (*txn.Statement, error)
}

// receive writes the stream to data files.
func (r *PutRequest) receive(ctx context.Context, t *txn.Txn, view *snapshot.Snapshot, source vec.Stream) (*received, error) {
	u, err := ingest.Write(ctx, t, view, source, r.Options)
	if err != nil {
		return nil, err
	}
	return r.written(u), nil
}

func (r *PutRequest) written(u *ingest.Upload) *received {
	return &received{rows: u.Rows, plan: func(ctx context.Context, tt *txn.TableTxn) (*txn.Statement, error) {
		s, err := r.plan(ctx, tt, u)
		if err != nil {
			return nil, err
		}
		s.Upload = u
		return s.Reporting(&u.Rows), nil
	}}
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
		s.Writes = func(context.Context) ([]txn.WriteSet, error) {
			return []txn.WriteSet{{Partitions: change.partitions}}, nil
		}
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
