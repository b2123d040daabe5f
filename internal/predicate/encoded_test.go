package predicate

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// requireRangesAgree tests random ranges, on random runs of rows, against the plain comparison.
func requireRangesAgree[T int8 | int16 | int32 | uint8 | uint16 | uint32](t *testing.T, stored, declared arrow.DataType) {
	rng := rand.New(rand.NewPCG(1, 2))
	// Most numbers lie next to a power of two, where lanes carry and wrap.
	number := func() int64 { return int64(1-2*rng.IntN(2))<<rng.IntN(8*vec.Width(stored)+2) + rng.Int64N(5) - 2 }
	for range 500 {
		values := make([]T, 50)
		for i := range values {
			values[i] = T(number())
		}
		sorted := rng.IntN(4) == 0
		if sorted {
			slices.Sort(values)
		}
		c := vec.Column{Type: declared, Values: vec.NewFixed(stored, nil, values)}
		set := combine(And, []Set{Comparing(Greater|Equal, value.Int(number()), 0), Comparing(Comparison(1+rng.IntN(6)), value.Int(number()), 0)})
		if rng.IntN(2) == 0 {
			set = set.Complement()
		}
		rows := vec.AppendRange(nil, rng.Int32N(10), 10+rng.Int32N(41))
		want := slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return !set.Has(value.Int(int64(values[row]))) })
		require.Equal(t, want, columnLoop(declared, set)(c, slices.Clone(rows)), "%v in %v", values, set)
		if sorted {
			require.Equal(t, want, search(c, &set, rows))
		}
		require.Equal(t, sorted && arrow.IsSignedInteger(stored.ID()), IsSorted(c))
	}
}

func TestNarrowIntegersCompareInTheirOwnWidth(t *testing.T) {
	n := arrow.PrimitiveTypes
	requireRangesAgree[int8](t, n.Int8, n.Int8)
	requireRangesAgree[int8](t, n.Int8, n.Int64)
	requireRangesAgree[int16](t, n.Int16, &arrow.Decimal128Type{Precision: 38})
	requireRangesAgree[int32](t, n.Int32, &arrow.Decimal128Type{Precision: 18})
	requireRangesAgree[uint8](t, n.Uint8, n.Uint8)
	requireRangesAgree[uint16](t, n.Uint16, n.Uint16)
	requireRangesAgree[uint32](t, n.Uint32, n.Uint32)
}

// BenchmarkRange keeps about a third of a row group. Only 64-bit values are tested one at a time.
func BenchmarkRange(b *testing.B) {
	rng, values := rand.New(rand.NewPCG(1, 2)), make([]int64, 8192)
	for i := range values {
		values[i] = rng.Int64N(100)
	}
	n := arrow.PrimitiveTypes
	for _, a := range []arrow.Array{
		vec.NewFixed(n.Int8, nil, vec.Convert[int8](values)), vec.NewFixed(n.Int16, nil, vec.Convert[int16](values)),
		vec.NewFixed(n.Int32, nil, vec.Convert[int32](values)), vec.NewFixed(n.Int64, nil, values),
	} {
		b.Run(a.DataType().Name(), func(b *testing.B) {
			keep, rows := columnLoop(n.Int64, Range(value.Int(10), value.Int(43))), []int32(nil)
			for b.Loop() {
				rows = keep(vec.Column{Type: n.Int64, Values: a}, vec.AppendRows(rows[:0], a.Len()))
			}
		})
	}
}
