package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flightd/internal/cli"
	"flightd/internal/client"
	"flightd/internal/input"
	"flightd/internal/output"
)

type putCommand struct {
	Table string   `arg:"" help:"The table. An append, overwrite or upsert creates a missing one."`
	Paths []string `arg:"" optional:"" name:"path" help:"Parquet files, Arrow files or streams, or folders of them. - or none is standard input."`

	Mode          string   `short:"m" enum:"append,overwrite,overwrite_partitions,upsert,merge" default:"append" help:"append, overwrite (all rows, or those of --where), overwrite_partitions (those written), upsert or merge."`
	On            []string `placeholder:"COLUMN" help:"The key of an upsert or a merge."`
	Clauses       string   `placeholder:"SQL" help:"The WHEN clauses of a merge, in which s is the input and t the table."`
	LatestBy      string   `placeholder:"COLUMN" help:"Of the input's rows that share a key, take the one with the greatest value here."`
	NullKeysMatch bool     `help:"Let a null in a key match a null."`
	filterFlags
	AddColumns      bool   `help:"Add the columns that the table lacks."`
	ReplaceSchema   bool   `help:"With a whole overwrite, take the input's columns and types."`
	ExpectedVersion *int64 `placeholder:"N" help:"Conflict if the table changed after this version. 0 expects it to be missing."`
	Note            string `placeholder:"TEXT" help:"Text for the table's history."`
	RequestID       string `placeholder:"ID" help:"A repeat with the same id and number of rows writes nothing."`
	JSON            bool   `help:"Print the outcome as JSON."`
	serverFlags
}

func (c *putCommand) Help() string {
	return "A failure or an interruption commits nothing. Folders named key=value become columns.\n\n" + examples(
		"flightd put sales sales.parquet",
		"flightd put sales exports/ --mode overwrite",
		"flightd put sales changes.arrow --mode upsert --on order_id",
		`flightd put sales changes.arrow --mode merge --on order_id --clauses "WHEN MATCHED THEN DELETE"`,
		"flightd get sales --format arrow | flightd put backup",
	)
}

func (c *putCommand) Run(ctx context.Context, out io.Writer) error {
	if len(c.Paths) == 0 {
		c.Paths = []string{input.Stdin}
	}
	if slices.Contains(c.Paths, input.Stdin) && cli.Width(os.Stdin) > 0 {
		return cli.Failure{Code: cli.ExitUsage, Message: "name the files to load, or pipe one in", Advice: "See flightd put --help."}
	}
	var written client.Written
	err := c.with(func(flightd *client.Client) (err error) {
		written, err = c.load(ctx, flightd)
		return err
	})
	if foreign, ok := errors.AsType[*input.Foreign](err); ok {
		return c.suggestPython(foreign)
	}
	switch {
	case err != nil:
	case c.JSON:
		err = json.NewEncoder(out).Encode(written)
	case written.Replayed:
		_, err = fmt.Fprintf(out, "This request already wrote %s to %s, as version %d.\n", output.Count(written.Rows, "row"), c.Table, written.Version)
	case written.Merged != nil:
		_, err = fmt.Fprintf(out, "Merged %s into %s, as version %d: %s inserted, %s updated, %s deleted.\n", output.Count(written.Rows, "row"),
			c.Table, written.Version, humanize.Comma(written.Inserted), humanize.Comma(written.Updated), humanize.Comma(written.Deleted))
	default:
		_, err = fmt.Fprintf(out, "Wrote %s to %s, as version %d.\n", output.Count(written.Rows, "row"), c.Table, written.Version)
	}
	return err
}

func (c *putCommand) load(ctx context.Context, flightd *client.Client) (written client.Written, err error) {
	var rows *input.Rows
	if err := cli.Interruptible(ctx, func() (err error) {
		rows, err = input.Open(ctx, c.Paths, func() (*arrow.Schema, error) { return c.existing(ctx, flightd) })
		return err
	}); err != nil {
		return written, err
	}
	defer rows.Close()
	if c.Mode == "upsert" || c.Mode == "merge" {
		if err := rows.RequireSameColumns(); err != nil {
			return written, err
		}
	}
	id, attempts, mayHaveLanded := cmp.Or(c.RequestID, rand.Text()), 0, false
	var failure error
	err = flightd.Retry(ctx, client.Call{NeedsPrimary: true, Repeatable: rows.Repeatable}, func(server *client.Client) error {
		if attempts++; attempts > 1 && !rows.Repeatable() { // Part of the stream is used up, even if the server refused it.
			return cli.Explain(c.Server, failure)
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var upload *client.Upload
		if upload, failure = c.send(ctx, server, rows, id); failure == nil {
			written, failure = upload.Finish()
			mayHaveLanded = mayHaveLanded || !client.DidNothing(failure)
		}
		return failure
	})
	f, ok := errors.AsType[cli.Failure](cli.Explain(c.Server, err))
	switch {
	case ok && mayHaveLanded && (f.Code == cli.ExitUnreachable || f.Code == cli.ExitInterrupted):
		f.Advice = "The rows may have been committed. To have them once, repeat the command with --request-id " + id
	case ok && f.Code == cli.ExitUnreachable:
		f.Advice = cmp.Or(f.Advice, "Nothing was written.")
	default:
		return written, err
	}
	return written, f
}

// send starts an upload, and sends all the rows.
func (c *putCommand) send(ctx context.Context, server *client.Client, rows *input.Rows, id string) (*client.Upload, error) {
	upload, err := server.Put(ctx, c.request(c.Table, client.Object{
		"mode": c.Mode, "on": c.On, "add_columns": c.AddColumns, "replace_schema": c.ReplaceSchema,
		"clauses": c.Clauses, "latest_by": c.LatestBy, "null_keys_match": c.NullKeysMatch,
		"expected_version": c.ExpectedVersion, "note": c.Note, "request_id": id,
	}), rows.Schema)
	if err != nil {
		return nil, err
	}
	bar := cli.NewProgressBar("Writing " + c.Table)
	defer bar.Close()
	var sent int64
	return upload, cli.Interruptible(ctx, func() error {
		return rows.Each(func(record arrow.RecordBatch) error {
			sent += record.NumRows()
			bar.Show(sent, int64(rows.Done), int64(rows.Files()))
			return upload.Write(record)
		})
	})
}

// existing returns the columns that the rows must fit, or nil.
func (c *putCommand) existing(ctx context.Context, flightd *client.Client) (*arrow.Schema, error) {
	schema, err := flightd.Schema(ctx, c.Table)
	if c.ReplaceSchema || status.Code(err) == codes.NotFound {
		return nil, nil
	}
	return schema, err
}

// suggestPython returns the error for a format that put cannot read, with a line of Python that loads it.
func (c *putCommand) suggestPython(foreign *input.Foreign) error {
	module, arguments := foreign.Module, []string{fmt.Sprintf(foreign.Call, foreign.Path)}
	add := func(given bool, key string, value any) {
		if text, _ := json.Marshal(value); given { // The values are strings, numbers and JSON.
			arguments = append(arguments, key+"="+string(text))
		}
	}
	add(c.On != nil, "on", c.On)
	add(c.Clauses != "", "clauses", c.Clauses)
	add(c.LatestBy != "", "latest_by", c.LatestBy)
	add(c.Where != nil, "where", c.Where)
	add(c.ExpectedVersion != nil, "expected_version", c.ExpectedVersion)
	add(c.Note != "", "note", c.Note)
	add(c.RequestID != "", "request_id", c.RequestID)
	if params, _ := json.Marshal(c.params()); c.Param != nil {
		module, arguments = module+", json", append(arguments, fmt.Sprintf("params=json.loads(%q)", params))
	}
	if c.AddColumns {
		arguments = append(arguments, "add_columns=True")
	}
	if c.NullKeysMatch {
		arguments = append(arguments, "null_keys_match=True")
	}
	if c.ReplaceSchema {
		arguments = append(arguments, "replace_schema=True")
	}
	server := strconv.Quote(c.Server)
	if c.TLSCA != "" {
		server += ", tls_root_certs=" + strconv.Quote(c.TLSCA)
	}
	return cli.Failure{
		Code: cli.ExitFailed, Message: foreign.Path + ": " + foreign.Reason + ":",
		Advice: fmt.Sprintf("import flightd, %s; flightd.connect(%s).table(%q).%s(%s)", module, server, c.Table, c.Mode, strings.Join(arguments, ", ")),
	}
}
