package aggregate

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/skip"
)

func boundsOf(a arrow.Array) skip.Bounds {
	stats := skip.NewStats(a.Len(), 1)
	stats.Add(column.Field{Type: a.DataType()}, a)
	return stats.Columns[0]
}

func TestSummariesHaveTheEffectOfTheirRows(t *testing.T) {
	answered := map[string]int{}
	for seed := range uint64(150) {
		rng := rand.New(rand.NewPCG(seed, 1))
		q := question{keys: rng.IntN(2)}
		for range q.keys + 1 {
			q.types = append(q.types, pick(rng, testgen.PlainTypes()...))
		}
		c := Call{Function: pick(rng, "count", "min", "max", "sum", "sum", "avg", "avg", "median"), Args: q.types[q.keys:], Distinct: rng.IntN(8) == 0}
		if _, err := c.Type(); err != nil {
			continue
		}
		q.calls, q.args, q.filters = []Call{c, {Function: "count"}}, [][]int{{q.keys}, nil}, []int{-1, -1}
		a, err := New(t.Context(), q.types[:q.keys], q.calls, budget.New(budget.MinBytes), "")
		require.NoError(t, err)
		batches := make([]vec.Columns, pick(rng, 1, 3, 3, 8, 8, 300))
		for i := range batches {
			rows := 1 + rng.IntN(4)
			b, s := vec.Batch{Rows: rows}, Summary{Rows: int64(rows)}
			if q.keys > 0 {
				key := vec.Take(testgen.Array(rng, q.types[0], 1), make([]int32, rows))
				b.Columns, s.Keys = []arrow.Array{key}, []value.Value{value.At(key, 0)}
			}
			b.Columns = append(b.Columns, testgen.Array(rng, c.Args[0], rows))
			s.Args, batches[i] = []skip.Bounds{boundsOf(b.Columns[q.keys]), {}}, vec.ColumnsOf(b)
			if rng.IntN(5) > 0 && a.AddSummary(s) {
				answered[c.Function]++
			} else {
				require.NoError(t, a.Add(q.input(batches[i])))
			}
		}
		got, err := q.results(a)
		a.Close()
		q.check(t, seed, batches, got, err)
	}
	require.ElementsMatch(t, []string{"count", "min", "max", "sum", "avg"}, slices.Collect(maps.Keys(answered)))
}

func TestSummariesFromBeforeAColumnWasWidened(t *testing.T) {
	cents := vec.NewFixed(&arrow.Decimal64Type{Precision: 5, Scale: 2}, nil, []int64{150, -25})
	wide := []arrow.DataType{&arrow.Decimal128Type{Precision: 30, Scale: 4}}
	a, err := New(t.Context(), nil, []Call{{Function: "min", Args: wide}, {Function: "sum", Args: wide}}, budget.New(budget.MinBytes), "")
	require.NoError(t, err)
	defer a.Close()
	require.True(t, a.AddSummary(Summary{Rows: 2, Args: slices.Repeat([]skip.Bounds{boundsOf(cents)}, 2)}))
	require.NoError(t, a.Each(func(b vec.Batch) error {
		require.Equal(t, "-0.2500", value.At(b.Columns[0], 0).Format(wide[0]))
		require.Equal(t, "1.2500", value.At(b.Columns[1], 0).Format(wide[0]))
		return nil
	}))
}
