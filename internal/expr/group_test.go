package expr_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flightd/internal/expr"
	"flightd/internal/expr/exprtest"
	"flightd/internal/predicate"
	"flightd/internal/vec"
)

func TestListsOfKeysAgreeWithNaiveEvaluation(t *testing.T) {
	exprtest.Check(t, 5, func(t *rapid.T, rng *rand.Rand) {
		table := exprtest.Random(rng, 1+rng.IntN(40))
		text, want := exprtest.KeyFilter(rng, table)
		f, err := expr.ParseFilter(text, nil, table.Fields)
		require.NoError(t, err, text)
		got, err := f.Select(vec.ColumnsOf(table.Project(f.Fields())), nil)
		require.NoError(t, err, text)
		require.Equal(t, want, got, "%s on %v", text, table.Columns)
	})
}

// keyList returns a table of pairs, and a filter for 2,000 of them.
func keyList(rows int) (table exprtest.Table, filter string) {
	rng := rand.New(rand.NewPCG(1, 2))
	a, b, terms := make([]int64, rows), make([]int64, rows), make([]string, 2000)
	for i := range a {
		a[i], b[i] = rng.Int64N(1000), rng.Int64N(100_000)
	}
	for i := range terms {
		terms[i] = fmt.Sprintf("(a = %d AND b = %d)", a[i], b[i])
	}
	return table.With("a", vec.NewFixed(number.Int64, nil, a)).With("b", vec.NewFixed(number.Int64, nil, b)), strings.Join(terms, " OR ")
}

func TestAListOfKeysIsTestedByColumnFirst(t *testing.T) {
	table, list := keyList(2000)
	for filter, rows := range map[string]int{list: 2000, "NOT (" + list + ")": 0} {
		f, err := expr.ParseFilter(filter, nil, table.Fields)
		require.NoError(t, err)
		terms := f.Condition().Terms
		require.Len(t, terms, 1)
		require.Len(t, terms[0].Terms, 3)
		require.Len(t, selected(t, table, filter), rows)
	}
}

func BenchmarkListOfKeys(b *testing.B) {
	table, list := keyList(8192)
	filters := map[string]*predicate.Filter{}
	for name, text := range map[string]string{"or": list, "not": "NOT (" + list + ")"} {
		f, err := expr.ParseFilter(text, nil, table.Fields)
		require.NoError(b, err)
		filters[name] = f
	}
	for name, f := range filters {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := f.Select(vec.ColumnsOf(table.Batch), nil)
				require.NoError(b, err)
			}
		})
	}
}
