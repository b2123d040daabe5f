package protocol

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/dml"
	"flightd/internal/dml/clause"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/ingest"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/value"
	"flightd/internal/vec"
)

var modes = []string{
	dml.Append: "append", dml.Overwrite: "overwrite", dml.OverwritePartitions: "overwrite_partitions", dml.Upsert: "upsert", dml.Merge: "merge",
}

// PutCommand is the command of an upload.
type PutCommand struct {
	txn.Write
	Mode          string            `json:"mode,omitempty"`
	Where         *string           `json:"where,omitempty"`
	Params        []json.RawMessage `json:"params,omitempty"`
	On            Names             `json:"on,omitempty"`
	Clauses       string            `json:"clauses,omitempty"`
	LatestBy      string            `json:"latest_by,omitempty"`
	NullKeysMatch bool              `json:"null_keys_match,omitempty"`
	ExpectedRows  *int64            `json:"expected_rows,omitempty"`
	EndMarker     bool              `json:"end_marker,omitempty"`
	AddColumns    bool              `json:"add_columns,omitempty"`
	ReplaceSchema bool              `json:"replace_schema,omitempty"`
	Hold          bool              `json:"hold,omitempty"`
}

func (r PutCommand) check(mode dml.Mode) error {
	const proofs = `give "expected_rows", or set "end_marker": true and end with the metadata message "end"`
	keyed := mode == dml.Upsert || mode == dml.Merge
	switch proven := r.ExpectedRows != nil || r.EndMarker; {
	case r.Where != nil && mode != dml.Overwrite:
		return fault.Invalid(`"where" goes with mode overwrite, not %s`, r.Mode)
	case r.Where == nil && r.Clauses == "" && len(r.Params) > 0:
		return fault.Invalid(`"params" go with a "where" or with "clauses"`)
	case (len(r.On) > 0) != keyed:
		return fault.Invalid(`mode upsert needs "on", the columns of its key, as does mode merge, and no other mode takes it`)
	case (r.Clauses != "") != (mode == dml.Merge):
		return fault.Invalid(`mode merge needs "clauses", such as "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *", ` +
			`and no other mode takes them`)
	case !keyed && (r.LatestBy != "" || r.NullKeysMatch):
		return fault.Invalid(`"latest_by" and "null_keys_match" go with mode upsert or merge, not %s`, r.Mode)
	case r.ReplaceSchema && (mode != dml.Overwrite || r.Where != nil):
		return fault.Invalid(`"replace_schema" goes with an overwrite of the whole table`)
	case r.ExpectedRows != nil && *r.ExpectedRows < 0:
		return fault.Invalid(`"expected_rows" must not be negative`)
	case r.Hold && (r.Transaction == "" || r.RequestID != ""):
		return fault.Invalid(`"hold" needs a "transaction", and takes no "request_id"`)
	case !proven && r.RequestID != "":
		return fault.Invalid("an upload with a request_id needs proof that it is whole: %s", proofs)
	case !proven && mode != dml.Append && r.Transaction == "":
		return fault.Invalid("mode %s removes rows, so it needs proof that the upload is whole: %s, or use a transaction", r.Mode, proofs)
	}
	return nil
}

// match returns what an upsert or a merge does.
func (r PutCommand) match(params []value.Param) (dml.Match, error) {
	m := dml.Match{
		Keys: r.On, NullKeysMatch: r.NullKeysMatch, LatestBy: r.LatestBy, Clauses: clause.Upsert,
		TableAlias: "t", SourceAlias: "s", Text: expr.Unbound{Source: r.Clauses, Params: params, Now: time.Now()},
	}
	if r.Clauses == "" {
		return m, nil
	}
	clauses, marks, err := clause.ParseAll(r.Clauses)
	if m.Clauses = clauses; err == nil && marks < len(params) {
		err = fault.Invalid(`"params" has %d values, but the clauses have %d ? marks`, len(params), marks)
	}
	return m, err
}

// Put writes a stream. With EndMarker set, the stream must fail where the marker is missing.
func (f Front) Put(ctx context.Context, r PutCommand, source vec.Stream) (outcome txn.Outcome, err error) {
	mode, err := fault.Lookup("mode", cmp.Or(r.Mode, modes[dml.Append]), modes)
	if err != nil {
		return outcome, err
	}
	r.Mode = modes[mode]
	if err := r.check(dml.Mode(mode)); err != nil {
		return outcome, err
	}
	request := dml.PutRequest{
		Write: r.Identify(snapshot.Append, r), Mode: dml.Mode(mode), Hold: r.Hold,
		Options: ingest.Options{AddColumns: r.AddColumns, ReplaceSchema: r.ReplaceSchema},
	}
	params, err := value.DecodeParams(r.Params)
	if err == nil && r.Where != nil {
		request.Where, err = expr.Parse(*r.Where, params)
	} else if err == nil && r.On != nil {
		request.Match, err = r.match(params)
	}
	if err != nil {
		return outcome, err
	}
	counted := &countedStream{Stream: source, expected: r.ExpectedRows}
	outcome, err = f.DB.DML.Put(ctx, request, vec.Stream{Schema: source.Schema, Each: counted.each})
	if err == nil && outcome.Replayed && r.ExpectedRows == nil { // expected_rows is part of the digest.
		err = counted.checkRepeat(r.RequestID, *outcome.Rows)
	}
	return outcome, err
}

type startWriteBody struct {
	tableBody
	transactionBody
	Schema string `json:"schema"`
}

func (f Front) startWrite(ctx context.Context, r startWriteBody) (txn.Started, error) {
	schema, err := decodeSchema("schema", r.Schema)
	if err != nil {
		return txn.Started{}, err
	}
	return f.DB.DML.StartWrite(ctx, txn.Write{Table: r.Table, Transaction: r.Transaction}, schema)
}

// countedStream counts the rows of a stream, and fails it unless they are as many as expected.
type countedStream struct {
	vec.Stream
	expected *int64

	read bool
	rows int64
	err  error
}

func (s *countedStream) each(yield func(arrow.RecordBatch) error) error {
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
func (s *countedStream) checkRepeat(requestID string, first int64) error {
	if !s.read {
		_ = s.each(func(record arrow.RecordBatch) error {
			vec.Recycle(record)
			return nil
		})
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
