// Package shell runs SQL for "flightd sql": a script, or the statements that a user types.
package shell

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"flightd/internal/cli"
	"flightd/internal/client"
)

// Session runs statements in order, and keeps the transaction that BEGIN opened. Close ends it.
type Session struct {
	Client *client.Client
	// Server is the client's URL, for messages.
	Server string
	// Show runs a statement, in a transaction unless that is empty, and prints its rows.
	Show func(ctx context.Context, statement, transaction string) error

	transaction string
}

// Script runs statements up to the first that fails.
func (s *Session) Script(ctx context.Context, statements []string) error {
	for i, statement := range statements {
		if err := cli.Explain(s.Server, s.run(ctx, statement)); err != nil && len(statements) > 1 {
			return fmt.Errorf("statement %d: %w", i+1, err)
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

func (s *Session) run(ctx context.Context, statement string) error {
	match := transactional.FindStringSubmatch(statement)
	if match == nil {
		return s.Show(ctx, statement, s.transaction)
	}
	action := strings.ToLower(match[1])
	ends := action == "commit" || action == "rollback"
	switch {
	case ends && s.transaction == "":
		return errors.New("no transaction is open")
	case ends:
		body := client.Object{"transaction": s.transaction}
		if s.transaction = ""; action == "commit" {
			s.Client.Identify(body)
		}
		return s.Client.Do(ctx, action, body, nil)
	case s.transaction != "":
		return errors.New("a transaction is open already; COMMIT or ROLLBACK it first")
	}
	var begun struct{ Transaction string }
	err := s.Client.Do(ctx, "begin", client.Object{}, &begun)
	s.transaction = begun.Transaction
	return err
}

// Close rolls back an open transaction, even after an interruption. If that fails, the transaction expires.
func (s *Session) Close(ctx context.Context) {
	if s.transaction != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = s.run(ctx, "ROLLBACK")
	}
}
