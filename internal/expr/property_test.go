package expr_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flightd/internal/conform/cast"
	"flightd/internal/expr"
	"flightd/internal/expr/exprtest"
	"flightd/internal/predicate"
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
		got, err := f.Select(table.Project(f.Fields()), nil)
		require.NoError(t, err, text)
		require.Equal(t, want, got, "%s on %v", text, table.Columns)

		odd := []int32{}
		for row := 1; row < table.Rows; row += 2 {
			odd = append(odd, int32(row))
		}
		got, err = f.Select(table.Project(f.Fields()), odd)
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

func TestValuesAndKeysOrderAlike(t *testing.T) {
	forOrderableArrays(t, func(t *testing.T, a arrow.Array) {
		cells, words := exprtest.Cells(a), make([]uint64, a.Len())
		hasWords := value.OrderKeys(a, words)
		key := func(row int) []byte { return value.AppendKey(nil, []arrow.Array{a, a}, row) }
		for i := range cells {
			for j := range cells {
				want := exprtest.Compare(cells[i], cells[j])
				got := []int{value.Compare(value.At(a, i), value.At(a, j)), bytes.Compare(key(i), key(j))}
				if hasWords && cells[i] != nil && cells[j] != nil {
					got = append(got, cmp.Compare(words[i], words[j]))
				}
				if slices.Min(got) != want || slices.Max(got) != want {
					t.Fatalf("%v against %v: got %v, want %d", cells[i], cells[j], got, want)
				}
			}
		}
	})
}

func TestValuesSurviveStorage(t *testing.T) {
	forOrderableArrays(t, func(t *testing.T, a arrow.Array) {
		for row := range a.Len() {
			v := value.At(a, row)
			data := v.Append(nil)
			got, rest, err := value.Decode(append(data, 7))
			require.NoError(t, err)
			if v.Float() == 0 && vec.IsFloat(a.DataType()) && !v.IsNull() {
				v = value.Float(0) // Both zeros are stored as one.
			}
			require.Equal(t, v, got)
			require.Equal(t, []byte{7}, rest)
			_, _, err = value.Decode(data[:len(data)-1])
			require.Error(t, err)
		}
	})
}

func TestWideningKeepsValuesAndKeys(t *testing.T) {
	forOrderableArrays(t, func(t *testing.T, a arrow.Array) {
		for _, to := range orderableTypes() {
			if !vec.CanWiden(a.DataType(), to) {
				continue
			}
			wider, err := cast.Widen(a, to, "a")
			require.NoError(t, err)
			for row := range a.Len() {
				require.Zero(t, value.Compare(value.At(a, row), value.At(wider, row)))
				if !arrow.IsDecimal(to.ID()) {
					require.Equal(t, value.AppendKey(nil, []arrow.Array{a}, row), value.AppendKey(nil, []arrow.Array{wider}, row))
				}
			}
		}
	})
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
			set, err := expr.ParseAssignment("?", expr.NewParams([]json.RawMessage{param}), nil, table.Fields[0])
			require.NoError(t, err)
			stored, err := set.Eval(vec.Batch{Rows: 1})
			require.NoError(t, err)
			require.Equal(t, v, value.At(stored, 0), "%s", param)
			require.Contains(t, selected(t, table, "x IS NOT DISTINCT FROM ?", string(param)), int32(row))
		}
	})
}

func TestKeySetFindsExactlyItsKeys(t *testing.T) {
	types := orderableTypes()
	exprtest.Check(t, 3, func(t *rapid.T, rng *rand.Rand) {
		var table exprtest.Table
		for _, name := range []string{"a", "b"}[:1+rng.IntN(2)] {
			table = table.With(name, testgen.Array(rng, types[rng.IntN(len(types))], 30))
		}
		keys, added := predicate.NewKeySet(table.Fields), map[string]bool{}
		key := func(row int) string { return string(value.AppendKey(nil, table.Columns, row)) }
		for row := range 10 {
			if !added[key(row)] && !slices.ContainsFunc(table.Columns, func(a arrow.Array) bool { return a.IsNull(row) }) {
				added[key(row)] = true
				require.NoError(t, keys.Add(table.Slice(row, row+1).Columns))
			}
		}
		got, err := keys.Filter().Select(table.Batch, nil)
		require.NoError(t, err)
		for row := range table.Rows {
			require.Equal(t, added[key(row)], slices.Contains(got, int32(row)))
		}
	})
}
