// Package demo loads a table, scans it, clusters it, scans it again and lets it learn a layout, as any Flight client could.
package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"flightd/internal/client"
	"flightd/internal/fault"
	"flightd/internal/txn"
	"flightd/layout"
	"flightd/scan"
)

const (
	table = "sales"
	// Files is how many files are uploaded. Each spans every date and customer.
	Files = 20
	// timedRuns is how often each scan is timed. The best time counts.
	timedRuns = 5
)

var (
	keys    = []string{"order_date", "customer_id"}
	filters = []string{
		"order_date = '2025-03-14'",
		"customer_id = 4242",
		"order_date >= '2026-10-01' AND customer_id < 2000",
	}
)

// Run runs the demo on an empty server, with this many rows.
func Run(ctx context.Context, address string, rows int, out io.Writer) (err error) {
	defer fault.Recover(&err)
	flightd, err := client.Dial(address)
	if err != nil {
		return err
	}
	defer flightd.Close()

	start := time.Now()
	if err := loadSales(ctx, flightd, rows); err != nil {
		return err
	}
	fmt.Fprintf(out, "Loaded %s orders over Arrow Flight in %.1f s.\n", humanize.Comma(int64(rows)), time.Since(start).Seconds())
	before, err := measure(ctx, flightd)
	if err != nil {
		return err
	}

	start = time.Now()
	var done txn.Optimized
	if err := flightd.Do(ctx, "optimize", client.Object{"table": table}, &done); err != nil {
		return err
	}
	fmt.Fprintf(out, "OPTIMIZE clustered them by %s and %s in %.1f s: %d files (%s) became %d (%s).\n",
		keys[0], keys[1], time.Since(start).Seconds(),
		done.FilesRemoved, humanize.Bytes(uint64(done.BytesRemoved)), done.FilesAdded, humanize.Bytes(uint64(done.BytesAdded)))
	after, err := measure(ctx, flightd)
	if err != nil {
		return err
	}
	if err := printMeasurements(out, before, after); err != nil {
		return err
	}
	if err := learn(ctx, flightd, out); err != nil {
		return err
	}
	_, err = fmt.Fprint(out, "\nRun a server with: flightd serve\n")
	return err
}

// measurement is how the table answers each of filters, and its quality report.
type measurement struct {
	scans   []timedScan
	quality layout.Report
}

type timedScan struct {
	scan.Explanation
	matches int64
	took    time.Duration
}

func measure(ctx context.Context, flightd *client.Client) (s measurement, err error) {
	s.scans = make([]timedScan, len(filters))
	for i, where := range filters {
		if s.scans[i], err = timeScan(ctx, flightd, client.Object{"table": table, "where": where}); err != nil {
			return s, err
		}
	}
	err = flightd.Do(ctx, "clustering_quality", client.Object{"table": table}, &s.quality)
	return s, err
}

func timeScan(ctx context.Context, flightd *client.Client, ticket client.Object) (s timedScan, err error) {
	for i := range timedRuns {
		start := time.Now()
		if s.matches, err = countRows(ctx, flightd, ticket); err != nil {
			return s, err
		}
		if took := time.Since(start); i == 0 || took < s.took {
			s.took = took
		}
	}
	err = flightd.Do(ctx, "explain", ticket, &s.Explanation)
	return s, err
}

func countRows(ctx context.Context, flightd *client.Client, ticket client.Object) (rows int64, err error) {
	reader, err := flightd.Get(ctx, ticket)
	if err != nil {
		return 0, err
	}
	defer reader.Release()
	for reader.Next() {
		rows += reader.RecordBatch().NumRows()
	}
	return rows, reader.Err()
}
