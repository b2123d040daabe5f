package query

import (
	"context"
	"log/slog"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/auth"
	"flightd/internal/column"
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
	viewGrowth = 4
)

// Run passes the rows to emit, in batches that fit a message. There is always at least one.
func (s *Scan) Run(ctx context.Context, emit func(arrow.RecordBatch) error) error {
	s.svc.Recent.add(s)
	s.svc.running.Add(1)
	defer s.svc.running.Add(-1)
	cost, query := &scanCost{start: time.Now()}, s.Query
	defer s.report(ctx, cost)
	query.RowCounts = &cost.RowCounts
	present := s.presenter.Yielding(emit)
	// A slow client keeps one message in gRPC and one behind it, so with little memory they are smaller.
	messageBytes := min(maxMessageBytes, s.svc.Memory.Calls.Size()/64)
	query.KeptBytes = 2 * messageBytes
	messages := vec.Packer{MaxRows: maxMessageRows, MaxBytes: messageBytes, Emit: func(b vec.Batch) error {
		defer func(start time.Time) { cost.waited += time.Since(start) }(time.Now())
		cost.returned += int64(b.Rows)
		return present(b)
	}}
	query.Flush = messages.Flush
	messages.EnoughBytes = int64(len(s.Query.Fields)+4) * columnCopyBytes
	for i, field := range s.Query.Fields {
		if declared := s.Schema().Field(i).Type; declared != field.Type && !arrow.TypeEqual(declared, field.Type) {
			messages.MaxBytes = messageBytes / viewGrowth
		}
	}
	if err := s.svc.Scanner.Run(ctx, query.Files(s.Snapshot), query, messages.Add); err != nil {
		return err
	}
	if err := messages.Flush(); err != nil || cost.returned > 0 {
		return err
	}
	var none vec.Batch
	for _, field := range s.Query.Fields {
		none.Columns = append(none.Columns, vec.Nulls(field.Type, 0))
	}
	return present(none)
}

// Stream returns the scan as a stream, which Runs when it is read.
func (s *Scan) Stream(ctx context.Context) vec.Stream {
	return vec.Stream{Schema: s.Schema(), Each: func(yield func(arrow.RecordBatch) error) error { return s.Run(ctx, yield) }}
}

// scanCost is what one run of a scan took.
type scanCost struct {
	scan.RowCounts
	start    time.Time
	returned int64
	// waited is the time that went on handing rows over.
	waited time.Duration
}

// report counts a scan, and logs it if it was slow. Of its filter the log gets only the columns.
func (s *Scan) report(ctx context.Context, cost *scanCost) {
	m, took := s.svc.Metrics, time.Since(cost.start)
	m.RowsRead.Add(float64(cost.Read.Load()))
	m.RowsSkipped.Add(float64(cost.Skipped.Load()))
	m.RowsReturned.Add(float64(cost.returned))
	if slow := s.svc.slowScan; slow <= 0 || took < slow {
		return
	}
	m.SlowScans.Inc()
	filtered := []string{}
	for _, field := range s.Query.Filter.Fields() {
		filtered = append(filtered, field.Name)
	}
	slog.Warn("slow scan", "table", s.Snapshot.Name, "version", s.Version(), "caller", auth.Name(ctx),
		"seconds", took.Seconds(), "client_seconds", cost.waited.Seconds(),
		"filter_columns", filtered, "cluster_by", column.Names(s.Snapshot.Keys()),
		"rows_read", cost.Read.Load(), "rows_skipped", cost.Skipped.Load(), "rows_returned", cost.returned)
}
