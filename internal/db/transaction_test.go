package db_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"

	"flightd/internal/db"
	. "flightd/internal/servertest"
)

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
