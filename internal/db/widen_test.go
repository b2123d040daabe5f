package db_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	. "flightd/internal/servertest"
)

const oddAndLarge = 1<<53 + 1 // No float64 holds it.

var widenV = alter("widen_columns", object{"v": "float64"})

// integers starts a test with a table t whose one row has an int64 v of 1, at version 2.
func integers(t *testing.T) *Server {
	t.Parallel()
	s := Start(t, Disk)
	s.Must("t", Create().With("cluster_by", "v"), Append(R(1, 1, 1)))
	return s
}

func requireValues(s *Server, want ...string) {
	s.T.Helper()
	require.Len(s.T, texts(s, "t", "columns", "v"), len(want))
	for _, value := range want {
		require.Len(s.T, texts(s, "t", "where", "v = "+value), 1, value)
	}
}

func TestConversionCountsDeletedRowsUntilAPurge(t *testing.T) {
	s := integers(t)
	s.Must("t", Append(R(2, 1, oddAndLarge), R(3, 1, 1<<60)), Delete(IDs(2, 2)))
	RequireCode(t, s.Try("t", widenV), codes.InvalidArgument, "optimize with purge")
	s.Must("t", Optimize().With("purge", true), widenV)
	requireValues(s, "1", fmt.Sprint(1<<60))
}

func TestConversionReadsNoRowWhereStatisticsSuffice(t *testing.T) {
	s := integers(t)
	s.Store.Intercept(func(op Op, do func() error) error {
		if strings.HasSuffix(op.Path, ".parquet") {
			return fmt.Errorf("%s was read", op.Path)
		}
		return do()
	})
	s.Must("t", widenV)
	require.Empty(t, texts(s, "t", "where", "v > 1.5 OR v < 0.5"), "the old statistics rule the file out")
}
