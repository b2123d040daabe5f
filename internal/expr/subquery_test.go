package expr_test

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flightd/internal/expr"
	"flightd/internal/expr/exprtest"
	"flightd/internal/expr/syntax"
	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// withSubqueries parses an expression in which (SELECT n) stands for the nth batch.
func withSubqueries(t require.TestingT, source string, rows ...vec.Batch) *expr.Unbound {
	p := syntax.NewParser(source)
	p.Subquery = func() int {
		p.Require("SELECT")
		index, _ := strconv.Atoi(p.Next().Text)
		return index
	}
	tree := p.Expression()
	require.NoError(t, p.Err(), source)
	return &expr.Unbound{Source: source, Tree: tree, Subqueries: rows}
}

func evalWithSubqueries(t require.TestingT, table exprtest.Table, source string, rows ...vec.Batch) (arrow.Array, error) {
	c, err := withSubqueries(t, source, rows...).Compile(table.Fields)
	if err != nil {
		return nil, err
	}
	return c.Eval(table.Project(c.Fields()))
}

func TestInSubqueryHasTheNullRulesOfSQL(t *testing.T) {
	types := []arrow.DataType{number.Int8, number.Uint64, number.Float32, money}
	exprtest.Check(t, 2, func(t *rapid.T, rng *rand.Rand) {
		names := []string{"a", "b", "c"}[:1+rng.IntN(3)]
		// A zero stands for NULL.
		draw := func(rows int) (table exprtest.Table, cells [][3]int) {
			cells = make([][3]int, rows)
			for i, name := range names {
				texts, least := make([]string, rows), rng.IntN(2)
				for row := range cells {
					cells[row][i] = least + rng.IntN(3)
					texts[row] = strings.Replace(strconv.Itoa(cells[row][i]), "0", "null", 1)
				}
				table = table.With(name, exprtest.Array(t, types[rng.IntN(len(types))], "["+strings.Join(texts, ",")+"]"))
			}
			return table, cells
		}
		table, rows := draw(20)
		subquery, tuples := draw(rng.IntN(5))
		want := map[string][]int32{"TRUE": {}, "FALSE": {}, "NULL": {}}
		for row, cells := range rows {
			best := 0
			for _, tuple := range tuples {
				all := 2
				for i := range names {
					if cells[i] == 0 || tuple[i] == 0 {
						all = min(all, 1)
					} else if cells[i] != tuple[i] {
						all = 0
					}
				}
				best = max(best, all)
			}
			result := [...]string{"FALSE", "NULL", "TRUE"}[best]
			want[result] = append(want[result], int32(row))
		}
		for result, rows := range want {
			source := "((" + strings.Join(names, ", ") + ") IN (SELECT 0)) IS " + result
			f, err := withSubqueries(t, source, subquery.Batch).Filter(table.Fields)
			require.NoError(t, err)
			got, err := f.Select(exprtest.Encoded(rng, table.Project(f.Fields())), nil)
			require.NoError(t, err)
			require.Equal(t, rows, got, "%s of %v in %v", source, table.Columns, subquery.Columns)
		}
	})
}

func TestListsOfRowsAndSubqueriesCanSkip(t *testing.T) {
	table := sample(t)
	keys := exprtest.Table{}.With("x", exprtest.Array(t, number.Int8, `[2, 5]`)).With("y", exprtest.Array(t, text, `["a", "b"]`))
	var excludes func(c *predicate.Condition) bool // whether no row with i = 3 can pass
	excludes = func(c *predicate.Condition) bool {
		for _, term := range c.Terms {
			if excludes(term) == (c.Op == predicate.And) {
				return c.Op == predicate.And
			}
		}
		return c.Op == predicate.Or || c.Op == predicate.Within && c.Leaf.Column == 1 && !c.Set.Has(value.Int(3))
	}
	for source, want := range map[string]bool{
		"i IN (SELECT 0)": true, "(i, name) IN (SELECT 1)": true, "(i, name) IN ((2, 'a'), (5, 'b'))": true,
		"(i, name) = (2, 'a')": true, "(i, name) > (5, 'a')": true, "list_contains([2, 5], i)": true, "i NOT IN (SELECT 0)": false,
	} {
		f, err := withSubqueries(t, source, keys.Project(keys.Fields[:1]), keys.Batch).Filter(table.Fields)
		require.NoError(t, err)
		require.Equal(t, want, excludes(f.Condition()), source)
	}
}

func TestASubqueryElsewhereIsOneValue(t *testing.T) {
	table := nestedSample(t)
	one := func(name string, from, to int) vec.Batch {
		return table.Project(compile(t, table, name).Fields()).Slice(from, to)
	}
	rows := []vec.Batch{one("amount", 0, 1), one("amount", 0, 0), one("amount", 0, 2), one("l", 0, 1), table.Slice(0, 1)}
	for source, want := range map[string]string{
		"tiny * (SELECT 0)": "decimal(13 2): -192.00 | 0.00 | 190.50 | null",
		"(SELECT 1)":        "decimal(10 2): null | null | null | null",
		"(SELECT 3)[i]":     "int32: 1 | null | null | null",
	} {
		got, err := evalWithSubqueries(t, table, source, rows...)
		require.NoError(t, err)
		require.Equal(t, want, typeAndRows(got))
	}
	for source, want := range map[string]string{
		"(SELECT 2)": "more than one row", "(SELECT 4)": "must have one column", "(i, u) IN (SELECT 0)": "2, not 1", "name IN (SELECT 0)": "cannot compare",
	} {
		_, err := evalWithSubqueries(t, table, source, rows...)
		require.ErrorContains(t, err, want)
	}
}

func BenchmarkBindSubquery(b *testing.B) {
	rng, ids := rand.New(rand.NewPCG(1, 1)), make([]int64, 1_000_000)
	for i := range ids {
		ids[i] = rng.Int64N(1e9)
	}
	u := withSubqueries(b, "customer_id IN (SELECT 0)", vec.Batch{Rows: len(ids), Columns: []arrow.Array{vec.NewFixed(number.Int64, nil, ids)}})
	fields := exprtest.Sales().Fields
	b.ReportAllocs()
	for b.Loop() {
		_, err := u.Filter(fields)
		require.NoError(b, err)
	}
}
