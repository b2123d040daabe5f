// Package query plans and runs a read of one table.
package query

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/conform/present"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/scan"
)

const (
	// maxParts bounds the parts of a scan.
	maxParts = 4096
)

// Service plans reads. It is safe for concurrent use.
type Service struct {
	*txn.Manager
	// slowScan is how long a scan must take to be logged. At 0, none is.
	slowScan time.Duration
	running  atomic.Int32
}

// NewService returns a service that logs the scans that take slowScan or longer.
func NewService(m *txn.Manager, slowScan time.Duration) *Service {
	return &Service{Manager: m, slowScan: slowScan}
}

// Busy reports whether any scan is running.
func (svc *Service) Busy() bool { return svc.running.Load() > 0 }

// At picks a version of a table: an earlier one by number or by time, or else the latest that the transaction sees.
type At struct {
	Table       string
	Version     *int64
	AsOf        *time.Time
	Transaction string
	// MinVersion is one that the table must first reach on this server.
	MinVersion *int64
}

// Request is a read.
type Request struct {
	At
	// Columns is nil for all.
	Columns []string
	Where   *expr.Unbound
	Limit   *int64
	// ReadAll reads every row group. The rows are the same.
	ReadAll bool
	Part    *Part
}

// Part is one of several disjoint shares of a scan of one snapshot. Tickets carry it.
type Part struct {
	Index int              `json:"index"`
	Count int              `json:"count"`
	Table snapshot.TableID `json:"table_id"`
	// Edits counts the transaction's edits to the table when the ticket was made.
	Edits int `json:"view,omitempty"`
}

// Check refuses a part that no scan has. p may be nil.
func (p *Part) Check() error {
	if p != nil && (p.Index < 0 || p.Index >= p.Count || p.Count > maxParts || p.Edits < 0) {
		return fault.Invalid(`the ticket's "part" is not one that GetFlightInfo made`)
	}
	return nil
}

func (r Request) check() error {
	if r.Limit != nil && *r.Limit < 0 {
		return fault.Invalid(`"limit" must not be negative`)
	}
	return r.Part.Check()
}

// Scan is a planned read of one snapshot, whose files stay until Close.
type Scan struct {
	// Close ends the scan.
	Close    func()
	Snapshot *snapshot.Snapshot
	Query    scan.Query

	svc       *Service
	request   Request
	edits     int
	presenter *present.Presenter
	// summarizes says that the rows are grouped or sorted, so that what is read may depend on their values.
	summarizes bool
}

// Scan plans a read. In a transaction, it makes the commit depend on the rows that match.
func (svc *Service) Scan(ctx context.Context, r Request) (*Scan, error) {
	return svc.open(ctx, r, func(s *Scan, tt *txn.TableTxn) error {
		err := s.bindColumns()
		if err == nil {
			s.addToReadSet(tt)
		}
		return err
	})
}

func (s *Scan) addToReadSet(tt *txn.TableTxn) {
	if r := s.request; r.Version == nil && r.AsOf == nil {
		tt.Read(s.Query.Filter, r.Where.BoundBytes(), s.Query.Fields)
	}
}

// Plan is Scan for a caller that reads no rows, so a transaction depends on none.
func (svc *Service) Plan(ctx context.Context, r Request) (*Scan, error) {
	return svc.open(ctx, r, func(s *Scan, _ *txn.TableTxn) error { return s.bindColumns() })
}

// Definition returns a table's columns and settings, and its version. A transaction depends on no rows for it.
func (svc *Service) Definition(ctx context.Context, at At) (*snapshot.Definition, int64, error) {
	s, err := svc.open(ctx, Request{At: at}, func(*Scan, *txn.TableTxn) error { return nil })
	if err != nil {
		return nil, 0, err
	}
	s.Close()
	return s.Snapshot.Definition, s.Version(), nil
}

func (svc *Service) open(ctx context.Context, r Request, plan func(*Scan, *txn.TableTxn) error) (_ *Scan, err error) {
	if err := r.check(); err != nil {
		return nil, err
	} else if err := svc.Await(ctx, r.Table, r.MinVersion, r.Version); err != nil {
		return nil, err
	}
	t, release, err := svc.Use(ctx, r.Transaction, r.Table)
	if err != nil {
		return nil, err
	}
	s := &Scan{Close: release, svc: svc, request: r}
	if err := t.WithTable(r.Table, func(tt *txn.TableTxn) (err error) {
		defer fault.Recover(&err) // The transaction must be released.
		if err := s.pickSnapshot(tt); err != nil {
			return err
		}
		return plan(s, tt)
	}); err != nil {
		release()
		return nil, err
	}
	return s, nil
}

func (s *Scan) pickSnapshot(tt *txn.TableTxn) (err error) {
	r, views := s.request, tt.Snapshots()
	if s.edits = len(views) - 1; r.Part != nil {
		s.edits = min(r.Part.Edits, s.edits)
	}
	s.Snapshot = views[s.edits]
	switch {
	case !s.Snapshot.Exists():
		tt.Read(nil, 0, nil) // A transaction may act on the table's absence.
		return tt.NoSuchTable()
	case r.Part != nil && r.Part.Table != s.Snapshot.Table:
		return fault.NotFound("table %q was dropped or renamed after the ticket was made; call GetFlightInfo again", r.Table)
	case r.AsOf != nil:
		version, err := tt.VersionAsOf(*r.AsOf)
		if err != nil {
			return err
		}
		r.Version = &version
	}
	if r.Version != nil {
		s.Snapshot, err = tt.At(*r.Version)
	}
	return err
}

func (s *Scan) bindColumns() (err error) {
	var fields []column.Field
	if s.presenter, fields, err = present.Select(s.request.Columns, s.Snapshot.Schema); err != nil {
		return err
	}
	return s.bind(fields)
}

func (s *Scan) bind(fields []column.Field) (err error) {
	r := s.request
	s.Query = scan.Query{Fields: fields, Limit: r.Limit, ReadAll: r.ReadAll}
	if r.Part != nil {
		s.Query.Part, s.Query.Parts = r.Part.Index, r.Part.Count
	}
	s.Query.Filter, err = r.Where.Filter(s.Snapshot.Schema.Fields())
	return err
}

// Schema returns the schema of the scan's batches.
func (s *Scan) Schema() *arrow.Schema { return s.presenter.Schema() }

// Version returns the version that the scan reads.
func (s *Scan) Version() int64 { return s.Snapshot.Version }

// Rows returns how many rows the scan gives, or -1 if only running it can tell.
func (s *Scan) Rows() int64 {
	switch rows := s.Snapshot.Totals.LiveRows; {
	case s.Query.Filter != nil || s.Query.Parts > 1:
		return -1
	case s.Query.Limit != nil:
		return min(rows, *s.Query.Limit)
	default:
		return rows
	}
}

// PartOf returns the Version and Part of a request for one of count shares of the scan's rows,
// whatever is committed meanwhile.
func (s *Scan) PartOf(index, count int) (*int64, *Part) {
	r := s.request
	if r.Transaction == "" || r.AsOf != nil {
		r.Version = new(s.Version())
	}
	return r.Version, cmp.Or(r.Part, &Part{Index: index, Count: count, Table: s.Snapshot.Table, Edits: s.edits})
}

// Explain says how much of the table a scan reads.
func (svc *Service) Explain(ctx context.Context, r Request) (scan.Explanation, error) {
	s, err := svc.Plan(ctx, r)
	if err != nil {
		return scan.Explanation{}, err
	}
	defer s.Close()
	return svc.Scanner.Explain(ctx, s.Snapshot, s.Query)
}
