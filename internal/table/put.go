package table

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/auth"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/scan"
)

// The modes of an upload.
const (
	modeAppend              = "append"
	modeOverwrite           = "overwrite"
	modeOverwritePartitions = "overwrite_partitions"
	modeUpsert              = "upsert"
)

var modes = []string{modeAppend, modeOverwrite, modeOverwritePartitions, modeUpsert}

// PutRequest is the command of an upload.
type PutRequest struct {
	Write
	Mode          string            `json:"mode,omitempty"`
	Where         *string           `json:"where,omitempty"`
	Params        []json.RawMessage `json:"params,omitempty"`
	On            Names             `json:"on,omitempty"`
	ExpectedRows  *int64            `json:"expected_rows,omitempty"`
	EndMarker     bool              `json:"end_marker,omitempty"`
	AddColumns    bool              `json:"add_columns,omitempty"`
	ReplaceSchema bool              `json:"replace_schema,omitempty"`
	// MustExist refuses to create the table.
	MustExist bool `json:",omitempty"`
	// Hold keeps the rows out of the transaction until they are accepted.
	Hold bool `json:"hold,omitempty"`
}

func (r *PutRequest) check() error {
	if r.Mode == "" {
		r.Mode = modeAppend
	}
	mode, err := fault.Lookup("mode", r.Mode, modes)
	if err != nil {
		return err
	}
	r.Mode = modes[mode]
	const proofs = `give "expected_rows", or set "end_marker": true and end with the metadata message "end"`
	switch proven := r.ExpectedRows != nil || r.EndMarker; {
	case r.Where != nil && r.Mode != modeOverwrite:
		return fault.Invalid(`"where" goes with mode overwrite, not %s`, r.Mode)
	case r.Where == nil && len(r.Params) > 0:
		return fault.Invalid(`"params" go with a "where"`)
	case (len(r.On) > 0) != (r.Mode == modeUpsert):
		return fault.Invalid(`mode upsert needs "on", the columns of its key, and no other mode takes it`)
	case r.ReplaceSchema && (r.Mode != modeOverwrite || r.Where != nil):
		return fault.Invalid(`"replace_schema" goes with an overwrite of the whole table`)
	case r.ExpectedRows != nil && *r.ExpectedRows < 0:
		return fault.Invalid(`"expected_rows" must not be negative`)
	case r.Hold && (r.Transaction == "" || r.RequestID != ""):
		return fault.Invalid(`"hold" needs a "transaction", and takes no "request_id"`)
	case !proven && r.RequestID != "":
		return fault.Invalid("an upload with a request_id needs proof that it is whole: %s", proofs)
	case !proven && r.Mode != modeAppend && r.Transaction == "":
		return fault.Invalid("mode %s removes rows, so it needs proof that the upload is whole: %s, or use a transaction", r.Mode, proofs)
	}
	return nil
}

// Put writes a stream to a table as one commit, and creates the table if it is missing.
// With EndMarker set, the source must fail where the marker is missing.
func (db *DB) Put(ctx context.Context, r PutRequest, source Source) (Outcome, error) {
	if err := r.check(); err != nil {
		return Outcome{}, err
	}
	if r.AddColumns || r.ReplaceSchema {
		if _, err := auth.Require(ctx, rightFor(snapshot.Alter), r.Table); err != nil {
			return Outcome{}, err
		}
	}
	return db.perform(ctx, r.Write, snapshot.Append, r, func(c *call) (Outcome, error) {
		var view *snapshot.Snapshot
		if err := c.withDraft(ctx, func(d *draft) (err error) {
			if view = d.view(); r.MustExist {
				_, err = d.existing()
			}
			return err
		}); err != nil {
			return Outcome{}, err
		}
		u, err := c.job.upload(ctx, view, r.counted(source), evolution{addColumns: r.AddColumns, replace: r.ReplaceSchema})
		if err != nil {
			return Outcome{}, err
		}
		add := func(ctx context.Context) (Outcome, error) {
			return c.write(ctx, func(d *draft) (*step, error) {
				s, err := r.plan(ctx, d, u)
				if err != nil {
					return nil, err
				}
				s.sent = u
				return s.reporting(&u.rows), nil
			})
		}
		if r.Hold {
			return Outcome{Version: view.Version, Rows: &u.rows, Held: c.job.hold(&held{add: add})}, nil
		}
		return add(ctx)
	})
}

// counted makes a source fail unless it has the expected number of rows.
func (r *PutRequest) counted(source Source) Source {
	if r.ExpectedRows == nil {
		return source
	}
	return Source{source.Schema, func(yield func(arrow.RecordBatch) error) error {
		var rows int64
		err := source.Each(func(record arrow.RecordBatch) error {
			rows += record.NumRows()
			return yield(record)
		})
		if err == nil && rows != *r.ExpectedRows {
			return fault.Invalid("the upload has %d rows, but expected_rows is %d; nothing was written", rows, *r.ExpectedRows)
		}
		return err
	}}
}

func (r *PutRequest) plan(ctx context.Context, d *draft, u *upload) (*step, error) {
	definition, err := u.fit(ctx, d.view())
	if err != nil {
		return nil, err
	}
	scanner := d.job.db.scanner
	change := &rowChange{operation: snapshot.Overwrite, uploads: []*upload{u}}
	switch {
	case r.Mode == modeAppend:
		change.operation = snapshot.Append
	case r.Mode == modeOverwritePartitions:
		change.replaces = func(f *snapshot.File) bool { return change.partitions[f.Partition] }
	case r.Mode == modeUpsert:
		keys, err := u.keys(ctx, definition.Schema, r.On)
		if err != nil {
			return nil, err
		}
		change.operation, change.matcher = snapshot.Upsert, scanner.Matcher(keys)
		s := change.guardedStep(d, definition.Properties.ConflictScope)
		s.where = nil
		return s, nil
	case r.Where == nil:
		_, s := clearing(snapshot.Overwrite, u)
		return s, nil
	default:
		filter, err := expr.ParseFilter(*r.Where, r.Params, definition.Schema.Fields())
		if err != nil {
			return nil, err
		}
		change.matcher = scanner.Matcher(filter)
		matches, err := change.matcher.Match(ctx, slices.Values(u.files))
		if err != nil {
			return nil, err
		}
		if outside := u.rows - matches.Rows(); outside > 0 {
			return nil, fault.Invalid(`%d of the %d new rows do not match the overwrite's "where"; nothing was written`, outside, u.rows)
		}
	}
	return change.step(), nil
}

// What a key, and each column of it, takes in an expr.KeySet and its filter, beside two copies of its values.
const keyBytes, keyColumnBytes = 48, 112

// keys returns the filter for rows whose key is in the upload.
func (u *upload) keys(ctx context.Context, schema *snapshot.Schema, names []string) (*expr.Filter, error) {
	columns, err := findColumns(schema, names)
	if err != nil {
		return nil, err
	}
	fields := plainFields(columns)
	for _, field := range fields {
		if !expr.Orderable(field.Type) {
			return nil, fault.Invalid("column %q has type %s, which cannot be an upsert's key", field.Name, field.Type)
		}
	}
	keys := expr.NewKeySet(fields)
	// The filter guards the job until it ends. A statement that starts over has dropped its last one.
	if !u.job.explicit {
		u.job.filters.Release()
	}
	if err := u.job.filters.Grow(ctx, u.rows*int64(keyBytes+len(fields)*keyColumnBytes)); err != nil {
		return nil, err
	}
	err = u.job.db.scanner.Run(ctx, slices.Values(u.files), scan.Query{Fields: fields}, func(b vec.Batch) error {
		if err := u.job.filters.Grow(ctx, 2*b.Bytes()); err != nil {
			return err
		}
		return keys.Add(b.Columns)
	})
	if err != nil {
		return nil, err
	}
	return keys.Filter(), nil
}
