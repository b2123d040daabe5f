package main

import (
	"context"
	"errors"
	"io"
	"os"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"flightd/internal/cli"
	"flightd/internal/cli/shell"
	"flightd/internal/client"
	"flightd/internal/expr/syntax"
	"flightd/internal/output"
)

type sqlCommand struct {
	Statements *string `arg:"" optional:"" help:"Statements, with ; between them (default: standard input, or a shell on a terminal)."`
	paramFlags
	outputFlags
	History string `default:"~/.flightd_history" placeholder:"FILE" help:"Where the shell keeps its history; empty for nowhere (default: ${default})."`
	serverFlags
}

func (c *sqlCommand) Help() string {
	return "A script stops at its first error. BEGIN, COMMIT and ROLLBACK make a transaction.\n\n" + examples(
		`flightd sql "ALTER TABLE sales CLUSTER BY (order_date, region)"`,
		`flightd sql "SELECT COUNT(*) FROM sales WHERE amount > ?" --param 100 --json`,
		`echo "BEGIN; DELETE FROM sales WHERE amount < 0; COMMIT" | flightd sql`,
	)
}

func (c *sqlCommand) Run(ctx context.Context, out io.Writer) error {
	format, err := c.format(out)
	if err != nil {
		return err
	}
	interactive := c.Statements == nil && cli.Width(os.Stdin) > 0
	var statements []string
	if !interactive {
		if statements, err = c.script(ctx); err != nil {
			return err
		}
	}
	if len(statements) != 1 && (c.Param != nil || c.toFile() || format != output.Text && format != output.JSON) {
		return cli.Usage("--param, --output, Parquet and Arrow go with a single statement")
	}
	return c.with(func(flightd *client.Client) error {
		s := shell.Session{Client: flightd, Server: c.Server, Show: func(ctx context.Context, statement, transaction string) error {
			ticket := client.Object{"sql": statement, "params": c.params(), "transaction": transaction}
			if transaction == "" { // A transaction ends with its server, and holds only so many ids.
				flightd.Identify(ticket)
			}
			return c.show(ctx, flightd, ticket, out)
		}}
		defer s.Close(ctx)
		if !interactive {
			return s.Script(ctx, statements)
		}
		if c.History != "" {
			c.History = kong.ExpandPath(c.History)
		}
		return s.Interact(ctx, c.History)
	})
}

func (c *sqlCommand) script(ctx context.Context) ([]string, error) {
	script := c.Statements
	if script == nil {
		var text []byte
		if err := cli.Interruptible(ctx, func() (err error) {
			text, err = io.ReadAll(transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop)))
			return err
		}); err != nil {
			return nil, err
		}
		script = new(string(text))
	}
	if !utf8.ValidString(*script) { // JSON would send U+FFFD in place of each bad byte.
		return nil, errors.New("the statements are not in UTF-8; save them in that encoding")
	}
	statements, rest := syntax.Split(*script)
	if rest != "" {
		statements = append(statements, rest)
	}
	return statements, nil
}
