package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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
	interactive := c.Statements == nil && widthOf(os.Stdin) > 0
	var statements []string
	if !interactive {
		if statements, err = c.script(ctx); err != nil {
			return err
		}
	}
	if len(statements) != 1 && (c.Param != nil || c.toFile() || format != output.Text && format != output.JSON) {
		return failure{code: exitUsage, message: "--param, --output, Parquet and Arrow go with a single statement"}
	}
	return c.with(func(flightd *client.Client) error {
		s := &session{sqlCommand: c, flightd: flightd, out: out}
		defer s.abandon(ctx)
		if interactive {
			return s.shell(ctx)
		}
		return s.runAll(ctx, statements)
	})
}

func (c *sqlCommand) script(ctx context.Context) ([]string, error) {
	script := c.Statements
	if script == nil {
		var text []byte
		if err := interruptible(ctx, func() (err error) {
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

// session runs statements on one connection, where the server keeps what SET has set.
type session struct {
	*sqlCommand
	flightd *client.Client
	out     io.Writer
	// transaction is the open one, or empty.
	transaction string
}

func (s *session) runAll(ctx context.Context, statements []string) error {
	for i, statement := range statements {
		err := s.run(ctx, statement)
		if f, ok := errors.AsType[failure](err); ok && len(statements) > 1 {
			f.message = fmt.Sprintf("statement %d: %s", i+1, f.message)
			return f
		} else if err != nil {
			return err
		}
	}
	if s.transaction != "" {
		return errors.New("the script has no COMMIT, so its transaction was rolled back")
	}
	return nil
}

// transactional matches the statements that are actions of the protocol.
var transactional = regexp.MustCompile(`(?is)^(begin|start|commit|rollback)(\s+(transaction|work))?(\s|--[^\n]*|/\*.*\*/)*$`)

func (s *session) run(ctx context.Context, statement string) error {
	match := transactional.FindStringSubmatch(statement)
	if match == nil {
		return s.explain(s.show(ctx, s.flightd, client.Object{"sql": statement, "params": s.params(), "transaction": s.transaction}, s.out))
	}
	action := strings.ToLower(match[1])
	ends := action == "commit" || action == "rollback"
	switch {
	case ends && s.transaction == "":
		return failure{code: exitFailed, message: "no transaction is open"}
	case ends:
		body := client.Object{"transaction": s.transaction}
		s.transaction = ""
		return s.explain(s.flightd.Do(ctx, action, body, nil))
	case s.transaction != "":
		return failure{code: exitFailed, message: "a transaction is open already; COMMIT or ROLLBACK it first"}
	}
	var begun struct{ Transaction string }
	err := s.flightd.Do(ctx, "begin", client.Object{}, &begun)
	s.transaction = begun.Transaction
	return s.explain(err)
}

// abandon rolls back an open transaction, even after an interruption. Failing that, it expires.
func (s *session) abandon(ctx context.Context) {
	if s.transaction != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = s.run(ctx, "ROLLBACK")
	}
}
