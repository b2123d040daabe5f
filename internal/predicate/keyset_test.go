package predicate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/column"
	"flightd/internal/predicate"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// filterOf returns the filter for the keys in a batch's first rows.
func filterOf(b vec.Batch, rows int, nullsMatch bool) *predicate.Filter {
	set := predicate.NewKeySet(len(b.Columns), int64(rows), 1<<20)
	for piece := range b.Slice(0, rows).Split(3000, 1<<30) {
		set.Add(piece.Columns)
	}
	var fields []column.Field
	var keys []predicate.Key
	for i, a := range b.Columns {
		fields = append(fields, column.Field{ID: int32(i + 1), Type: a.DataType()})
		keys = append(keys, predicate.Key{Column: fields[i].Column(), NullsMatch: nullsMatch})
	}
	return set.Filter(fields, keys, nil)
}

func TestASmallKeySetFindsExactlyItsKeys(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	types := slices.DeleteFunc(testgen.PlainTypes(), func(t arrow.DataType) bool { return !value.Orderable(t) })
	for _, typ := range types {
		b := vec.Batch{Rows: 30, Columns: []arrow.Array{testgen.Array(rng, typ, 30)}}
		if rng.IntN(2) == 0 {
			b.Columns = append(b.Columns, testgen.Array(rng, types[rng.IntN(len(types))], 30))
		}
		added := map[string]bool{}
		for row := range 10 {
			added[string(value.AppendKey(nil, b.Columns, row))] = true
		}
		got, err := filterOf(b, 10, true).Select(vec.ColumnsOf(b), nil)
		require.NoError(t, err)
		for row := range b.Rows {
			require.Equal(t, added[string(value.AppendKey(nil, b.Columns, row))], slices.Contains(got, int32(row)), "%s, row %d", typ, row)
		}
	}
}

func TestALargeKeySetStillSkipsTheGapBetweenItsKeys(t *testing.T) {
	const keys, others = 20_000, 2000
	for name, of := range map[string]func(int64) value.Value{
		"int64":       value.Int,
		"string":      func(n int64) value.Value { return value.Text(fmt.Sprintf("order-%012d", n)) },
		"long string": func(n int64) value.Value { return value.Text(fmt.Sprintf("%012d", n) + strings.Repeat("x", 100)) },
	} {
		rng, typ := rand.New(rand.NewPCG(1, 2)), arrow.DataType(arrow.BinaryTypes.String)
		if name == "int64" {
			typ = arrow.PrimitiveTypes.Int64
		}
		// The keys are even numbers in two ranges, and the others odd.
		values := value.NewBuilder(typ, keys+others)
		for row := range keys + others {
			values.Set(row, of(rng.Int64N(2)*1e9+2*rng.Int64N(1e6)+int64(vec.Bit(row >= keys))))
		}
		b := vec.Batch{Rows: keys + others, Columns: []arrow.Array{values.Array()}}
		f := filterOf(b, keys, false)
		got, err := f.Select(vec.ColumnsOf(b), nil)
		require.NoError(t, err)
		require.Equal(t, vec.AppendRows(nil, keys), got[:keys], name)
		require.Less(t, len(got), keys+others/50, name)

		ranges := f.Condition().Terms[0].Set
		members, _ := ranges.Between(of(3e6), of(9e8))
		require.False(t, members, name)
		for row := range keys {
			require.True(t, ranges.Has(value.View(b.Columns[0], row)), name)
		}
	}
}
