package cost

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/column"
	"flightd/internal/value"
	"flightd/internal/workload"
	"flightd/skip"
)

// scaleOf returns the scale of n rows whose values ascend.
func scaleOf(n int, of func(row int) value.Value) Scale {
	sorted := make([]value.Value, n)
	for row := range sorted {
		sorted[row] = of(row)
	}
	return NewScale(sorted)
}

var even = scaleOf(20_000, func(row int) value.Value { return value.Int(int64(row)) })

// expect returns the demand of n filters on one column.
func expect(scale Scale, n int, term func(i int) workload.Term) *Demand {
	filters := make([]workload.Filter, n)
	for i := range filters {
		filters[i] = workload.Filter{Weight: 1 / float64(n), Terms: []workload.Term{term(i)}}
	}
	return Expect(filters, []column.Leaf{{}}, []Scale{scale})
}

func between(low, high float32) workload.Term {
	return workload.Term{Ranges: []workload.Range{{Low: low, High: high}}}
}

func TestRanksFollowSkewedValues(t *testing.T) {
	of := func(row int) value.Value { return value.Float(math.Exp(float64(row) / 1000)) }
	scale := scaleOf(20_000, of)
	require.Less(t, len(scale.Values), 2*scaleValues)
	for row := 0; row < 20_000; row += 7 {
		require.InDelta(t, float64(row)/20_000, scale.Rank(of(row)).From, 1e-4)
	}
	require.Equal(t, Interval{1, 1}, scale.Rank(value.Float(math.NaN())))
	require.Equal(t, Interval{0, 0}, scale.Rank(value.Float(math.Inf(-1))))
}

func TestScatteredLookupsAreExpectedEverywhere(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	d := expect(even, 200, func(int) workload.Term { at := rng.Float32(); return between(at, at) })
	var total float64
	unreached := 0
	for i := range 1000 {
		reach := d.Reach(Box{{Low: float64(i) / 1000, High: float64(i+1) / 1000}})
		require.Less(t, reach, 0.003)
		if total += reach; reach == 0 {
			unreached++
		}
	}
	require.InDelta(t, 1, total, 0.01)
	require.Less(t, unreached, 30)
}

func TestRepeatedLookupsAreExpectedInPlace(t *testing.T) {
	d := expect(even, 200, func(i int) workload.Term { at := float32(i%20)/20 + 0.025; return between(at, at) })
	require.InDelta(t, 0.05, d.Reach(Box{{Low: 0.524, High: 0.526}}), 1e-9)
	require.Zero(t, d.Reach(Box{{Low: 0.53, High: 0.57}}))
}

func TestAnErrorInRanksDoesNotReachTheNeighboursOfAValue(t *testing.T) {
	scale := scaleOf(400, func(row int) value.Value { return value.Int(int64(row / 100)) })
	d := expect(scale, 1, func(int) workload.Term { return between(0.24, 0.51) })
	for v, want := range []float64{0, 1, 0, 0} {
		bounds := skip.Bounds{Min: value.Int(int64(v)), Max: value.Int(int64(v))}
		require.Equal(t, want, d.Reach(d.BoxOf(&skip.Stats{Rows: 1, Columns: []skip.Bounds{bounds}})), v)
	}
}

func TestNullsAreApartFromValues(t *testing.T) {
	isNull := expect(even, 1, func(int) workload.Term { return workload.Term{Null: true} })
	notNull := expect(even, 1, func(int) workload.Term { return between(0, 1) })
	for side, want := range map[Side][]float64{OnlyNulls: {1, 0}, {0.2, 0.3, true}: {1, 1}, {0.2, 0.3, false}: {0, 1}} {
		require.Equal(t, want, []float64{isNull.Reach(Box{side}), notNull.Reach(Box{side})}, side)
	}
}
