package table

import (
	"context"
	"encoding/json"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/scan"
)

const (
	// A message stays under gRPC's usual limit of 4 MiB, with room for its header.
	maxMessageBytes = 3 << 20
	maxMessageRows  = 1 << 17
	// A message costs about as much as copying this many bytes for each of its columns, and a few more.
	columnCopyBytes = 16 << 10
	// viewGrowth is how much larger than a plain array its declared form can be.
	viewGrowth   = 4
	maxEndpoints = 4096
)

// ScanRequest is a ticket, and the body of explain.
type ScanRequest struct {
	Table string `json:"table"`
	// Columns is nil for all.
	Columns     Names             `json:"columns,omitzero"`
	Where       string            `json:"where,omitempty"`
	Params      []json.RawMessage `json:"params,omitempty"`
	Limit       *int64            `json:"limit,omitempty"`
	Version     *int64            `json:"version,omitempty"`
	AsOf        string            `json:"as_of,omitempty"`
	Transaction string            `json:"transaction,omitempty"`
	Endpoints   *int              `json:"endpoints,omitempty"`
	// Skipping set to false reads every row group. The rows are the same.
	Skipping *bool `json:"skipping,omitempty"`
	Part     *Part `json:"part,omitempty"`
}

// Part ties an endpoint's ticket to its share of one snapshot.
type Part struct {
	Index int              `json:"index"`
	Count int              `json:"count"`
	Table snapshot.TableID `json:"table_id"`
	// View counts the transaction's writes to the table when the ticket was made.
	View int `json:"view,omitempty"`
}

func (r ScanRequest) check() error {
	switch {
	case r.Limit != nil && *r.Limit < 0:
		return fault.Invalid(`"limit" must not be negative`)
	case r.Version != nil && r.AsOf != "":
		return fault.Invalid(`give "version" or "as_of", not both`)
	case r.Endpoints != nil && (*r.Endpoints < 1 || *r.Endpoints > maxEndpoints):
		return fault.Invalid(`"endpoints" must be from 1 to %d`, maxEndpoints)
	case r.Part != nil && (r.Part.Index < 0 || r.Part.Index >= r.Part.Count || r.Part.Count > maxEndpoints || r.Part.View < 0):
		return fault.Invalid(`the ticket's "part" is not one that GetFlightInfo made`)
	}
	return checkName(r.Table)
}

// Scan is a planned read of one snapshot, whose files stay until Close.
type Scan struct {
	// Close ends the scan.
	Close func()

	db        *DB
	request   ScanRequest
	snapshot  *snapshot.Snapshot
	view      int
	query     scan.Query
	presenter *conform.Presenter
}

// Scan plans a read. In a transaction, it makes the commit depend on the rows that match.
func (db *DB) Scan(ctx context.Context, r ScanRequest) (*Scan, error) {
	return db.planScan(ctx, r, true)
}

// Schema returns the schema that a scan would have.
func (db *DB) Schema(ctx context.Context, r ScanRequest) (*arrow.Schema, error) {
	s, err := db.planScan(ctx, r, false)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Schema(), nil
}

func (db *DB) planScan(ctx context.Context, r ScanRequest, readsRows bool) (_ *Scan, err error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	j, release, err := db.jobFor(ctx, r.Transaction, r.Table)
	if err != nil {
		return nil, err
	}
	s := &Scan{Close: release, db: db, request: r}
	planned := false
	defer func() {
		if !planned {
			release()
		}
	}()
	if !j.explicit && j.catalog.Table(r.Table) == nil {
		return nil, noSuchTable(j.caller, j.catalog, r.Table)
	}
	if err := j.withDraft(ctx, r.Table, func(d *draft) error { return s.plan(d, readsRows) }); err != nil {
		return nil, err
	}
	planned = true
	return s, nil
}

func (s *Scan) plan(d *draft, readsRows bool) (err error) {
	r := s.request
	if err := s.pickSnapshot(d); err != nil {
		return err
	}
	schema := s.snapshot.Schema
	columns := schema.Columns
	s.query = scan.Query{Fields: schema.Fields(), Limit: r.Limit, ReadAll: r.Skipping != nil && !*r.Skipping}
	if r.Columns != nil {
		if columns, err = findColumns(schema, r.Columns); err != nil {
			return err
		}
		s.query.Fields = plainFields(columns)
	}
	if s.query.Filter, err = optionalFilter(r.Where, r.Params, schema); err != nil {
		return err
	}
	if r.Part != nil {
		s.query.Part, s.query.Parts = r.Part.Index, r.Part.Count
	}
	s.presenter = conform.NewPresenter(columns, schema)
	if readsRows && d.job.explicit && r.Version == nil && r.AsOf == "" {
		d.read(s.query.Filter, filterBytes(r.Where, r.Params), s.query.Fields)
	}
	return nil
}

func optionalFilter(where string, params []json.RawMessage, schema *snapshot.Schema) (*expr.Filter, error) {
	if where == "" {
		return nil, expr.NewParams(params).Done()
	}
	return expr.ParseFilter(where, params, schema.Fields())
}

func (s *Scan) pickSnapshot(d *draft) (err error) {
	r := s.request
	s.view = len(d.views) - 1
	if r.Part != nil {
		s.view = min(r.Part.View, s.view)
	}
	s.snapshot = d.views[s.view]
	if !s.snapshot.Exists() {
		d.read(nil, 0, nil) // A transaction may act on the table's absence.
		return noSuchTable(d.job.caller, d.job.catalog, r.Table)
	}
	if r.Part != nil && r.Part.Table != s.snapshot.Table {
		return fault.NotFound("table %q was dropped after the ticket was made; call GetFlightInfo again", r.Table)
	}
	version := r.Version
	if r.AsOf != "" {
		if version, err = d.versionAsOf(r.AsOf); err != nil {
			return err
		}
	}
	if version != nil {
		s.snapshot, err = d.at(*version)
	}
	return err
}

func (d *draft) versionAsOf(text string) (*int64, error) {
	nanos, err := arrow.TimestampFromString(text, arrow.Nanosecond)
	if err != nil {
		return nil, fault.Invalid(`"as_of" must be a time such as 2025-01-31T12:00:00Z, not %q`, text)
	}
	moment := nanos.ToTime(arrow.Nanosecond)
	if d.start == nil {
		return nil, fault.NotFound("table %q has no version as of %s: this transaction created it", d.base.Name, text)
	}
	found, err := d.job.db.manifest.AsOf(d.start, moment)
	if err == nil && found.Time().After(moment) {
		err = fault.NotFound("table %q has no version as of %s: the oldest, version %d, is from %s",
			d.base.Name, text, found.Version, found.Time().Format(time.RFC3339Nano))
	}
	return &found.Version, err
}

// Schema returns the schema of the scan's batches.
func (s *Scan) Schema() *arrow.Schema { return s.presenter.Schema() }

// Version returns the version that the scan reads.
func (s *Scan) Version() int64 { return s.snapshot.Version }

// Rows returns how many rows the scan gives, or -1 if only running it can tell.
func (s *Scan) Rows() int64 {
	switch rows := s.snapshot.Totals.LiveRows; {
	case s.query.Filter != nil || s.query.Parts > 1:
		return -1
	case s.query.Limit != nil:
		return min(rows, *s.query.Limit)
	default:
		return rows
	}
}

// Tickets returns a request for each endpoint. Together they give the scan's rows, whatever
// is committed meanwhile. A scan with a limit has one.
func (s *Scan) Tickets() []ScanRequest {
	r, count := s.request, 1
	if r.Part != nil {
		return []ScanRequest{r}
	}
	if r.Endpoints != nil && r.Limit == nil {
		count = *r.Endpoints
	}
	if r.Transaction == "" || r.AsOf != "" {
		r.Version = new(s.Version())
	}
	r.AsOf, r.Endpoints = "", nil
	tickets := make([]ScanRequest, count)
	for i := range tickets {
		tickets[i] = r
		tickets[i].Part = &Part{Index: i, Count: count, Table: s.snapshot.Table, View: s.view}
	}
	return tickets
}

// Run passes the rows to emit, in batches that fit a message. There is always at least one.
func (s *Scan) Run(ctx context.Context, emit func(arrow.RecordBatch) error) error {
	defer s.db.usage.scanning(s)()
	cost, query := &scanCost{start: time.Now()}, s.query
	defer s.report(ctx, cost)
	query.Tally = &cost.Tally
	present := presenting(s.presenter, emit)
	// A slow client keeps one message in gRPC and one behind it, so with little memory they are smaller.
	messageBytes := min(maxMessageBytes, s.db.memory.Calls.Size()/64)
	query.KeptBytes = 2 * messageBytes
	messages := vec.Packer{MaxRows: maxMessageRows, MaxBytes: messageBytes, Emit: func(b vec.Batch) error {
		defer func(start time.Time) { cost.waited += time.Since(start) }(time.Now())
		cost.returned += int64(b.Rows)
		return present(b)
	}}
	query.Flush = messages.Flush
	messages.EnoughBytes = int64(len(s.query.Fields)+4) * columnCopyBytes
	for i, field := range s.query.Fields {
		if declared := s.Schema().Field(i).Type; declared != field.Type && !arrow.TypeEqual(declared, field.Type) {
			messages.MaxBytes = messageBytes / viewGrowth
		}
	}
	if err := s.db.scanner.Run(ctx, query.Files(s.snapshot), query, messages.Add); err != nil {
		return err
	}
	if err := messages.Flush(); err != nil || cost.returned > 0 {
		return err
	}
	var none vec.Batch
	for _, field := range s.query.Fields {
		none.Columns = append(none.Columns, vec.Nulls(field.Type, 0))
	}
	return present(none)
}

// Source returns the scan as a stream, which Runs when it is read.
func (s *Scan) Source(ctx context.Context) Source {
	return Source{s.Schema(), func(yield func(arrow.RecordBatch) error) error { return s.Run(ctx, yield) }}
}

// Explain says how much of the table a scan reads.
func (db *DB) Explain(ctx context.Context, r ScanRequest) (scan.Explanation, error) {
	s, err := db.planScan(ctx, r, false)
	if err != nil {
		return scan.Explanation{}, err
	}
	defer s.Close()
	return db.scanner.Explain(ctx, s.snapshot, s.query)
}
