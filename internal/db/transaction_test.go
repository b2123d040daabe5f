package db_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"

	"flightd/internal/db"
	. "flightd/internal/servertest"
)

func TestTransactionsAreSerializable(t *testing.T) {
	scenarios(t, tests{
		"write skew": func(t *testing.T, s *Server, name string) {
			a, b := s.Begin(), s.Begin()
			for _, id := range []string{a, b} {
				require.Len(t, s.Rows(name, "where", IDs(1, 2).SQL, "transaction", id), 2)
			}
			s.Must(name, Delete(IDs(1, 1)).In(a), Delete(IDs(2, 2)).In(b))
			require.NoError(t, s.Commit(a))
			requireConflict(t, s.Commit(b), 4, "delete")
			RequireCode(t, s.Commit(b), codes.NotFound, "not open")
		},
		"a phantom in another table": func(t *testing.T, s *Server, name string) {
			id := s.Begin()
			require.Empty(t, s.Rows(name, "where", IDs(7, 7).SQL, "transaction", id))
			s.Must("phantom's copy", Append(R(7, 1, 0)).In(id))
			s.Must(name, Append(R(7, 1, 0)))
			requireConflict(t, s.Commit(id), 4, "append")
			RequireCode(t, s.Try("phantom's copy", Action("describe")), codes.NotFound)
		},
		"a table that was missing": func(t *testing.T, s *Server, name string) {
			id := s.Begin()
			_, err := s.Scan(t.Context(), "latecomer", "transaction", id)
			RequireCode(t, err, codes.NotFound)
			s.Must(name, Truncate().In(id))
			s.Must("latecomer", Create())
			requireConflict(t, s.Commit(id), 1, "create")
		},
		"rows that no scan matched": func(t *testing.T, s *Server, name string) {
			id := s.Begin()
			s.Rows(name, "where", IDs(3, 3).SQL, "transaction", id)
			s.Rows(name, "version", 2, "transaction", id)
			s.Must(name, Append(R(7, 1, 0)).In(id), Append(R(2, 1, 0), R(4, 1, 0)), Delete(IDs(1, 1)), Optimize(), Update(IDs(5, 5), 1))
			require.NoError(t, s.Commit(id))
		},
		"one snapshot of all tables": func(t *testing.T, s *Server, name string) {
			fill(s, "second")
			id := s.Begin()
			s.Must(name, Truncate())
			s.Must("second", Action("drop_table"))
			require.Equal(t, Sorted(seed), s.Rows(name, "transaction", id))
			require.Equal(t, Sorted(seed), s.Rows("second", "transaction", id))
			require.Empty(t, s.Must("", Action("commit").In(id)).Versions)
		},
		"its own writes": func(t *testing.T, s *Server, name string) {
			id, rows := s.Begin(), seed
			for _, statement := range []Statement{
				Append(R(7, 1, 0)), Update(IDs(6, 7), 10), Optimize(), Delete(IDs(1, 2)), Upsert(R(7, 2, 1)), Optimize(), Update(All, 1),
			} {
				s.Must(name, statement.In(id))
				rows = After(rows, statement)
				require.Equal(t, rows, s.Rows(name, "transaction", id))
			}
			require.Equal(t, Sorted(seed), s.Rows(name))
			require.NoError(t, s.Commit(id))
			require.Equal(t, rows, s.Rows(name, "version", 4))
		},
		"a failed statement": func(t *testing.T, s *Server, name string) {
			id := s.Begin()
			s.Must(name, Delete(IDs(1, 1)).In(id))
			RequireCode(t, s.Try(name, Update(All, 1<<63-6).In(id)), codes.InvalidArgument, "overflow")
			require.NoError(t, s.Commit(id))
			require.Equal(t, After(seed, Delete(IDs(1, 1))), s.Rows(name))
		},
		"drop and create again": func(t *testing.T, s *Server, name string) {
			commit := transact(s, name, Action("drop_table"), Create(), Append(R(7, 1, 0)), Update(All, 1))
			s.Must(name, Append(R(8, 1, 0)))
			require.NoError(t, commit())
			require.Equal(t, []Row{R(7, 1, 1)}, s.Rows(name, "version", 1))
		},
	})
}

func TestTransactionSpansTablesAndConnections(t *testing.T) {
	s := filled(t)
	id, want := s.Begin(), map[string][]Row{"t": seed}
	var workers errgroup.Group
	for i := range int64(8) {
		name, row := []string{"t", "new"}[i%2], R(20+i, i, 0)
		want[name] = After(want[name], Append(row))
		worker := Connect(t, s.Address)
		workers.Go(func() error { return worker.Try(name, Append(row).In(id)) })
	}
	require.NoError(t, workers.Wait())
	straggler := alone(s, "t", Append(R(99, 1, 0)).In(id))
	require.Equal(t, Sorted(seed), s.Rows("t"))

	require.Equal(t, map[string]int64{"t": 4, "new": 1}, Connect(t, s.Address).Must("", Action("commit").In(id)).Versions)
	RequireCode(t, straggler(), codes.NotFound, "not open")
	for name, rows := range want {
		require.Equal(t, rows, s.Rows(name))
	}
	s.RequireClean("t", "new")
}

func TestConflictInOneTableCommitsNone(t *testing.T) {
	s := filled(t)
	fill(s, "u")
	id := s.Begin()
	s.Must("t", Truncate().In(id))
	s.Must("u", Update(IDs(1, 1), 1).In(id), Delete(IDs(1, 1)))
	requireConflict(t, s.Commit(id), 4, "delete")
	require.Equal(t, Sorted(seed), s.Rows("t"))
	s.RequireClean("t", "u")
}

func TestTransactionEndsWithoutATrace(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(s *Server, id string){
		"rollback": func(s *Server, id string) { s.Must("", Action("rollback").In(id)) },
		"restart":  func(s *Server, _ string) { s.Restart() },
	} {
		t.Run(name, func(t *testing.T) {
			s := filled(t)
			before, id := s.Stored(), s.Begin()
			s.Must("t", Update(All, 1).In(id), Optimize().In(id))
			s.Must("new", Append(seed...).In(id))
			end(s, id)
			s.RequireStored(before)
			RequireCode(t, s.Commit(id), codes.NotFound, "not open")
			require.Equal(t, Sorted(seed), s.Rows("t"))
		})
	}
}

func TestAbandonedTransactionExpires(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk, func(o *db.Options) { o.TransactionIdle = ShortTimeout })
	// The transaction in use is the older, so it would be the first to expire.
	inUse := s.Begin()
	upload := alone(s, "kept", Append(seed...).In(inUse))
	abandoned := s.Begin()
	s.Must("lost", Append(seed...).In(abandoned))
	s.RequireStored(nil)
	RequireCode(t, s.Commit(abandoned), codes.NotFound, "expired")
	require.NoError(t, upload())
	require.NoError(t, s.Commit(inUse))
	require.Equal(t, Sorted(seed), s.Rows("kept"))
}
