package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"runtime/debug"
	"time"

	"flightd/internal/cli"
	"flightd/internal/client"
	"flightd/internal/output"
)

// serverFlags says which server a command calls.
type serverFlags struct {
	Server string        `group:"Connection:" env:"FLIGHTD_URL" default:"grpc://127.0.0.1:8815" placeholder:"URL" help:"grpc://HOST:PORT, grpc+tls://HOST:PORT or grpc+unix:///PATH, or those of a store's servers with commas between them (default: ${default})."`
	Token  string        `group:"Connection:" env:"FLIGHTD_TOKEN" help:"Sent as a bearer header. Other users can see a flag, so prefer the variable."`
	TLSCA  string        `group:"Connection:" env:"FLIGHTD_TLS_CA" name:"tls-ca" placeholder:"FILE" help:"PEM certificates to trust, in place of the system's."`
	Wait   time.Duration `group:"Connection:" env:"FLIGHTD_WAIT" default:"30s" placeholder:"DURATION" help:"With several servers, how long to wait for a primary (default: ${default})."`
}

// with calls use with a client of the server, and rewords the error for the user.
func (f serverFlags) with(use func(*client.Client) error) error {
	flightd, err := client.Target{URL: f.Server, Token: f.Token, CAFile: f.TLSCA, Wait: f.Wait}.Dial()
	if err != nil {
		return cli.Usage(err.Error())
	}
	defer flightd.Close()
	debug.SetGCPercent(400) // A client keeps little, so the collector would run after every batch.
	return cli.Explain(f.Server, use(flightd))
}

// do runs one action.
func (f serverFlags) do(ctx context.Context, action string, body client.Object, outcome any) error {
	return f.with(func(flightd *client.Client) error { return flightd.Do(ctx, action, body, outcome) })
}

type paramFlags struct {
	Param []string `short:"p" sep:"none" placeholder:"VALUE" help:"Value of the next ?, as JSON or else as plain text. Repeat it for each."`
}

func (f paramFlags) params() (values []any) {
	for _, text := range f.Param {
		if json.Valid([]byte(text)) {
			values = append(values, json.RawMessage(text))
		} else {
			values = append(values, text)
		}
	}
	return values
}

type filterFlags struct {
	Where *string `short:"w" placeholder:"FILTER" help:"SQL condition on the rows."`
	paramFlags
}

// Validate refuses a filter that is an unset shell variable, which would mean every row.
func (f filterFlags) Validate() error {
	if f.Where != nil && *f.Where == "" {
		return errors.New("--where is empty")
	}
	return nil
}

// request returns a request about a table's matching rows.
func (f filterFlags) request(table string, more client.Object) client.Object {
	more["table"], more["where"], more["params"] = table, f.Where, f.params()
	return more
}

// outputFlags says where rows go, and in what form.
type outputFlags struct {
	Output  string `short:"o" placeholder:"FILE" help:"Write a file, whole or not at all. Its name gives the format: .parquet, .arrow, .arrows, .jsonl or .txt."`
	Format  string `short:"f" enum:"auto,table,json,parquet,arrow,arrow-file" default:"auto" help:"table, json (an object a line), parquet, arrow (a stream) or arrow-file."`
	JSON    bool   `help:"Short for --format json."`
	MaxRows *uint  `placeholder:"N" help:"Most rows in a table of text; 0 is all (default: 100 on a terminal)."`
}

func (f outputFlags) toFile() bool { return f.Output != "" && f.Output != "-" }

func (f outputFlags) format(out io.Writer) (format output.Format, err error) {
	switch format = output.Format(f.Format); {
	case format == "auto" && f.JSON:
		format = output.JSON
	case format == "auto" && f.toFile():
		format, err = output.FormatOf(f.Output)
	case format == "auto":
		format = output.Text
	case format != output.JSON && f.JSON:
		err = errors.New("--json and --format differ; give one")
	case format != output.JSON && format != output.Text && !f.toFile() && cli.Width(out) > 0:
		err = errors.New("a terminal cannot show " + f.Format + "; give --output, or a pipe")
	}
	if err != nil {
		return "", cli.Usage(err.Error())
	}
	return format, nil
}

// show writes the rows of a ticket.
func (f outputFlags) show(ctx context.Context, flightd *client.Client, ticket client.Object, out io.Writer) error {
	format, err := f.format(out)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	write := func(out io.Writer) error {
		if format == output.ArrowStream {
			return output.WriteArrowStream(out, flightd.Relay(ctx, ticket))
		}
		screen := output.Screen{Width: cli.Width(out)}
		if f.MaxRows != nil {
			screen.Rows = int(*f.MaxRows)
		} else if screen.Width > 0 {
			screen.Rows = 100
		}
		rows, err := flightd.Get(ctx, ticket)
		if err != nil {
			return err
		}
		defer rows.Release()
		return output.Write(out, rows, format, screen)
	}
	if f.toFile() {
		return output.ToFile(f.Output, write)
	}
	return write(out)
}
