package order

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/internal/workload"
	"flightd/layout/cost"
)

// A mix draws the terms of one filter.
type mix func(rng *rand.Rand) []workload.Term

func within(axis int, low, width float32) workload.Term {
	return workload.Term{Leaf: column.Leaf{Column: int32(axis)}, Ranges: []workload.Range{{Low: low, High: min(low+width, 1)}}}
}

func (m mix) demand(rng *rand.Rand, keys []arrow.Array, count int) *cost.Demand {
	var columns []column.Leaf
	var scales []cost.Scale
	for k, key := range keys {
		var sorted []value.Value
		for row := 0; row < key.Len(); row += 1 + key.Len()/4096 {
			sorted = append(sorted, value.At(key, row))
		}
		sorted = slices.DeleteFunc(sorted, value.Value.IsNull)
		slices.SortFunc(sorted, value.Compare)
		columns, scales = append(columns, column.Leaf{Column: int32(k)}), append(scales, cost.NewScale(sorted))
	}
	filters := make([]workload.Filter, count)
	for i := range filters {
		filters[i] = workload.Filter{Weight: 1 / float64(count), Terms: m(rng)}
	}
	return cost.Expect(filters, columns, scales)
}

// reads returns the share of the rows that fresh filters read, on keys that are evenly spread below a million.
func (m mix) reads(keys []arrow.Array, groups [][]int32) (share float64) {
	const count = 1000
	rng, boxes := rand.New(rand.NewPCG(9, 9)), make([][]interval, len(groups))
	for i, rows := range groups {
		for _, key := range keys {
			low, high := extent(rows, vec.Values[uint64](key.Data()))
			boxes[i] = append(boxes[i], interval{float64(low) / 1e6, float64(high) / 1e6})
		}
	}
	for range count {
		terms := m(rng)
		for i, box := range boxes {
			if !slices.ContainsFunc(terms, func(t workload.Term) bool {
				return float64(t.Ranges[0].High) < box[t.Leaf.Column].low || float64(t.Ranges[0].Low) > box[t.Leaf.Column].high
			}) {
				share += float64(len(groups[i])) / float64(keys[0].Len()) / count
			}
		}
	}
	return share
}

func lookups(firstShare float64) mix {
	return func(rng *rand.Rand) []workload.Term {
		return []workload.Term{within(one(rng.Float64() >= firstShare), rng.Float32(), 0)}
	}
}

func dashboards(rng *rand.Rand) []workload.Term {
	switch kind := rng.Float64(); {
	case kind < 0.5:
		return []workload.Term{within(0, 0.95+0.04*rng.Float32(), 0.01), within(1, 0.95*rng.Float32(), 0.05)}
	case kind < 0.8:
		return []workload.Term{within(2, rng.Float32(), 0)}
	}
	return []workload.Term{within(3, 0.99+0.009*rng.Float32(), 1)}
}

func TestTheLearnedTreeServesFreshFiltersAndIsPredicted(t *testing.T) {
	const rows, groupRows = 64_000, 160
	for name, c := range map[string]struct {
		mix
		keys int
		// most bounds the reads, as a multiple of the plain tree's.
		most float64
	}{"even": {lookups(0.5), 2, 1.1}, "lopsided": {lookups(0.95), 2, 0.55}, "dashboards": {dashboards, 4, 0.2}} {
		t.Run(name, func(t *testing.T) {
			rng, keys, whole := rand.New(rand.NewPCG(1, 2)), make([]arrow.Array, c.keys), make(cost.Box, c.keys)
			for k := range keys {
				keys[k], whole[k] = randomInts(rng, rows, 1e6), cost.Side{High: 1}
			}
			points, demand, read := withIDs(keys), c.demand(rng, keys, 512), map[snapshot.Layout]float64{}
			for layout, o := range map[snapshot.Layout]*Order{snapshot.Tree: New(snapshot.Tree, points, rows, nil), snapshot.Learned: Learned(demand, points)} {
				groups := slices.Concat(o.Arrange(nil, []vec.Batch{points}, 20, groupRows)...)
				require.InEpsilon(t, rows/groupRows, len(groups), 0.06, layout)
				read[layout] = c.reads(keys, groups)
				// The smaller sample has too few rows for a cell of each row group.
				for _, sampled := range []int{16_000, 6400} {
					var predicted float64
					trial := Trial{demand, layout, []int{0, 1, 2, 3}[:c.keys]}
					for _, cell := range trial.Cells(vec.Batch{Rows: rows, Columns: keys}.Slice(0, sampled), whole, rows/groupRows) {
						predicted += demand.Reach(cell.Box) * float64(len(cell.Rows)) / float64(sampled)
					}
					require.InEpsilon(t, read[layout], predicted, 0.25, "%s from %d rows", layout, sampled)
				}
			}
			require.Less(t, read[snapshot.Learned], c.most*read[snapshot.Tree])
		})
	}
}

func TestWhereNoFilterReachesTheLearnedTreeHedges(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	keys := []arrow.Array{randomInts(rng, 20_000, 1e6), randomInts(rng, 20_000, 1e6)}
	corner := mix(func(*rand.Rand) []workload.Term { return []workload.Term{within(0, 0.9, 1), within(1, 0.9, 1)} })
	points := withIDs(keys)
	groups := slices.Concat(Learned(corner.demand(rng, keys, 10), points).Arrange(nil, []vec.Batch{points}, 5, 200)...)
	require.Less(t, corner.reads(keys, groups), 0.035)
	require.Less(t, lookups(0.5).reads(keys, groups), 0.125, "a square grid gives 0.1")
}

func TestTheLearnedTreeKeepsEveryRowOfEveryType(t *testing.T) {
	types := orderableTypes()
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		n, keys := 1+rng.IntN(400), make([]arrow.Array, 1+rng.IntN(cost.MaxKeys))
		for k := range keys {
			keys[k] = testgen.Array(rng, types[rng.IntN(len(types))], n)
		}
		demand := mix(func(rng *rand.Rand) []workload.Term {
			term := within(rng.IntN(len(keys)), rng.Float32(), rng.Float32()*float32(rng.IntN(2)))
			term.Null = rng.IntN(4) == 0
			return []workload.Term{term}
		}).demand(rng, keys, 1+rng.IntN(20))
		points := withIDs(keys)
		batches, o := []vec.Batch{points.Slice(0, n/2), points.Slice(n/2, n)}, Learned(demand, points)
		groups := slices.Concat(o.Arrange(nil, batches, 1+rng.IntN(9), 1+rng.IntN(40))...)
		require.NotContains(t, groups, []int32{}, "seed %d", seed)
		for _, cells := range [][][]int32{groups, o.Split(points.Slice(0, n/3+1), 9, 2, 500).Route(nil, batches)} {
			require.Equal(t, sequence(0, n), slices.Sorted(slices.Values(slices.Concat(cells...))), "seed %d", seed)
		}
	}
}
