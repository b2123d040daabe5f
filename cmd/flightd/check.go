package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"flightd/internal/cli"
	"flightd/internal/db"
)

type checkCommand struct {
	dataFlags
	JSON bool `help:"Print the report as JSON."`
}

func (c *checkCommand) Help() string {
	return "It names each damaged thing, and exits with 1 if there is any.\n\nExample:\n\n\tflightd check --data ./tables"
}

func (c *checkCommand) Run(ctx context.Context, out io.Writer) error {
	files, err := c.openStore(ctx)
	if err != nil {
		return err
	}
	checked, err := db.Check(ctx, db.Options{Dir: c.Data, Store: files, Manifest: c.manifestOptions()})
	if err != nil {
		return err
	}
	if c.JSON {
		err = json.NewEncoder(out).Encode(checked)
	} else {
		for _, problem := range checked.Problems {
			fmt.Fprintln(out, problem)
		}
		_, err = fmt.Fprintf(out, "checked %d tables and %d files (%s): %d problems\n",
			checked.Tables, checked.Files, cli.Bytes(checked.Bytes), len(checked.Problems))
	}
	if err == nil && len(checked.Problems) > 0 {
		err = fmt.Errorf("%s is damaged", c.Data)
	}
	return err
}
