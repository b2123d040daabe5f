package main

import (
	"context"
	"encoding/json"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flightd/internal/cli"
	"flightd/internal/client"
	"flightd/internal/output"
)

type changesCommand struct {
	Table   string   `arg:"" help:"The table."`
	After   *int64   `placeholder:"N" help:"Start after this version; 0 is the table's creation (default: start with its rows, as inserts)."`
	Until   *int64   `placeholder:"N" help:"End with this version (default: the latest)."`
	Follow  bool     `help:"Wait for later commits, and write JSON lines."`
	Columns []string `short:"c" placeholder:"COLUMN" help:"The columns to return (default: all)."`
	filterFlags
	outputFlags
	serverFlags
}

func (c *changesCommand) Help() string {
	return "Commits come in order, and within one, removals come first.\n\n" + examples(
		"flightd changes sales --after 1",
		`flightd changes sales --after 0 --where "_change_type = 'delete'" --output deleted.parquet`,
		"flightd changes sales --until 1 --follow",
	)
}

func (c *changesCommand) Run(ctx context.Context, out io.Writer) error {
	ticket := c.request(c.Table, client.Object{"changes_after": c.After, "initial_scan": c.After == nil, "version": c.Until, "follow": c.Follow})
	if len(c.Columns) > 0 {
		ticket["columns"] = c.Columns
	}
	if !c.Follow {
		return c.with(func(flightd *client.Client) error { return c.show(ctx, flightd, ticket, out) })
	} else if c.toFile() || c.Format != "auto" && c.Format != string(output.JSON) {
		return cli.Usage("--follow writes JSON lines to standard output, so it takes neither --output nor another --format")
	}
	return c.with(func(flightd *client.Client) error {
		for {
			rows, err := flightd.Get(ctx, ticket)
			if err != nil {
				return err
			}
			through, err := follow(rows, out)
			if code := status.Code(err); through == 0 || code != codes.Aborted && (code != codes.Unavailable || !flightd.FailsOver()) {
				return err
			}
			// The columns have changed or the server is gone, so a new stream must go on.
			ticket["changes_after"], ticket["initial_scan"] = through, false
		}
	})
}

// follow writes each batch of one stream as it comes, and returns the version that the last one ended, or 0.
func follow(rows *flight.Reader, out io.Writer) (through int64, err error) {
	defer rows.Release()
	for rows.Next() {
		batch, err := array.NewRecordReader(rows.Schema(), []arrow.RecordBatch{rows.RecordBatch()})
		if err == nil {
			err = output.Write(out, batch, output.JSON, output.Screen{})
		}
		if err != nil {
			return 0, err
		}
		var metadata struct{ Through int64 }
		_ = json.Unmarshal(rows.LatestAppMetadata(), &metadata) // A batch may have none.
		through = metadata.Through
	}
	return through, rows.Err()
}
