package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"flightd/internal/cli"
	"flightd/internal/client"
	"flightd/internal/maintain"
	"flightd/internal/output"
	"flightd/internal/txn"
)

type optimizeCommand struct {
	Table string `arg:"" help:"The table."`
	Full  bool   `help:"Rewrite all but sealed cubes with the present keys, as is needed after a change of keys."`
	Purge bool   `help:"Rewrite every file that has a deleted row, a dropped column or an older type."`
	filterFlags
	MaxBytes *size             `placeholder:"SIZE" help:"The most to rewrite, such as 10GiB."`
	Set      map[string]string `placeholder:"PROPERTY=VALUE" help:"A table property for this run alone."`
	DryRun   bool              `help:"Say what would be rewritten, and change nothing."`
	JSON     bool              `help:"Print the outcome as JSON."`
	serverFlags
}

func (c *optimizeCommand) Help() string {
	return "With --where it takes only files that may match. What it finished stays if it is interrupted.\n\n" + examples(
		"flightd optimize sales --dry-run",
		"flightd optimize sales",
		"flightd optimize sales --full --set target_file_bytes=64MiB",
	)
}

func (c *optimizeCommand) Run(ctx context.Context, out io.Writer) error {
	body := c.request(c.Table, client.Object{"full": c.Full, "purge": c.Purge, "max_bytes": c.MaxBytes, "properties": c.Set, "dry_run": c.DryRun})
	var last json.RawMessage
	var result struct {
		Progress *maintain.Progress `json:"progress"`
		Version  int64              `json:"version"`
		txn.Optimized
	}
	err := c.with(func(flightd *client.Client) error {
		bar := cli.NewProgressBar("Optimizing " + c.Table)
		defer bar.Close()
		return flightd.Stream(ctx, "optimize", flightd.Identify(body), func(text json.RawMessage) error {
			last = text
			err := json.Unmarshal(text, &result)
			if p := result.Progress; p != nil {
				bar.Show(p.RowsDone, p.RowsDone, p.RowsTotal)
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	if c.JSON {
		return json.NewEncoder(out).Encode(last)
	}
	removed := fmt.Sprintf("%s in %s (%s)", output.Count(result.RowsRewritten, "row"), output.Count(result.FilesRemoved, "file"), cli.Bytes(result.BytesRemoved))
	text := fmt.Sprintf("Rewrote %s into %s (%s), as version %d.\n", removed, output.Count(result.FilesAdded, "file"), cli.Bytes(result.BytesAdded), result.Version)
	if result.FilesRemoved == 0 {
		text = "Nothing to rewrite.\n"
	} else if c.DryRun {
		text = "Would rewrite " + removed + ".\n"
	}
	for _, reason := range result.Reasons {
		text += "  " + output.Inert(reason) + "\n"
	}
	_, err = io.WriteString(out, text)
	return err
}
