package servertest

import (
	"context"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flightd/internal/client"
	"flightd/internal/inspect"
	"flightd/internal/maintain"
	"flightd/internal/txn"
)

// Session is a client in a test. Methods that return no error fail the test instead.
type Session struct {
	T      testing.TB
	Client *client.Client
}

// Connect returns a session on a connection of its own, which ends with the test.
func Connect(t testing.TB, address string) Session {
	c, err := client.Dial(address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return Session{t, c}
}

// Outcome is the answer to a write or a commit.
type Outcome struct {
	client.Written
	txn.Optimized
	Versions map[string]int64 `json:"versions"`
}

// Run sends a statement on a table, which is empty for commit and rollback.
func (s Session) Run(ctx context.Context, name string, statement Statement) (outcome Outcome, err error) {
	if name != "" {
		statement = statement.With("table", name)
	}
	if statement.Action != "" {
		err = s.Client.Do(ctx, statement.Action, statement.Body, &outcome)
		return outcome, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	upload, err := s.Client.Put(ctx, statement.Body, statement.Batch.Schema())
	if err == nil {
		err = upload.Write(statement.Batch)
	}
	if err == nil {
		outcome.Written, err = upload.Finish()
	}
	return outcome, err
}

// Try is Run for the error alone.
func (s Session) Try(name string, statement Statement) error {
	_, err := s.Run(s.T.Context(), name, statement)
	return err
}

// Must runs statements, and returns the last outcome.
func (s Session) Must(name string, statements ...Statement) (outcome Outcome) {
	s.T.Helper()
	for _, statement := range statements {
		var err error
		outcome, err = s.Run(s.T.Context(), name, statement)
		require.NoError(s.T, err, "%v", statement)
	}
	return outcome
}

// Ask runs an action on a table, and decodes its outcome.
func Ask[T any](s Session, name string, action Statement) (outcome T) {
	s.T.Helper()
	require.NoError(s.T, s.Client.Do(s.T.Context(), action.Action, action.With("table", name).Body, &outcome))
	return outcome
}

// TryBegin starts a transaction.
func (s Session) TryBegin(ctx context.Context) (string, error) {
	var begun struct{ Transaction string }
	err := s.Client.Do(ctx, "begin", client.Object{}, &begun)
	return begun.Transaction, err
}

// Begin starts a transaction.
func (s Session) Begin() string {
	s.T.Helper()
	id, err := s.TryBegin(s.T.Context())
	require.NoError(s.T, err)
	return id
}

// Commit ends a transaction.
func (s Session) Commit(transaction string) error { return s.Try("", Action("commit").In(transaction)) }

// Each passes on the batches of a scan. The keys and values of the ticket alternate. The name is empty for one with sql.
func (s Session) Each(ctx context.Context, name string, each func(arrow.RecordBatch), ticket ...any) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if name != "" {
		ticket = slices.Concat(ticket, []any{"table", name})
	}
	reader, err := s.Client.Get(ctx, Statement{}.With(ticket...).Body)
	if err != nil {
		return err
	}
	defer reader.Release()
	for reader.Next() {
		each(reader.RecordBatch())
	}
	return reader.Err()
}

// Scan returns the sorted rows of a table of integers.
func (s Session) Scan(ctx context.Context, name string, ticket ...any) (rows []Row, err error) {
	err = s.Each(ctx, name, func(record arrow.RecordBatch) { rows = append(rows, rowsOf(record)...) }, ticket...)
	return Sorted(rows), err
}

// Rows is Scan that must succeed.
func (s Session) Rows(name string, ticket ...any) []Row {
	s.T.Helper()
	rows, err := s.Scan(s.T.Context(), name, ticket...)
	require.NoError(s.T, err)
	return rows
}

// Describe sums up a table.
func (s Session) Describe(name string) inspect.Description {
	s.T.Helper()
	return Ask[inspect.Description](s, name, Action("describe"))
}

// Files returns the names of a table's data files. Keys and values of the request alternate.
func (s Session) Files(name string, request ...any) (names []string) {
	s.T.Helper()
	for _, file := range Ask[inspect.FileList](s, name, Action("files", request...)).Files {
		names = append(names, path.Base(file.Path))
	}
	return names
}

// Vacuum forgets all of a table's past that it may.
func (s Session) Vacuum(name string) maintain.Vacuumed {
	s.T.Helper()
	return Ask[maintain.Vacuumed](s, name, Action("vacuum", "retain_seconds", 0))
}

// VacuumAll vacuums until nothing is held back. The background pins a version while it ranks filters or loads a Delta log.
func (s Session) VacuumAll(name string) {
	s.T.Helper()
	require.Eventually(s.T, func() bool { return !s.Vacuum(name).HeldBack }, Patience, time.Millisecond)
}

// RequireCode checks an error's gRPC code, and that its message has some parts.
func RequireCode(t testing.TB, err error, code codes.Code, parts ...string) {
	t.Helper()
	require.Equal(t, code, status.Code(err), "%v", err)
	for _, part := range parts {
		require.ErrorContains(t, err, part)
	}
}
