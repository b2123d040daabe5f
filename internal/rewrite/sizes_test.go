package rewrite_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/datafile"
	"flightd/internal/rewrite"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/layout"
)

var idAndText = []arrow.DataType{arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String}

// noise returns text that does not compress.
func noise(rng *rand.Rand, bytes int) string {
	text := make([]byte, bytes)
	for i := range text {
		text[i] = byte('0' + rng.IntN(64))
	}
	return string(text)
}

func rowNumber(row int) int64 { return int64(row) }

// optimizeInTasks is optimize as it runs on other machines.
func (tb *table) optimizeInTasks(r layout.Request, tasks int) {
	for _, bin := range tb.plan(r).Bins {
		result, err := rewrite.Join(tb.t.Context(), tb.env, bin, tb.runShards(bin, rewrite.Shards(bin, tasks)))
		require.NoError(tb.t, err)
		tb.commit(bin, result)
	}
}

// textsByID reads a table of idAndText.
func (tb *table) textsByID() map[int64]string {
	rows := map[int64]string{}
	for f := range tb.Files() {
		b := tb.read(f)
		for row, id := range vec.Values[int64](b.Columns[0].Data()) {
			if f.Deleted == nil || !f.Deleted.ContainsInt(row) {
				require.NotContains(tb.t, rows, id)
				rows[id] = b.Columns[1].ValueStr(row)
			}
		}
	}
	return rows
}

func TestFilesEndNearTheTargetInAnyOrderOfSizes(t *testing.T) {
	const rows, target = 600, 64 << 10
	rng := rand.New(rand.NewPCG(1, 2))
	where := func(large func(row int) bool, bytes int) func(int) string {
		return func(row int) string {
			if large(row) {
				return noise(rng, bytes)
			}
			return "x"
		}
	}
	for name, value := range map[string]func(row int) string{
		"large first":   where(func(row int) bool { return row == 0 }, 4*target),
		"large last":    where(func(row int) bool { return row == rows-1 }, 4*target),
		"large middle":  where(func(row int) bool { return row/60 == 4 }, 16<<10),
		"rare and huge": where(func(row int) bool { return row%150 == 7 }, 3*target),
		"half compresses": func(row int) string {
			if row < rows/2 {
				return fmt.Sprint(row, strings.Repeat("x", 3<<10))
			}
			return noise(rng, 3<<10)
		},
	} {
		values := texts(rows, value)
		var largest int64
		for row := range rows {
			largest = max(largest, vec.RangeBytes(values.Data(), row, row+1))
		}
		for _, keys := range [][]int{{}, {0}, {0, 1}} {
			for tasks := range 3 {
				t.Run(fmt.Sprint(name, ", keys ", keys, ", tasks ", tasks), func(t *testing.T) {
					tb := newTable(t, idAndText, keys...)
					tb.Properties.TargetFileBytes = target
					for b := range (vec.Batch{Rows: rows, Columns: []arrow.Array{ints(rows, rowNumber), values}}).Split(200, 1<<30) {
						tb.append(b.Columns...)
					}
					want := tb.textsByID()
					if tasks == 0 {
						tb.optimize(full)
					} else {
						tb.optimizeInTasks(full, tasks)
					}
					require.Equal(t, want, tb.textsByID())
					small := 0
					for f := range tb.Files() {
						require.Less(t, f.Bytes, 2*target+max(target, largest))
						if f.Bytes < target/2 {
							small++
						}
					}
					require.LessOrEqual(t, small, max(tasks, 1), "only a writer's last file may be small")
					require.Empty(t, tb.plan(incremental).Bins)
				})
			}
		}
	}
}

// Earlier versions could write a file for each row, and label each with the target size.
func TestARunOfTinyFilesIsMerged(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, largeRows := range []int{1, 4} {
		tb := newTable(t, idAndText, 0)
		tb.Properties.TargetFileBytes = 64 << 10
		for row := range 100 {
			f := tb.append(ints(1, func(int) int64 { return int64(row) }), texts(1, func(int) string {
				return noise(rng, 1+(1<<20)*min(1, max(0, largeRows-row)))
			}))
			f.Cluster = &snapshot.Cluster{Keys: tb.ClusterBy, Layout: snapshot.Tree, Cube: 1, Run: 1, TargetBytes: 64 << 10}
		}
		want := tb.textsByID()
		tb.optimize(incremental)
		require.Equal(t, want, tb.textsByID())
		require.LessOrEqual(t, tb.Totals.Files, int64(largeRows+1))
		require.Empty(t, tb.plan(incremental).Bins)
	}
}

func TestOversizedRowsAreSortedIntoFilesOfTheirOwn(t *testing.T) {
	huge := strings.Repeat("x", datafile.GroupBytes+1)
	tb := newTable(t, idAndText, 0)
	tb.Properties.TargetFileBytes = 1 << 20
	ids := []int64{9, 3, 8, 7, 1, 2}
	f := tb.append(ints(len(ids), func(row int) int64 { return ids[row] }), texts(len(ids), func(row int) string {
		return huge[:len(huge)*(1-row%2)]
	}))
	tb.delete(map[snapshot.FileID]*roaring.Bitmap{f.ID: roaring.BitmapOf(2)})
	loaded := tb.Snapshot
	for tasks := 1; tasks <= 2; tasks++ {
		tb.Snapshot, tb.env.Store.(*memStore).remote = loaded, tasks == 2
		tb.optimizeInTasks(incremental, tasks)
		var large, small []int64
		for f := range tb.Files() {
			b := tb.read(f)
			if keys := vec.Values[int64](b.Columns[0].Data()); b.Bytes() > int64(len(keys)*len(huge)) {
				large = append(large, keys...)
			} else {
				small = append(small, keys...)
			}
		}
		require.Equal(t, []int64{1, 9}, large)
		require.Equal(t, []int64{2, 3, 7}, slices.Sorted(slices.Values(small)))
	}
}

// A rewrite's time follows its chunks, so four times the columns must not make more row groups.
func TestMoreColumnsMakeNoMoreRowGroups(t *testing.T) {
	groups := func(columns int) int64 {
		rng, arrays := rand.New(rand.NewPCG(1, 2)), make([]arrow.Array, columns)
		for i := range arrays {
			arrays[i] = ints(2000, func(int) int64 { return rng.Int64() })
		}
		tb := newTable(t, typesOf(arrays), 0, 1)
		tb.append(arrays...)
		tb.optimize(incremental)
		return tb.Totals.Groups
	}
	require.LessOrEqual(t, groups(800), groups(200))
}
