package table

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/auth"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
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
	stream := &countedSource{Source: source, expected: r.ExpectedRows}
	outcome, err := db.perform(ctx, r.Write, snapshot.Append, r, func(c *call) (Outcome, error) {
		return r.run(ctx, c, Source{source.Schema, stream.each})
	})
	// A statement's query may rightly give other rows by now, and expected_rows is part of the command.
	if err == nil && outcome.Replayed && r.Origin == "" && r.ExpectedRows == nil {
		err = stream.checkRepeat(r.RequestID, *outcome.Rows)
	}
	return outcome, err
}

func (r *PutRequest) run(ctx context.Context, c *call, source Source) (Outcome, error) {
	var view *snapshot.Snapshot
	if err := c.withDraft(ctx, func(d *draft) (err error) {
		if view = d.view(); r.MustExist {
			_, err = d.existing()
		}
		return cmp.Or(err, r.checkPartitioned(view))
	}); err != nil {
		return Outcome{}, err
	}
	base := view
	if r.Mode == modeUpsert {
		base = allowOmitted(view, source.Schema.Fields())
	}
	u, err := c.job.upload(ctx, base, source, evolution{addColumns: r.AddColumns, replace: r.ReplaceSchema})
	if err != nil {
		return Outcome{}, err
	}
	plan := func(ctx context.Context, d *draft) (*step, error) { return r.plan(ctx, d, u) }
	if r.Mode == modeUpsert {
		plan = newUpsert(u, r.On, source.Schema).plan
	}
	add := func(ctx context.Context) (Outcome, error) {
		return c.write(ctx, func(d *draft) (*step, error) {
			s, err := plan(ctx, d)
			if err != nil {
				return nil, err
			}
			s.sent = cmp.Or(s.sent, u)
			return s.reporting(&u.rows), nil
		})
	}
	if r.Hold {
		return Outcome{Version: view.Version, Rows: &u.rows, Held: c.job.hold(&held{add: add})}, nil
	}
	return add(ctx)
}

// checkPartitioned refuses to overwrite the partitions of a table that has none, which would remove every row.
func (r *PutRequest) checkPartitioned(table *snapshot.Snapshot) error {
	if r.Mode != modeOverwritePartitions || table.Exists() && len(table.PartitionBy) > 0 {
		return nil
	}
	return fault.Invalid(`mode overwrite_partitions needs a table that was created with "partition_by", and %q was not; `+
		`to replace some rows, use mode overwrite with a "where" that names them`, table.Name)
}

// countedSource counts the rows of a stream, and fails it unless they are as many as expected.
type countedSource struct {
	Source
	expected *int64

	read bool
	rows int64
	err  error
}

func (s *countedSource) each(yield func(arrow.RecordBatch) error) error {
	s.read = true
	s.err = s.Each(func(record arrow.RecordBatch) error {
		s.rows += record.NumRows()
		return yield(record)
	})
	if s.err == nil && s.expected != nil && s.rows != *s.expected {
		s.err = fault.Invalid("the upload has %d rows, but expected_rows is %d; nothing was written", s.rows, *s.expected)
	}
	return s.err
}

// checkRepeat refuses a repeat that has another number of rows than the first upload. Values
// are not compared, since those of a true repeat can hold the time of day.
func (s *countedSource) checkRepeat(requestID string, first int64) error {
	if !s.read {
		_ = s.each(func(arrow.RecordBatch) error { return nil })
	}
	if s.err != nil && s.rows == 0 { // With no rows and no end marker, a client only asks for the outcome.
		return nil
	}
	if s.err == nil && s.rows != first {
		return fault.Invalid("request_id %q was already used for an upload of %d rows, and this one has %d; "+
			"nothing was written. Give each upload its own", requestID, first, s.rows)
	}
	return s.err
}

func (r *PutRequest) plan(ctx context.Context, d *draft, u *upload) (*step, error) {
	definition, err := u.fit(ctx, d.view())
	if err != nil {
		return nil, err
	}
	change := &rowChange{operation: snapshot.Overwrite, uploads: []*upload{u}}
	switch {
	case r.Mode == modeAppend:
		change.operation = snapshot.Append
	case r.Mode == modeOverwritePartitions:
		change.replaces = func(f *snapshot.File) bool { return change.partitions[f.Partition] }
		s := change.step()
		s.apply = func(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
			// A concurrent overwrite with a new schema may have taken the partition columns away.
			if err := r.checkPartitioned(at); err != nil {
				return snapshot.Edit{}, err
			}
			return change.apply(ctx, at)
		}
		return s, nil
	case r.Where == nil:
		_, s := clearing(snapshot.Overwrite, u)
		return s, nil
	default:
		filter, err := expr.ParseFilter(*r.Where, r.Params, definition.Schema.Fields())
		if err := cmp.Or(err, d.job.admitWrite(filterBytes(*r.Where, r.Params))); err != nil {
			return nil, err
		}
		change.matcher = d.job.db.scanner.Matcher(filter)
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
