package rewrite_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/datafile"
	"flightd/internal/rewrite"
	"flightd/internal/snapshot"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/layout"
)

var layouts = []snapshot.Layout{snapshot.Tree, snapshot.Hilbert, snapshot.ZOrder}

// liveRows returns the table's rows in order of file.
func (tb *table) liveRows() (rows []string) {
	for f := range tb.Files() {
		for row, text := range testgen.Rows(tb.read(f).Columns) {
			if f.Deleted == nil || !f.Deleted.ContainsInt(row) {
				rows = append(rows, text)
			}
		}
	}
	return rows
}

func (tb *table) sortedRows() []string { return slices.Sorted(slices.Values(tb.liveRows())) }

// someRows picks each row of the files with this chance.
func someRows(rng *rand.Rand, files []*snapshot.File, chance float64) map[snapshot.FileID]*roaring.Bitmap {
	rows := map[snapshot.FileID]*roaring.Bitmap{}
	for _, f := range files {
		rows[f.ID] = roaring.New()
		for row := range f.Rows {
			if rng.Float64() < chance {
				rows[f.ID].Add(uint32(row))
			}
		}
	}
	return rows
}

// randomTable has a unique first column, columns of random types, and up to four keys.
func randomTable(t *testing.T, rng *rand.Rand) (tb *table, appendRows func(n int)) {
	all := testgen.PlainTypes()
	types, keys := []arrow.DataType{arrow.PrimitiveTypes.Int64}, []int{}
	for wanted := rng.IntN(5); len(keys) < wanted; {
		if dtype := all[rng.IntN(len(all))]; value.Orderable(dtype) {
			types, keys = append(types, dtype), append(keys, len(types))
		}
	}
	types = append(types, all[rng.IntN(len(all))], all[rng.IntN(len(all))])
	tb = newTable(t, types, keys...)
	tb.Properties.Layout = layouts[rng.IntN(len(layouts))]
	tb.Properties.TargetFileBytes = 1 << (11 + rng.IntN(8))
	tb.env.MemoryBytes = []int64{0, 1, 1 << 19}[rng.IntN(3)]
	next := 0
	return tb, func(n int) {
		columns := []arrow.Array{ints(n, func(row int) int64 { return int64(next + row) })}
		for _, dtype := range types[1:] {
			columns = append(columns, testgen.Array(rng, dtype, n))
		}
		tb.append(columns...)
		next += n
	}
}

// Through appends, deletes and every kind of OPTIMIZE, no row is lost or repeated, rows deleted
// during a rewrite carry over to it, and a second OPTIMIZE has nothing to do.
func TestRandomHistories(t *testing.T) {
	for seed := range uint64(16) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			tb, appendRows := randomTable(t, rng)
			tb.env.Store.(*memStore).remote = seed%2 == 1
			for range 4 {
				for range 1 + rng.IntN(3) {
					appendRows(1 + rng.IntN(1<<rng.IntN(11)))
				}
				tb.delete(someRows(rng, slices.Collect(tb.Files()), []float64{0, 0, 0.1, 0.9}[rng.IntN(4)]))
				request := layout.Request{Full: rng.IntN(4) == 0, Purge: rng.IntN(4) == 0}
				tb.Properties.Incremental = rng.IntN(4) > 0
				start, bins := tb.Snapshot, tb.plan(request).Bins
				racing := someRows(rng, slices.Collect(tb.Files()), 0.02)
				tb.delete(racing)
				want := tb.sortedRows()

				tb.Snapshot = start
				carried := map[snapshot.FileID]*roaring.Bitmap{}
				for _, bin := range bins {
					result := tb.run(bin)
					rows, err := result.Carry(racing)
					require.NoError(t, err)
					for _, f := range result.Files {
						require.NoError(t, datafile.Verify(t.Context(), tb.env.Store, f))
						carried[f.ID] = rows[f.ID]
					}
					tb.commit(bin, result)
				}
				require.Empty(t, tb.plan(incremental).Bins, "%q", tb.plan(incremental).Reasons)
				if request.Purge {
					require.Zero(t, tb.Totals.DeletedRows)
				}
				for f := range tb.Files() {
					if rows, stayed := racing[f.ID]; stayed {
						carried[f.ID] = rows
					}
				}
				tb.delete(carried)
				require.Equal(t, want, tb.sortedRows())
			}
		})
	}
}

func TestWithoutKeysRowsKeepTheirOrder(t *testing.T) {
	tb := newTable(t, []arrow.DataType{arrow.PrimitiveTypes.Int64})
	tb.env.Workers, tb.Properties.TargetFileBytes = 1, 8<<10
	rng := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		tb.append(ints(20, func(int) int64 { return rng.Int64() }))
	}
	want := tb.liveRows()
	tb.optimize(incremental)
	require.Equal(t, want, tb.liveRows())
	for f := range tb.Files() {
		require.Nil(t, f.Cluster)
		require.InDelta(t, 9<<10, f.Bytes, 5<<10)
	}
}

func TestOneKeyIsASortInEveryLayout(t *testing.T) {
	for _, name := range layouts {
		w := newSales(t, 5000, customer)
		w.Properties.Layout, w.Properties.TargetFileBytes = name, 64<<10
		w.env.MemoryBytes = 1 << 19
		w.optimize(full)
		var values []value.Value
		for f := range w.Files() {
			keys := w.read(f).Columns[customer]
			for row := range keys.Len() {
				values = append(values, value.At(keys, row))
			}
		}
		require.True(t, slices.IsSortedFunc(values, value.Compare), name)
	}
}

func TestKeyOrderMakesNoDifference(t *testing.T) {
	for _, name := range layouts {
		var rows [2][]string
		for i, keys := range [][]int{{date, region, customer}, {customer, date, region}} {
			w := newSales(t, 3000, keys...)
			w.Properties.Layout, w.Properties.TargetFileBytes = name, 16<<10
			w.optimize(full)
			rows[i] = w.liveRows()
		}
		require.Equal(t, rows[0], rows[1])
	}
}

func TestStructStandsForItsLeaves(t *testing.T) {
	dtype := testgen.Struct("x", arrow.PrimitiveTypes.Float64, "inner", testgen.Struct("y", arrow.BinaryTypes.String))
	tb := newTable(t, []arrow.DataType{dtype}, 0)
	tb.Properties.TargetFileBytes, tb.env.MemoryBytes = 2<<10, 1
	tb.append(testgen.Array(rand.New(rand.NewPCG(1, 1)), dtype, 2000))
	want := tb.sortedRows()
	tb.optimize(incremental)
	require.Equal(t, want, tb.sortedRows())
	for f := range tb.Files() {
		require.Len(t, f.Cluster.Keys, 2)
	}
}

func TestPurgeErasesValuesFromLabels(t *testing.T) {
	tb := newTable(t, []arrow.DataType{arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64}, 0, 1)
	tb.append(texts(100, func(row int) string { return []string{"public", "secret"}[row%2] }), ints(100, func(int) int64 { return 1 }))
	tb.optimize(incremental)
	old := slices.Collect(tb.Files())[0]
	require.Contains(t, string(old.Cluster.Quantiles[0]), "secret")
	rows := roaring.New()
	for row, text := range testgen.Rows(tb.read(old).Columns[:1]) {
		if text != testgen.Rows([]arrow.Array{texts(1, func(int) string { return "public" })})[0] {
			rows.AddInt(row)
		}
	}
	tb.delete(map[snapshot.FileID]*roaring.Bitmap{old.ID: rows})

	// The second key is dropped, so the file is one with other keys.
	tb.Definition = newTable(t, []arrow.DataType{arrow.BinaryTypes.String}, 0).Definition
	tb.optimize(layout.Request{Purge: true})
	purged := slices.Collect(tb.Files())[0]
	require.Equal(t, old.Cluster.Run, purged.Cluster.Run)
	require.NotContains(t, string(purged.Cluster.Quantiles[0]), "secret")
	require.Empty(t, purged.Cluster.Quantiles[1])
}

func TestAFailureLeavesNothing(t *testing.T) {
	for i, keys := range [][]int{{0}, {}, {0}, {}} {
		tb := newTable(t, []arrow.DataType{arrow.PrimitiveTypes.Int64}, keys...)
		tb.env.Store.(*memStore).remote = i >= 2
		tb.Properties.TargetFileBytes, tb.env.MemoryBytes = 2<<10, 1
		rng := rand.New(rand.NewPCG(1, 1))
		for range 3 {
			tb.append(ints(300, func(int) int64 { return rng.Int64() }))
		}
		bin, st := tb.plan(full).Bins[0], tb.env.Store.(*memStore)
		before := st.paths()
		for st.failAt = 1; ; st.failAt++ {
			st.ops = 0
			result, err := rewrite.Run(t.Context(), tb.env, tb.Schema, bin)
			if st.ops < st.failAt {
				require.NoError(t, err)
				require.Greater(t, len(result.Files), 1)
				result.Close()
				break
			}
			require.ErrorIs(t, err, errInjected, "operation %d", st.failAt)
			require.Equal(t, before, st.paths(), "operation %d", st.failAt)
		}
	}
}

func TestCancelLeavesNothing(t *testing.T) {
	w := newSales(t, 5000, date, customer)
	w.Properties.TargetFileBytes, w.env.MemoryBytes = 16<<10, 1<<19
	st := w.env.Store.(*memStore)
	before := st.paths()
	ctx, cancel := context.WithCancel(t.Context())
	w.env.Progress = func(int64) {
		names, err := os.ReadDir(w.env.TempDir)
		require.NoError(t, err)
		require.Empty(t, names, "spilled rows have no name for a crash to leave behind")
		cancel()
	}
	_, err := rewrite.Run(ctx, w.env, w.Schema, w.plan(full).Bins[0])
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, before, st.paths())
}

func TestAMissingTempDirIsNamed(t *testing.T) {
	w := newSales(t, 5000, date, customer)
	w.env.MemoryBytes, w.env.TempDir = 1, w.env.TempDir+"/absent"
	_, err := rewrite.Run(t.Context(), w.env, w.Schema, w.plan(full).Bins[0])
	require.ErrorContains(t, err, "temporary folder")
}
