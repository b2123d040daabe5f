package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"flightd/internal/client"
	"flightd/internal/fault"
	"flightd/internal/txn"
	"flightd/layout"
	"flightd/scan"
)

const (
	demoTable = "sales"
	// demoFiles uploads make as many files, each of which spans every date and customer.
	demoFiles = 20
	// demoScans is how often each scan is timed. The best time counts.
	demoScans = 5
)

var (
	demoKeys    = []string{"order_date", "customer_id"}
	demoFilters = []string{
		"order_date = '2025-03-14'",
		"customer_id = 4242",
		"order_date >= '2026-10-01' AND customer_id < 2000",
	}
)

type demoCommand struct {
	Rows int `default:"4000000" help:"How many orders to generate."`
}

func (c *demoCommand) Help() string {
	return "It runs a server of its own in a temporary folder, and leaves nothing behind."
}

func (c *demoCommand) Run(ctx context.Context, out io.Writer) (err error) {
	if c.Rows < demoFiles {
		return fmt.Errorf("--rows must be at least %d", demoFiles)
	}
	dir, err := os.MkdirTemp("", "flightd-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	told := make(chan error, 1)
	server := serveCommand{dataFlags: dataFlags{Data: dir}, Listen: "127.0.0.1:0"}
	err = server.serve(ctx, func(address net.Addr) {
		go func() {
			defer stop()
			told <- c.tell(ctx, address.String(), out)
		}()
	})
	if err != nil {
		return err
	}
	return <-told
}

// tell is the story, as any Flight client could play it.
func (c *demoCommand) tell(ctx context.Context, address string, out io.Writer) (err error) {
	defer fault.Recover(&err)
	flightd, err := client.Dial(address)
	if err != nil {
		return err
	}
	defer flightd.Close()

	start := time.Now()
	if err := loadSales(ctx, flightd, c.Rows); err != nil {
		return err
	}
	fmt.Fprintf(out, "Loaded %s orders over Arrow Flight in %.1f s.\n", humanize.Comma(int64(c.Rows)), time.Since(start).Seconds())
	before, err := surveyTable(ctx, flightd)
	if err != nil {
		return err
	}

	start = time.Now()
	var done txn.Optimized
	if err := flightd.Do(ctx, "optimize", client.Object{"table": demoTable}, &done); err != nil {
		return err
	}
	fmt.Fprintf(out, "OPTIMIZE clustered them by %s and %s in %.1f s: %d files (%s) became %d (%s).\n",
		demoKeys[0], demoKeys[1], time.Since(start).Seconds(),
		done.FilesRemoved, humanize.Bytes(uint64(done.BytesRemoved)), done.FilesAdded, humanize.Bytes(uint64(done.BytesAdded)))
	after, err := surveyTable(ctx, flightd)
	if err != nil {
		return err
	}
	return printSurveys(out, before, after)
}

// survey is how the table answers each of demoFilters, and its quality report.
type survey struct {
	scans   []timedScan
	quality layout.Report
}

type timedScan struct {
	scan.Explanation
	matches int64
	took    time.Duration
}

func surveyTable(ctx context.Context, flightd *client.Client) (s survey, err error) {
	s.scans = make([]timedScan, len(demoFilters))
	for i, where := range demoFilters {
		if s.scans[i], err = timeScan(ctx, flightd, client.Object{"table": demoTable, "where": where}); err != nil {
			return s, err
		}
	}
	err = flightd.Do(ctx, "clustering_quality", client.Object{"table": demoTable}, &s.quality)
	return s, err
}

func timeScan(ctx context.Context, flightd *client.Client, ticket client.Object) (s timedScan, err error) {
	for i := range demoScans {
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
