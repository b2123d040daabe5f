package db_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	. "flightd/internal/servertest"
)

// setP upserts p alone, by id.
func setP(rows ...Row) Statement {
	return Upload(Batch(SchemaOf("id", "p"), rows...)).With("mode", "upsert", "on", "id")
}

func TestUpsertKeepsWhatAConcurrentWriteStored(t *testing.T) {
	requireRow := func(s *Server, name string, want Row) {
		require.Equal(s.T, []Row{want}, s.Rows(name, "where", IDs(want.ID, want.ID).SQL))
	}
	scenarios(t, tests{
		"update": func(t *testing.T, s *Server, name string) {
			commit := alone(s, name, setP(R(1, 2, 0)))
			s.Must(name, Update(IDs(1, 1), 100))
			require.NoError(t, commit())
			requireRow(s, name, R(1, 2, 109))
		},
		"append of a new key": func(t *testing.T, s *Server, name string) {
			commit := alone(s, name, setP(R(7, 2, 0)))
			s.Must(name, Append(R(7, 1, 5)))
			require.NoError(t, commit())
			requireRow(s, name, R(7, 2, 5))
		},
		"delete": func(t *testing.T, s *Server, name string) {
			commit := alone(s, name, setP(R(1, 2, 0)))
			s.Must(name, Delete(IDs(1, 1)))
			require.NoError(t, commit())
			requireRow(s, name, R(1, 2, 0))
		},
		"new column": func(t *testing.T, s *Server, name string) {
			commit := alone(s, name, Upsert(R(1, 1, 0)))
			s.Must(name, alter("add_columns", object{"x": "int64"}), Set(All, "x", "8", nil))
			require.NoError(t, commit())
			requireRow(s, name, Row{ID: 1, P: 1, X: 8})
		},
		"optimize, in a transaction": func(t *testing.T, s *Server, name string) {
			commit := inTransaction(s, name, setP(R(1, 2, 0)))
			s.Must(name, Optimize())
			require.NoError(t, commit())
			requireRow(s, name, R(1, 2, 9))
			s.RequireClean(name)
		},
		"update, in a transaction": func(t *testing.T, s *Server, name string) {
			commit := inTransaction(s, name, setP(R(1, 2, 0)))
			s.Must(name, Update(IDs(1, 1), 100))
			requireConflict(t, commit(), 4, "update")
		},
	})
}

func TestOverwritePartitionsNeedsPartitions(t *testing.T) {
	s := filled(t)
	monday, tuesday := R(1, 1, 0), R(2, 2, 0)
	s.Must("days", Append(monday))
	for _, name := range []string{"days", "missing"} {
		RequireCode(t, s.Try(name, OverwritePartitions(tuesday)), codes.InvalidArgument, "partition_by", `overwrite with a "where"`)
	}
	s.Must("days", OverwriteWhere(InPartition(2), tuesday))
	require.Equal(t, []Row{monday, tuesday}, s.Rows("days"))

	commit := inTransaction(s, "t", OverwritePartitions(tuesday))
	s.Must("t", Upload(Batch(SchemaOf("id"), monday)).With("mode", "overwrite", "replace_schema", true))
	RequireCode(t, commit(), codes.InvalidArgument, "partition_by")
	require.Equal(t, []Row{{ID: 1}}, s.Rows("t"))
}
