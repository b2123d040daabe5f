package skip_test

import (
	"cmp"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flightd/internal/expr/exprtest"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/skip"
)

func TestSumsAreExact(t *testing.T) {
	exprtest.Check(t, 10, func(t *rapid.T, rng *rand.Rand) {
		table := exprtest.Random(rng, 1+rng.IntN(20))
		a, cut := table.Columns[0], rng.IntN(table.Rows)
		if vec.IsFloat(a.DataType()) {
			return
		}
		var want *big.Rat
		for _, cell := range exprtest.Cells(a) {
			if id := a.DataType().ID(); cell != nil && (arrow.IsInteger(id) || arrow.IsDecimal(id)) {
				want = new(big.Rat).Add(cmp.Or(want, new(big.Rat)), cell.(*big.Rat))
			}
		}
		halves := []*skip.Stats{skip.Collect(table.Fields, table.Slice(0, cut)), skip.Collect(table.Fields, table.Slice(cut, table.Rows))}
		for _, s := range []*skip.Stats{stored(t, table), skip.Merge(halves)} {
			got := s.Columns[0].Sum
			require.Equal(t, want == nil, got.IsNull(), "%v", a)
			if want != nil {
				scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(got.Scale())), nil)
				require.Equal(t, want.String(), new(big.Rat).SetFrac(got.Unscaled(), scale).String(), "%v", a)
			}
		}
	})
}

func TestSumsOfFloatsAreFiniteOrUnknown(t *testing.T) {
	floats := func(values ...float64) *skip.Stats {
		return stored(t, exprtest.Table{}.With("x", vec.NewFixed(arrow.PrimitiveTypes.Float64, []byte{0b1101}, values)))
	}
	integers := stored(t, exprtest.Table{}.With("x", exprtest.Array(t, arrow.PrimitiveTypes.Int32, `[1, 2]`)))
	old := floats(1)
	old.Columns[0].Sum = value.Value{}
	for i, c := range []struct {
		parts []*skip.Stats
		want  value.Value
	}{
		{[]*skip.Stats{floats(1.5, math.NaN(), 2, 4)}, value.Float(7.5)},
		{[]*skip.Stats{floats(1.5), {Rows: 3}, integers}, value.Float(4.5)},
		{[]*skip.Stats{floats(1, 0, math.Inf(1))}, value.Value{}},
		{[]*skip.Stats{floats(math.NaN()), floats(1)}, value.Value{}},
		{[]*skip.Stats{floats(1), floats(math.NaN())}, value.Value{}},
		{[]*skip.Stats{floats(1e308), floats(1e308)}, value.Value{}},
		{[]*skip.Stats{floats(1), old, floats(1)}, value.Value{}},
	} {
		require.Equal(t, c.want, skip.Merge(c.parts).Columns[0].Sum, "case %d", i)
	}
}
