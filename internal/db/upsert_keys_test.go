package db_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	. "flightd/internal/servertest"
)

func TestAnIdleTransactionHoldsNoKeysAndStillChecksThem(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk)
	s.Must("t", Create(), Append(R(1, 0, 1)), Append(R(2, 0, 2)))
	passes, conflicts := s.Begin(), s.Begin()
	s.Must("t", Upsert(R(1, 0, 10)).In(passes), Upsert(R(2, 0, 20)).In(passes))
	s.Must("t", Upsert(R(4, 0, 40)).In(conflicts), Upsert(R(3, 0, 30)).In(conflicts))
	s.RequireIdle()

	s.Must("t", Append(R(3, 0, 3)), Optimize())
	require.NoError(t, s.Commit(passes))
	RequireCode(t, s.Commit(conflicts), codes.Aborted, "added rows")
	require.Equal(t, []Row{R(1, 0, 10), R(2, 0, 20), R(3, 0, 3)}, s.Rows("t"))
	s.RequireIdle()
}
