package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"flightd/internal/cli"
	"flightd/internal/expr/syntax"
)

const help = `End a statement with ;   Ctrl-C cancels one, and Ctrl-D or "exit" leaves.
Try SHOW TABLES;  DESCRIBE name;  SELECT * FROM name LIMIT 10;
`

// Interact reads and runs statements until the input ends. Ctrl-C stops a statement and not the shell.
// The history file may be "" for none.
func (s *Session) Interact(ctx context.Context, historyFile string) error {
	if err := s.Client.Do(ctx, "sql", map[string]string{"statement": "SHOW TABLES"}, nil); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	editor := newEditor(historyFile)
	fmt.Fprintf(os.Stderr, "Connected to %s.\n%s", s.Server, help)
	for pending := ""; ; {
		line, err := editor.read(ctx, s.prompt(pending))
		switch word := strings.ToLower(strings.Trim(line, "; \t")); {
		case errors.Is(err, io.EOF) || pending == "" && slices.Contains([]string{"exit", "quit", `\q`}, word):
			if s.transaction != "" {
				fmt.Fprintln(os.Stderr, "The open transaction is rolled back.")
			}
			return nil
		case errors.Is(err, errLineDropped):
			pending = ""
		case err != nil:
			return err
		case pending == "" && word == "help":
			fmt.Fprint(os.Stderr, help)
		default:
			var statements []string
			if statements, pending = syntax.Split(pending + line + "\n"); !s.runTyped(ctx, statements) {
				pending = ""
			}
		}
	}
}

func (s *Session) prompt(pending string) string {
	switch {
	case pending != "":
		return "    ...> "
	case s.transaction != "":
		return "flightd*> "
	}
	return "flightd> "
}

// runTyped reports whether all of a line's statements ran.
func (s *Session) runTyped(ctx context.Context, statements []string) bool {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	for _, statement := range statements {
		if err := s.run(ctx, statement); err != nil {
			cli.Report(os.Stderr, cli.Explain(s.Server, err))
			return false
		}
	}
	return true
}
