package query

import (
	"context"
	"log/slog"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/auth"
	"flightd/internal/column"
	"flightd/internal/conform/present"
	"flightd/internal/vec"
	"flightd/internal/workload/recorder"
	"flightd/layout"
	"flightd/scan"
)

const (
	// A message stays under gRPC's usual limit of 4 MiB, with room for its header.
	maxMessageBytes = 3 << 20
	maxMessageRows  = 1 << 17
	// A message costs about as much as copying this many bytes for each of its columns, and a few more.
	columnCopyBytes = 16 << 10
	// leastJoinBytes leaves a joined message in the processor's cache, and lets the client start on it early.
	leastJoinBytes = 768 << 10
	// viewGrowth is how much larger than a plain array its declared form can be.
	viewGrowth = 4
)

// Run passes the rows to emit, in batches that fit a message. There is always at least one.
func (s *Scan) Run(ctx context.Context, emit func(arrow.RecordBatch) error) error {
	return s.svc.send(ctx, s, s.each, s.presenter, emit)
}

// Sender takes batches, and says when it is done with them.
type Sender interface {
	Write(arrow.RecordBatch) error
	// AfterSent calls release once the batches written so far are no longer in use.
	AfterSent(release func())
}

// Send is Run in reused memory.
func (s *Scan) Send(ctx context.Context, to Sender) error {
	if s.presenter.Converts() { // A dictionary outlives its batch.
		return s.Run(ctx, to.Write)
	}
	return s.svc.pack(ctx, s, s.presenter, to.Write, func(messages *vec.Packer) error {
		messages.Later = to.AfterSent
		return s.svc.Scanner.RunInArenas(ctx, s.Query.Files(s.Snapshot), s.Query, messages.AddIn)
	})
}

func (s *Scan) each(ctx context.Context, emit func(vec.Batch) error) error {
	return s.svc.Scanner.Run(ctx, s.Query.Files(s.Snapshot), s.Query, emit)
}

// send packs the rows of each into batches that fit a message. s is the scan that they come from, or nil.
func (svc *Service) send(ctx context.Context, s *Scan, each func(context.Context, func(vec.Batch) error) error,
	presenter *present.Presenter, emit func(arrow.RecordBatch) error,
) error {
	return svc.pack(ctx, s, presenter, emit, func(messages *vec.Packer) error { return each(ctx, messages.Add) })
}

// pack is send for rows that fill gives to the packer.
func (svc *Service) pack(ctx context.Context, s *Scan, presenter *present.Presenter, emit func(arrow.RecordBatch) error,
	fill func(*vec.Packer) error,
) error {
	cost := svc.track(ctx, s)
	defer cost.end()
	present := presenter.Yielding(emit)
	var query *scan.Query
	if s != nil && !s.summarizes {
		query = &s.Query
		query.CacheLater = query.Filter != nil
	}
	messages := svc.NewPacker(presenter, query, func(b vec.Batch) error {
		defer func(start time.Time) { cost.waited += time.Since(start) }(time.Now())
		cost.returned += int64(b.Rows)
		return present(b)
	})
	if err := fill(messages); err != nil {
		return err
	}
	if err := messages.Flush(); err != nil || cost.returned > 0 {
		return err
	}
	return present(presenter.Empty())
}

// NewPacker returns a packer whose batches fit a message once they are presented. If the rows come straight from a
// scan, its query is told what the packer keeps. Otherwise that is nil.
func (svc *Service) NewPacker(presenter *present.Presenter, query *scan.Query, emit func(vec.Batch) error) *vec.Packer {
	// A slow client keeps one message in gRPC and one behind it, so with little memory they are smaller.
	messageBytes := min(maxMessageBytes, svc.Memory.Calls.Size()/64)
	messages := &vec.Packer{MaxRows: maxMessageRows, MaxBytes: messageBytes, Emit: emit}
	if query != nil {
		query.KeptBytes, query.Flush = 2*messageBytes, messages.Flush
	}
	messages.EnoughBytes = int64(presenter.Schema().NumFields()+4) * columnCopyBytes
	messages.JoinBytes = max(leastJoinBytes, 4*messages.EnoughBytes)
	if presenter.Converts() {
		messages.MaxBytes = messageBytes / viewGrowth
	}
	return messages
}

// CountScan counts a scan as running until end, which adds the rows that it read and skipped to the metrics.
func (svc *Service) CountScan(query *scan.Query) (end func()) {
	counts := &scan.RowCounts{}
	query.RowCounts = counts
	svc.running.Add(1)
	return func() {
		svc.running.Add(-1)
		svc.Metrics.RowsRead.Add(float64(counts.Read.Load()))
		svc.Metrics.RowsSkipped.Add(float64(counts.Skipped.Load()))
	}
}

// scanCost is what one run of a scan took.
type scanCost struct {
	*scan.RowCounts
	// end stops the clock, and reports the scan.
	end      func()
	start    time.Time
	returned int64
	// waited is the time that went on handing rows over.
	waited time.Duration
}

// track starts to measure a run of a scan, which may be nil.
func (svc *Service) track(ctx context.Context, s *Scan) *scanCost {
	cost := &scanCost{start: time.Now(), end: func() {}}
	if s == nil {
		return cost
	}
	end := svc.CountScan(&s.Query)
	cost.RowCounts = s.Query.RowCounts
	cost.end = func() {
		end()
		s.record()
		s.report(ctx, cost)
	}
	return cost
}

// record adds the scan's filter to its table's summary. A scan in parts counts once.
func (s *Scan) record() {
	o := recorder.Observation{Table: s.Snapshot, Filter: s.Query.Filter, Parts: s.Query.Parts}
	if !s.Query.ReadAll {
		o.Counts = s.Query.RowCounts
	}
	if s.Query.Part == 0 {
		s.svc.Workload.Record(o)
	}
}

// report counts a scan, and logs it if it was slow. Of its filter the log gets only the columns.
func (s *Scan) report(ctx context.Context, cost *scanCost) {
	m, took := s.svc.Metrics, time.Since(cost.start)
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
		"filter_columns", filtered, "cluster_by", column.Names(layout.Keys(s.Snapshot)),
		"rows_read", cost.Read.Load(), "rows_skipped", cost.Skipped.Load(), "rows_returned", cost.returned)
}
