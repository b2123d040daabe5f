package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"flightd/internal/client"
)

// statementFlags are those of a command that stands for one SQL statement about a table.
type statementFlags struct {
	Table string `arg:"" help:"The table."`
	JSON  bool   `help:"Print a JSON object for each row."`
	serverFlags
}

func (f statementFlags) run(ctx context.Context, out io.Writer, verb, clauses string) error {
	statement := verb + ` "` + strings.ReplaceAll(f.Table, `"`, `""`) + `"` + clauses
	return f.with(func(flightd *client.Client) error {
		return outputFlags{Format: "auto", JSON: f.JSON, MaxRows: new(uint)}.show(ctx, flightd, client.Object{"sql": statement}, out)
	})
}

type describeCommand struct {
	Detail bool `help:"Show the size, keys and properties in place of the columns."`
	statementFlags
}

func (c *describeCommand) Help() string {
	return examples("flightd describe sales", "flightd describe sales --detail --json")
}

func (c *describeCommand) Run(ctx context.Context, out io.Writer) error {
	if c.Detail {
		return c.run(ctx, out, "DESCRIBE DETAIL", "")
	}
	return c.run(ctx, out, "DESCRIBE", "")
}

type historyCommand struct {
	Limit *uint `short:"n" placeholder:"N" help:"The most commits to list."`
	statementFlags
}

func (c *historyCommand) Help() string { return examples("flightd history sales --limit 5") }

func (c *historyCommand) Run(ctx context.Context, out io.Writer) error {
	if c.Limit != nil {
		return c.run(ctx, out, "DESCRIBE HISTORY", fmt.Sprint(" LIMIT ", *c.Limit))
	}
	return c.run(ctx, out, "DESCRIBE HISTORY", "")
}

type vacuumCommand struct {
	Retain *time.Duration `placeholder:"DURATION" help:"Keep the versions of this long, such as 24h (default: the table's retain_seconds)."`
	DryRun bool           `help:"Say what would be deleted, and change nothing."`
	statementFlags
}

func (c *vacuumCommand) Help() string { return examples("flightd vacuum sales --retain 24h --dry-run") }

func (c *vacuumCommand) Run(ctx context.Context, out io.Writer) error {
	var clauses string
	if c.Retain != nil {
		clauses = fmt.Sprintf(" RETAIN %.0f SECONDS", c.Retain.Seconds())
	}
	if c.DryRun {
		clauses += " DRY RUN"
	}
	return c.run(ctx, out, "VACUUM", clauses)
}
