package order

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"flightd/internal/snapshot"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
)

var layouts = []snapshot.Layout{snapshot.Tree, snapshot.Hilbert, snapshot.ZOrder}

func ints(values ...int64) arrow.Array { return vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, values) }

func texts(values ...string) arrow.Array {
	b := array.NewStringBuilder(memory.DefaultAllocator)
	b.AppendValues(values, nil)
	return b.NewArray()
}

func randomInts(rng *rand.Rand, n int, distinct int64) arrow.Array {
	values := make([]int64, n)
	for i := range values {
		values[i] = rng.Int64N(distinct)
	}
	return ints(values...)
}

func orderableTypes() []arrow.DataType {
	return slices.DeleteFunc(testgen.PlainTypes(), func(t arrow.DataType) bool { return !value.Orderable(t) })
}

func TestCodesOrderAsValuesDo(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, dtype := range orderableTypes() {
		chunks := []arrow.Array{testgen.Array(rng, dtype, 200), testgen.Array(rng, dtype, 0), testgen.Array(rng, dtype, 100)}
		repeated := make([]int32, 100)
		for i := range repeated {
			repeated[i] = rng.Int32N(12)
		}
		chunks = append(chunks, vec.Slice(vec.Take(chunks[0], repeated), 3, 100))
		codes, all := encode(nil, chunks), vec.Concat(chunks)
		rows := sequence(0, all.Len())
		new(sorter).sort(rows, codes)
		for i := 1; i < len(rows); i++ {
			a, b := rows[i-1], rows[i]
			require.Equal(t, -one(codes[a] < codes[b]), value.Compare(value.At(all, int(a)), value.At(all, int(b))), dtype)
		}
	}
}

func TestEveryRowIsInOneCell(t *testing.T) {
	types := orderableTypes()
	for seed := range uint64(150) {
		rng := rand.New(rand.NewPCG(seed, 0))
		n, keys := 1+rng.IntN(400), make([]arrow.Array, 1+rng.IntN(4))
		for k := range keys {
			keys[k] = testgen.Array(rng, types[rng.IntN(len(types))], n)
		}
		cells := cellsOf(layouts[seed%3], keys, 1+rng.IntN(40))
		require.NotContains(t, cells, []int32{}, "seed %d", seed)
		require.Equal(t, sequence(0, n), slices.Sorted(slices.Values(slices.Concat(cells...))), "seed %d", seed)
	}
}

// requireApart checks that some key separates every two cells.
func requireApart(t *testing.T, keys []arrow.Array, cells [][]int32) {
	boxes := make([][]interval, len(cells))
	for _, key := range keys {
		codes := vec.Values[uint64](key.Data())
		for i, rows := range cells {
			low, high := extent(rows, codes)
			boxes[i] = append(boxes[i], interval{float64(low), float64(high + 1)})
		}
	}
	for i, a := range boxes {
		meets := func(b []interval) bool {
			return slices.EqualFunc(a, b, func(a, b interval) bool { return a.low < b.high && b.low < a.high })
		}
		require.False(t, slices.ContainsFunc(boxes[:i], meets), "cell %d of %v", i, boxes)
	}
}

func TestTreeBoxesNeverOverlap(t *testing.T) {
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 0))
		keys := []arrow.Array{randomInts(rng, 3000, 1000)}
		for range rng.IntN(4) {
			keys = append(keys, randomInts(rng, 3000, 1<<rng.IntN(12)))
		}
		points := withIDs(keys)
		sample := points.Slice(0, 300)
		order := New(snapshot.Tree, sample, 3000, nil)
		files := order.Arrange(nil, []vec.Batch{points}, 1+rng.IntN(9), 100)
		requireApart(t, keys, slices.Concat(files...))
		requireApart(t, keys, order.Split(sample, 12, 2, 12).Route(nil, []vec.Batch{points.Slice(0, 1000), points.Slice(1000, 3000)}))
	}
}

func TestTreeCellsAreSquare(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	keys := []arrow.Array{randomInts(rng, 50_000, 1e6), randomInts(rng, 50_000, 1e6)}
	for _, rows := range cellsOf(snapshot.Tree, keys, 49) {
		require.InDelta(t, 50_000/49, len(rows), 2)
		for _, key := range keys {
			low, high := extent(rows, vec.Values[uint64](key.Data()))
			require.InEpsilon(t, 1e6/7, high-low, 0.15)
		}
	}
}

func TestHilbertStepsToANeighbour(t *testing.T) {
	for keys := 2; keys <= 4; keys++ {
		const side = 8
		n := 1 << (3 * keys)
		columns := make([]arrow.Array, keys)
		for k := range columns {
			values := make([]int64, n)
			for row := range values {
				values[row] = int64(row >> (3 * k) % side)
			}
			columns[k] = ints(values...)
		}
		path := slices.Concat(cellsOf(snapshot.Hilbert, columns, n)...)
		for i := 1; i < n; i++ {
			var distance int64
			for _, column := range columns {
				values := vec.Values[int64](column.Data())
				distance += max(values[path[i]]-values[path[i-1]], values[path[i-1]]-values[path[i]])
			}
			require.EqualValues(t, 1, distance, "step %d on %d keys", i, keys)
		}
	}
}

func TestLateRowsGetTheirOwnGroups(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	days := make([]int64, 8000)
	for row := range days {
		days[row] = 100 - int64(one(row%20 == 0))*(1+rng.Int64N(50))
	}
	otherRows := make([][]WeightedValue, 2)
	for n := range int64(100) {
		for k := range otherRows {
			otherRows[k] = append(otherRows[k], WeightedValue{value.At(ints(n), 0), 8000})
		}
	}
	points := withIDs([]arrow.Array{ints(days...), randomInts(rng, 8000, 100)})
	for _, rows := range New(snapshot.Tree, points, 8000, otherRows).Arrange(nil, []vec.Batch{points}, 1, 1000)[0] {
		low, high := extent(rows, vec.Convert[uint64](days))
		require.Equal(t, low == 100, high == 100)
	}
}

func BenchmarkArrange(b *testing.B) {
	const n = 100_000
	rng := rand.New(rand.NewPCG(1, 2))
	urls, regions := make([]string, n), make([]string, n)
	for i := range urls {
		urls[i], regions[i] = fmt.Sprint("https://example.org/items/", rng.Int64N(1e9)), fmt.Sprint("region-", rng.IntN(24))
	}
	for name, key := range map[string]arrow.Array{"ints": randomInts(rng, n, 1e6), "strings": texts(urls...), "few strings": texts(regions...)} {
		points := withIDs([]arrow.Array{randomInts(rng, n, 1096), key})
		for _, layout := range layouts {
			order := New(layout, points, n, nil)
			router := order.Split(points, 100, 1, 100)
			for step, run := range map[string]func(){
				"route":   func() { router.Route(nil, []vec.Batch{points}) },
				"arrange": func() { order.Arrange(nil, []vec.Batch{points}, 1, 8192) },
			} {
				b.Run(fmt.Sprint(step, "/", layout, "/", name), func(b *testing.B) {
					for b.Loop() {
						run()
					}
					b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/row")
				})
			}
		}
	}
}

func TestARankTableOfLongValuesStaysSmall(t *testing.T) {
	values := make([]string, 500)
	for i := range values {
		values[i] = fmt.Sprint(i, strings.Repeat("x", 8<<10))
	}
	s := newRankTable(texts(values...), 1, nil)
	require.Less(t, vec.Bytes(s.values), int64(2*rankTableBytes))
	require.GreaterOrEqual(t, s.values.Len(), minRankValues)
}

// cellsOf lays rows out in about this many cells, and returns the rows of each.
func cellsOf(layout snapshot.Layout, keys []arrow.Array, cells int) [][]int32 {
	points := withIDs(keys)
	return slices.Concat(New(layout, points, int64(points.Rows), nil).Arrange(nil, []vec.Batch{points}, cells, points.Rows)...)
}
