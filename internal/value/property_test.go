package value_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/conform/cast"
	"flightd/internal/expr/exprtest"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
)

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

func TestARowIsTheSameParameterAsItsJSON(t *testing.T) {
	check := func(t *testing.T, a arrow.Array, row int, asJSON any) {
		text, err := json.Marshal(asJSON)
		require.NoError(t, err)
		want, err := value.DecodeParams([]json.RawMessage{text})
		require.NoError(t, err)
		got, err := value.ParamAt(a, row)
		require.NoError(t, err)
		require.Equal(t, want[0], got, "%s", text)
		encoded, err := json.Marshal(got)
		require.NoError(t, err)
		require.Equal(t, string(text), string(encoded))
	}
	forOrderableArrays(t, func(t *testing.T, a arrow.Array) {
		for row := range a.Len() {
			v := value.At(a, row)
			asJSON := v.JSON(a.DataType())
			if value.ZoneName(a.DataType()) != "" && !v.IsNull() { // Any offset may spell the instant.
				p, _ := value.ParamAt(a, row)
				asJSON = p.Value.Text()
				if instant, err := value.Parse(a.DataType(), p.Value.Text()); v.Time().Year() < 1e9 && v.Time().Year() > -1e9 {
					require.NoError(t, err)
					require.Zero(t, value.Compare(v, instant), "%s", asJSON)
				}
			}
			check(t, a, row, asJSON)
		}
	})
	lists := exprtest.Array(t, arrow.ListOf(arrow.PrimitiveTypes.Int8), `[[1, null], [], null]`)
	for row, asJSON := range []any{[]any{1, nil}, []any{}, nil} {
		check(t, lists, row, asJSON)
	}
	check(t, exprtest.Array(t, testgen.Struct("a", arrow.Null), `[{}]`), 0, map[string]any{"a": nil})
	_, err := value.ParamAt(exprtest.Array(t, arrow.FixedWidthTypes.MonthInterval, `[{"months": 1}]`), 0)
	require.ErrorContains(t, err, "fits only INSERT")
}
