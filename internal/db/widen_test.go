package db_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	. "flightd/internal/servertest"
)

const oddAndLarge = 1<<53 + 1 // No float64 holds it.

var widenV = alter("widen_columns", object{"v": "float64"})

func fractions(t testing.TB, rows ...string) Statement {
	return uploadText(t, arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64}, {Name: "v", Type: arrow.PrimitiveTypes.Float64},
	}, nil), rows...)
}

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

func TestConversionAndAnAppendThatIsUnderWay(t *testing.T) {
	for how, open := range openers {
		t.Run(how, func(t *testing.T) {
			s := integers(t)
			fits, fails := open(s, "t", Append(R(2, 1, 7))), open(s, "t", Append(R(3, 1, oddAndLarge)))
			s.Must("t", widenV)
			require.NoError(t, fits())
			RequireCode(t, fails(), codes.InvalidArgument, fmt.Sprint(oddAndLarge, " does not fit"))
			requireValues(s, "1", "7")
			s.RequireClean("t")
		})
	}
}

func TestConversionChecksWhatCommitsBeforeIt(t *testing.T) {
	s := integers(t)
	commit := transact(s, "t", widenV)
	s.Must("t", Append(R(2, 1, oddAndLarge)))
	RequireCode(t, commit(), codes.InvalidArgument, fmt.Sprint("holds ", oddAndLarge), "purge")

	commit = transact(s, "t", Append(R(3, 1, 3)))
	s.Must("t", Delete(IDs(2, 2)), widenV)
	require.NoError(t, commit())
	requireValues(s, "1", "3")
}

func TestConversionCountsDeletedRowsUntilAPurge(t *testing.T) {
	s := integers(t)
	s.Must("t", Append(R(2, 1, oddAndLarge), R(3, 1, 1<<60)), Delete(IDs(2, 2)))
	RequireCode(t, s.Try("t", widenV), codes.InvalidArgument, "optimize with purge")
	s.Must("t", Optimize().With("purge", true), widenV)
	requireValues(s, "1", fmt.Sprint(1<<60))
}

func TestConversionAndAnOptimizeThatCopiedADeletedRow(t *testing.T) {
	s := integers(t)
	s.Must("t", Append(R(2, 1, oddAndLarge)))
	commit := alone(s, "t", Optimize())
	s.Must("t", Delete(IDs(2, 2)), widenV)
	require.NoError(t, commit())
	requireValues(s, "1")
}

func TestRestoreAcrossAConversion(t *testing.T) {
	s := integers(t)
	s.Must("t", Append(R(2, 1, oddAndLarge)), Delete(IDs(2, 2)), widenV, fractions(t, "3,2.5"))
	whole, fraction := transact(s, "t", fractions(t, "4,4")), transact(s, "t", fractions(t, "5,5.5"))
	s.Must("t", restore(3))
	require.NoError(t, whole())
	RequireCode(t, fraction(), codes.InvalidArgument, "5.5 does not fit the table's int64")
	requireValues(s, "1", fmt.Sprint(oddAndLarge), "4")
	RequireCode(t, s.Try("t", widenV), codes.InvalidArgument, fmt.Sprint("holds ", oddAndLarge))
	s.Must("t", restore(6))
	s.Restart()
	requireValues(s, "1", "2.5")
	s.RequireClean("t")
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
