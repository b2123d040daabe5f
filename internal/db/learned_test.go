package db_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/auth"
	. "flightd/internal/servertest"
	"flightd/scan"
)

const learnedRows = 30_000

// fillAuto makes a table under CLUSTER BY AUTO with random values below a million.
func fillAuto(s *Server, rng *rand.Rand, name string, properties ...any) []Row {
	rows := make([]Row, learnedRows)
	for i := range rows {
		rows[i] = R(rng.Int64N(1e6), rng.Int64N(1e6), rng.Int64N(1e6))
	}
	s.Must(name, Create(append(properties, "target_file_bytes", "64KiB", "index_columns", "none")...).With("cluster_by", "auto"), Append(rows...))
	return Sorted(rows)
}

// lookUp filters on a column, and has the server add those filters to its summary.
func lookUp(s *Server, rng *rand.Rand, name, column string, count int) {
	for range count {
		low := rng.IntN(1e6)
		s.Rows(name, "where", fmt.Sprintf("%s BETWEEN %d AND %d", column, low, low+100))
	}
	ctx := auth.With(s.T.Context(), auth.Owner)
	_, err := s.DB.Txns.Workload.Refresh(ctx, s.DB.Txns.Manifest.Catalog().Table(name).Snapshot)
	require.NoError(s.T, err)
	s.DB.Txns.Workload.Round(ctx)
}

func shareRead(s *Server, name, column string) (share float64) {
	for at := 50_000; at < 1e6; at += 100_000 {
		e := Ask[scan.Explanation](s.Session, name, Action("explain", "where", fmt.Sprint(column, " = ", at)))
		share += float64(e.RowsRead) / float64(e.RowsTotal) / 10
	}
	return share
}

func TestTheBackgroundLaysOutAgainOnlyWhenTheFiltersChange(t *testing.T) {
	s, rng := startStepped(t), rand.New(rand.NewPCG(1, 2))
	rows := fillAuto(s.Server, rng, "t", "auto_optimize", true)
	hours := 200 * tick
	optimizes := func(column string, filters int) bool {
		lookUp(s.Server, rng, "t", column, filters)
		hours += 200 * tick
		return s.optimizesAfter("t", hours)
	}
	require.False(t, optimizes("v", 0))
	require.False(t, optimizes("v", 8), "too few filters to go by")
	require.True(t, optimizes("v", 32))
	require.Less(t, shareRead(s.Server, "t", "v"), 0.06)
	for range 2 {
		require.False(t, optimizes("v", 40))
	}

	require.True(t, optimizes("id", 120))
	require.Regexp(t, `^auto_optimize: laid out again, as the filters on id, v read 5\d.*% of the rows, and should now read`, history(s.Server, "t")[0].Note)
	require.Less(t, shareRead(s.Server, "t", "id"), 0.25)
	require.Zero(t, s.Must("t", Optimize()).FilesRemoved)
	require.False(t, optimizes("id", 32))
	require.Equal(t, rows, s.Rows("t"))
	s.RequireClean("t")
}

func TestAfterARestartOnlyNewFiltersCallForAReview(t *testing.T) {
	s, rng := startStepped(t), rand.New(rand.NewPCG(1, 2))
	fillAuto(s.Server, rng, "t", "auto_optimize", true)
	lookUp(s.Server, rng, "t", "v", 4)
	s.Must("t", Optimize())
	lookUp(s.Server, rng, "t", "id", 40)
	s.Restart()
	s = withScheduler(t, s.Server)
	require.False(t, s.optimizesAfter("t", 200*tick))
	lookUp(s.Server, rng, "t", "id", 1)
	require.True(t, s.optimizesAfter("t", 400*tick))
}

func TestARewriteWaitsUntilItsSavingRepaysIt(t *testing.T) {
	t.Parallel()
	s, rng := Start(t, Disk, unhurried), rand.New(rand.NewPCG(1, 2)) // Weights depend on which filters are ranked together.
	fillAuto(s, rng, "t")
	lookUp(s, rng, "t", "v", 40)
	lookUp(s, rng, "t", "id", 4)
	require.EqualValues(t, learnedRows, s.Must("t", Optimize()).RowsRewritten)
	lookUp(s, rng, "t", "id", 32)
	require.Zero(t, s.Must("t", Optimize()).RowsRewritten)
	lookUp(s, rng, "t", "id", 150)
	require.Zero(t, s.Must("t", Optimize().With("properties", object{"auto_recluster": false})).RowsRewritten)
	planned := s.Must("t", Optimize().With("dry_run", true)).RowsRewritten
	require.Positive(t, planned)
	require.Equal(t, planned, s.Must("t", Optimize()).RowsRewritten)
}

func TestOtherLearnedKeysConflictWithNoWrite(t *testing.T) {
	t.Parallel()
	s, rng := Start(t, Disk), rand.New(rand.NewPCG(1, 2))
	rows := fillAuto(s, rng, "t", "auto_recluster", false)
	lookUp(s, rng, "t", "v", 4)
	s.Must("t", Optimize())
	writes, transaction := []Statement{Delete(IDs(0, 1000)), Update(Below(1000), 1), Append(R(1, 2, 3))}, s.Begin()
	for _, write := range writes {
		s.Must("t", write.In(transaction))
	}
	lookUp(s, rng, "t", "p", 20)
	require.EqualValues(t, learnedRows, s.Must("t", Optimize().With("full", true)).RowsRewritten)
	require.NoError(t, s.Commit(transaction))
	require.Equal(t, After(rows, writes...), s.Rows("t"))

	// A learned key may be dropped, even while a rewrite cuts on it.
	resume := alone(s, "t", Optimize().With("full", true))
	s.Must("t", Action("alter_table", "drop_columns", []string{"p"}))
	require.NoError(t, resume())
	s.Must("t", Optimize().With("purge", true), Action("clustering_quality"), Optimize().With("full", true))
	require.EqualValues(t, len(After(rows, writes...)), s.Describe("t").Rows)
	s.RequireClean("t")
}
