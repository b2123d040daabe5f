package cast_test

import (
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"flightd/internal/conform/cast"
	"flightd/internal/testgen"
	"flightd/internal/vec"
)

var number = arrow.PrimitiveTypes

func rows(a arrow.Array) []string { return testgen.Rows([]arrow.Array{a}) }

func requireWidens(t *testing.T, a arrow.Array, to arrow.DataType, want []string) {
	t.Helper()
	got, err := cast.Widen(a, to, "x")
	require.NoError(t, err)
	require.True(t, arrow.TypeEqual(to, got.DataType()))
	require.Equal(t, want, rows(got))
	require.NoError(t, array.ValidateFull(got))
	require.Equal(t, strings.Count("\n"+strings.Join(want, "\n"), "\nnull"), got.NullN())
}

func TestNullWidensToAnything(t *testing.T) {
	for _, dtype := range testgen.PlainTypes() {
		require.True(t, arrow.TypeEqual(dtype, vec.Plain(dtype)))
		require.True(t, vec.CanWiden(arrow.Null, dtype))
		requireWidens(t, vec.Nulls(arrow.Null, 2), dtype, []string{"null", "null"})
	}
}

func TestWidenKeepsValues(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 0))
	types := append(testgen.PlainTypes(), arrow.ListOf(number.Int64), arrow.FixedSizeListOf(3, number.Float64),
		testgen.Struct("x", number.Float32, "label", arrow.Null), arrow.MapOf(arrow.BinaryTypes.String, number.Uint8))
	for _, from := range types {
		for _, to := range types {
			if !vec.CanWiden(from, to) {
				continue
			}
			a := testgen.Array(rng, from, 40)
			want := rows(a)
			if narrow, ok := from.(arrow.DecimalType); ok {
				zeros := strings.Repeat("0", int(to.(arrow.DecimalType).GetScale()-narrow.GetScale()))
				for i, digits := range want {
					if scaled, ok := new(big.Int).SetString(digits+zeros, 10); ok {
						want[i] = scaled.String()
					}
				}
			}
			requireWidens(t, a, to, want)
		}
	}
}

func BenchmarkNumbers(b *testing.B) {
	const n = 8192
	whole, cents := make([]int32, n), make([][2]int64, n)
	for i := range whole {
		whole[i], cents[i][0] = int32(i), int64(i)
	}
	integers, money := vec.NewFixed(number.Int32, nil, whole), &arrow.Decimal128Type{Precision: 12, Scale: 2}
	decimals, floats := vec.NewFixed(money, nil, cents), vec.NewFixed(number.Float64, nil, vec.Convert[float64](whole))
	for _, c := range []struct {
		from arrow.Array
		to   arrow.DataType
	}{
		{integers, number.Int64}, {integers, number.Float64}, {floats, number.Int64}, {integers, money},
		{floats, money}, {decimals, number.Float64}, {decimals, &arrow.Decimal128Type{Precision: 20, Scale: 4}},
	} {
		b.Run(c.from.DataType().Name()+" to "+c.to.Name(), func(b *testing.B) {
			for b.Loop() {
				_, err := cast.Widen(c.from, c.to, "x")
				require.NoError(b, err)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/row")
		})
	}
}
