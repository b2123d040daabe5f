package main

import (
	"context"
	"io"

	"flightd/internal/client"
)

type getCommand struct {
	Table   string   `arg:"" help:"The table."`
	Columns []string `short:"c" placeholder:"COLUMN" help:"The columns to return (default: all)."`
	filterFlags
	Limit   *uint  `short:"n" placeholder:"N" help:"The most rows to return."`
	Version *int64 `placeholder:"N" help:"Read an earlier version."`
	AsOf    string `placeholder:"TIME" help:"Read the version of a time, such as 2025-01-31T12:00:00Z."`
	outputFlags
	serverFlags
}

func (c *getCommand) Help() string {
	return "Rows come in no promised order.\n\n" + examples(
		"flightd get sales --columns order_id,amount --limit 5",
		`flightd get sales --where "region = ?" --param europe --json`,
		"flightd get sales --version 1 --output first.parquet",
	)
}

func (c *getCommand) Run(ctx context.Context, out io.Writer) error {
	if c.MaxRows == nil && c.Limit != nil {
		c.MaxRows = new(uint)
	}
	ticket := c.request(c.Table, client.Object{"limit": c.Limit, "version": c.Version, "as_of": c.AsOf})
	if len(c.Columns) > 0 {
		ticket["columns"] = c.Columns
	}
	return c.with(func(flightd *client.Client) error { return c.show(ctx, flightd, ticket, out) })
}
