package expr_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flightd/internal/expr"
	"flightd/internal/expr/exprtest"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
)

func TestSelectAgreesWithNaiveEvaluation(t *testing.T) {
	exprtest.Check(t, 25, func(t *rapid.T, rng *rand.Rand) {
		table := exprtest.Random(rng, 1+rng.IntN(24))
		text, want := exprtest.Filter(rng, table)
		f, err := expr.ParseFilter(text, nil, table.Fields)
		require.NoError(t, err, text)
		got, err := f.Select(vec.ColumnsOf(table.Project(f.Fields())), nil)
		require.NoError(t, err, text)
		require.Equal(t, want, got, "%s on %v", text, table.Columns)

		odd := []int32{}
		for row := 1; row < table.Rows; row += 2 {
			odd = append(odd, int32(row))
		}
		got, err = f.Select(vec.ColumnsOf(table.Project(f.Fields())), odd)
		require.NoError(t, err)
		require.Equal(t, slices.DeleteFunc(want, func(row int32) bool { return row%2 == 0 }), got, text)
	})
}

func orderableTypes() []arrow.DataType {
	return slices.DeleteFunc(testgen.PlainTypes(), func(t arrow.DataType) bool { return !value.Orderable(t) })
}

func forOrderableArrays(t *testing.T, test func(t *testing.T, a arrow.Array)) {
	for _, typ := range orderableTypes() {
		t.Run(typ.String(), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 2))
			for range 5 {
				test(t, testgen.Array(rng, typ, 20))
			}
		})
	}
}

func TestJSONIsTheSameValueAsAParameter(t *testing.T) {
	forOrderableArrays(t, func(t *testing.T, a arrow.Array) {
		table := exprtest.Table{}.With("x", a)
		for row := range a.Len() {
			v := value.At(a, row)
			param, err := json.Marshal(v.JSON(a.DataType()))
			require.NoError(t, err)
			if a.DataType().ID() == arrow.TIMESTAMP && max(v.Float(), -v.Float()) > 1e16 {
				continue // past the years that can be written
			}
			params, err := decode(string(param))
			require.NoError(t, err)
			stored, err := assign(table, table.Fields[0], "?", params...)
			require.NoError(t, err)
			require.Equal(t, v, value.At(stored, 0), "%s", param)
			require.Contains(t, selected(t, table, "x IS NOT DISTINCT FROM ?", string(param)), int32(row))
		}
	})
}
