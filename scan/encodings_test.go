package scan

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flightd/internal/budget"
	"flightd/internal/expr"
	"flightd/internal/expr/exprtest"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// remoteDisk makes a store take the paths of one whose requests are slow.
type remoteDisk struct{ store.Store }

func (remoteDisk) Remote() bool { return true }

func visited(t require.TestingT, s *Scanner, table *snapshot.Snapshot, q Query) (rows []string) {
	var mu sync.Mutex
	require.NoError(t, s.Visit(context.Background(), table, q, Visitor{Rows: func(arena *vec.Arena, b vec.Columns) error {
		mu.Lock()
		defer mu.Unlock()
		rows = append(rows, testgen.Rows(b.Plain(arena).Columns)...)
		return nil
	}}))
	return rows
}

// Each row group repeats a few random rows, at times in the order of a column. So its columns are narrow, dictionaries
// or sorted, and statistics decide some terms of the filter.
func TestRunAndVisitAgreeWithNaiveEvaluationOnEveryEncoding(t *testing.T) {
	exprtest.Check(t, 1, func(rt *rapid.T, rng *rand.Rand) {
		base := exprtest.Random(rng, 1+rng.IntN(24))
		var groups []vec.Batch
		var origins []int32
		for range 3 {
			choices, rows := rng.Perm(base.Rows)[:1+rng.IntN(min(base.Rows, 6))], make([]int32, 1+rng.IntN(1<<(3+rng.IntN(3)*4)))
			for i := range rows {
				rows[i] = int32(choices[rng.IntN(len(choices))])
			}
			if a := base.Columns[0]; rng.IntN(2) == 0 {
				slices.SortFunc(rows, func(i, j int32) int { return value.Compare(value.View(a, int(i)), value.View(a, int(j))) })
			}
			groups, origins = append(groups, base.Take(rows)), append(origins, rows...)
		}
		st, table := stored(t, base.Fields, groups)
		deleted := roaring.New()
		if rng.IntN(3) == 0 {
			deleted.Add(rng.Uint32N(uint32(len(origins))))
			table = table.Apply(snapshot.Edit{Delete: map[snapshot.FileID]*roaring.Bitmap{1: deleted}})
		}
		if rng.IntN(4) == 0 {
			st = remoteDisk{st}
		}
		s, texts := New(st, budget.New(1<<30), []int64{0, 4 << 10, 1 << 24}[rng.IntN(3)]), testgen.Rows(base.Columns)
		for range 4 {
			text, passing := exprtest.Filter(rng, base)
			var want, got []string
			for row, origin := range origins {
				if slices.Contains(passing, origin) && !deleted.ContainsInt(row) {
					want = append(want, texts[origin])
				}
			}
			filter, err := expr.ParseFilter(text, nil, base.Fields)
			require.NoError(rt, err, text)
			q := Query{Fields: base.Fields, Filter: filter, ReadAll: rng.IntN(4) == 0}
			if rng.IntN(2) == 0 {
				got = visited(rt, s, table, q)
				slices.Sort(got)
				slices.Sort(want)
			} else {
				require.NoError(rt, s.Run(t.Context(), table.Files(), q, func(b vec.Batch) error {
					got = append(got, testgen.Rows(b.Columns)...)
					return nil
				}))
			}
			require.True(rt, slices.Equal(want, got), "%s on %v", text, base.Columns)
		}
	})
}

func TestVisitCachesATableThatFitsOnlyEncoded(t *testing.T) {
	st, table := counting(t, 2, 40) // 1.28 MB plain, and at most half of that as narrow integers
	s, q := New(st, budget.New(1<<30), 1<<20), Query{Fields: schema.Fields()}
	require.Len(t, visited(t, s, table, q), 80_000)
	st.reads.Store(0)
	require.Len(t, visited(t, s, table, q), 80_000)
	require.Len(t, numbers(t, s, table, q), 80_000)
	require.Zero(t, st.reads.Load())
}

func TestEncodedColumnsReplacePlainOnesInAFullCache(t *testing.T) {
	st, table := counting(t, 2, 40)
	s, q := New(st, budget.New(1<<30), 1500<<10), Query{Fields: schema.Fields()}
	require.Len(t, numbers(t, s, table, q), 80_000)
	for range 3 { // The cache learns its size late, so the first pass may overfill it.
		require.Len(t, visited(t, s, table, q), 80_000)
		s.chunks.CleanUp()
	}
	st.reads.Store(0)
	require.Len(t, visited(t, s, table, q), 80_000)
	require.Zero(t, st.reads.Load())
}

func TestVisitGetsEncodedColumnsAfterAScanCachedPlainOnes(t *testing.T) {
	sales := exprtest.Sales()
	st, table := stored(t, sales.Fields, []vec.Batch{sales.Batch})
	for _, cacheBytes := range []int64{0, 1 << 24} {
		s, q := New(st, budget.New(1<<30), cacheBytes), Query{Fields: sales.Fields}
		require.NoError(t, s.Run(t.Context(), table.Files(), q, func(vec.Batch) error { return nil }))
		var types []string
		require.NoError(t, s.Visit(t.Context(), table, q, Visitor{Rows: func(_ *vec.Arena, b vec.Columns) error {
			for _, c := range b.Columns {
				types = append(types, c.Values.DataType().Name())
			}
			return nil
		}}))
		require.Equal(t, []string{"int32", "int32", "int16", "int32", "int32", "float64", "uint16"}, types)
	}
}

func TestAColumnThatStatisticsDecideIsNotRead(t *testing.T) {
	st, table := counting(t, 1, 1)
	s, q := New(st, budget.New(1<<30), 1<<20), where(t, "n < 10 AND even >= 0")
	q.Fields = q.Fields[:1]
	require.Len(t, visited(t, s, table, q), 10)
	require.EqualValues(t, 1, s.CacheStats().Misses)
}

func TestVisitReservesMemoryAndStopsAtAnError(t *testing.T) {
	st, table := texts(t, slices.Repeat([]int{100_000}, 20)...)
	b := budget.New(budget.MinBytes)
	var calls atomic.Int64
	err := New(st, b, 0).Visit(t.Context(), table, Query{Fields: textSchema.Fields()}, Visitor{Rows: func(*vec.Arena, vec.Columns) error {
		calls.Add(1)
		return fmt.Errorf("%w, with memory reserved: %v", errDisk, b.Calls.Used() >= 100_000)
	}})
	require.ErrorIs(t, err, errDisk)
	require.ErrorContains(t, err, "reserved: true")
	require.LessOrEqual(t, calls.Load(), int64(runtime.GOMAXPROCS(0)))
	require.Zero(t, b.Calls.Used())
}
