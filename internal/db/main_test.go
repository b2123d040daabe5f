package db_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"

	. "flightd/internal/servertest"
	"flightd/internal/store"
	"flightd/internal/store/remote/s3test"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// backends holds the stores that the model and the fault tests run on.
var backends = map[string]Backend{"disk": Disk, "s3": flakyS3}

// flakyS3 skips the test unless there is an S3 server.
func flakyS3(t testing.TB, _ string) store.Store { return s3test.Flaky().Open(t, s3test.URL(t)) }

func onEachBackend(t *testing.T, test func(*testing.T, Backend)) {
	t.Parallel()
	for name, backend := range backends {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, backend)
		})
	}
}

// seed is what fill appends: two files to each of two partitions, with ids that interleave.
var seed = []Row{
	R(1, 1, 9), R(3, 1, 7), R(5, 1, 5), R(11, 2, 9), R(13, 2, 7), R(15, 2, 5),
	R(2, 1, 8), R(4, 1, 6), R(6, 1, 4), R(12, 2, 8), R(14, 2, 6), R(16, 2, 4),
}

// fill creates a table that holds seed at version 3. OPTIMIZE reverses the order of its rows.
func fill(s *Server, name string, properties ...any) {
	s.T.Helper()
	s.Must(name, filling(properties...)...)
}

func filling(properties ...any) []Statement {
	return []Statement{Create(properties...).With("partition_by", "p", "cluster_by", "v"), Append(seed[:6]...), Append(seed[6:]...)}
}

// filled starts a parallel test with a server whose table t holds seed.
func filled(t *testing.T) *Server {
	t.Parallel()
	s := Start(t, Disk)
	fill(s, "t")
	return s
}

// scenarios runs parallel tests, each with a table that holds seed. They share no server, since a
// transaction pins every table, and would hold back a sibling's vacuum.
func scenarios(t *testing.T, tests map[string]func(t *testing.T, s *Server, name string)) {
	t.Parallel()
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := Start(t, Disk)
			fill(s, name)
			test(t, s, name)
		})
	}
}

// An opener starts a statement, and returns what commits it.
type opener func(s *Server, name string, statement Statement) (commit func() error)

func inTransaction(s *Server, name string, statement Statement) func() error {
	s.T.Helper()
	return transact(s, name, statement)
}

func transact(s *Server, name string, statements ...Statement) (commit func() error) {
	s.T.Helper()
	id := s.Begin()
	for _, statement := range statements {
		s.Must(name, statement.In(id))
	}
	return func() error { return s.Commit(id) }
}

func alone(s *Server, name string, statement Statement) func() error {
	s.T.Helper()
	resume, paused := s.Store.Pause(s.T.Context(), func(ctx context.Context) error {
		_, err := s.Run(ctx, name, statement)
		return err
	})
	if !paused {
		require.Fail(s.T, "the statement needed no file", "%v: %v", statement, resume())
	}
	return resume
}

var openers = map[string]opener{"in a transaction": inTransaction, "alone": alone}

func requireConflict(t testing.TB, err error, version int64, operation string) {
	t.Helper()
	RequireCode(t, err, codes.Aborted, fmt.Sprintf("desc = conflict: version %d (%s)", version, operation))
}

func alter(change string, value any) Statement { return Action("alter_table", change, value) }

func restore(version int64) Statement { return Action("restore", "version", version) }

type object = map[string]any
