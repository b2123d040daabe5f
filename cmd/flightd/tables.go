package main

import (
	"context"
	"encoding/json"
	"io"

	"github.com/dustin/go-humanize"

	"flightd/internal/cli"
	"flightd/internal/client"
	"flightd/internal/output"
)

type tablesCommand struct {
	JSON bool `help:"Print a JSON object for each table."`
	serverFlags
}

func (c *tablesCommand) Help() string { return examples("flightd tables", "flightd tables --json") }

func (c *tablesCommand) Run(ctx context.Context, out io.Writer) error {
	return c.with(func(flightd *client.Client) error {
		tables, err := flightd.Tables(ctx)
		list := output.NewTable(out, 0, output.Column{Name: "table"}, cli.Number("rows"), cli.Number("size"))
		for i := 0; i < len(tables) && err == nil; i++ {
			if t := tables[i]; c.JSON {
				err = json.NewEncoder(out).Encode(t)
			} else {
				err = list.Add(t.Table, humanize.Comma(t.Rows), cli.Bytes(t.Bytes))
			}
		}
		if err != nil || c.JSON {
			return err
		}
		return list.Flush()
	})
}
