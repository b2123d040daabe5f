package expr_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/expr/exprtest"
	"flightd/internal/fault"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
)

func compile(t require.TestingT, table exprtest.Table, source string) *expr.Compiled {
	u, err := expr.Parse(source, nil)
	require.NoError(t, err, source)
	c, err := u.Compile(table.Fields)
	require.NoError(t, err, source)
	return c
}

func requireCells(t require.TestingT, want []exprtest.Cell, got vec.Column, source string) {
	require.Equal(t, len(want), got.Len(), source)
	for row, cell := range exprtest.Cells(got.Plain(nil)) {
		if exprtest.Compare(want[row], cell) != 0 {
			require.Fail(t, "wrong value", "row %d of %s: want %v, got %v", row, source, want[row], cell)
		}
	}
}

func TestEveryEncodingAgreesWithNaiveEvaluation(t *testing.T) {
	exprtest.Check(t, 8, func(t *rapid.T, rng *rand.Rand) {
		table, source, cells := exprtest.Expression(rng, 1+rng.IntN(12))
		c := compile(t, table, source)
		// Repeats make a dictionary pay, and at times fill several chunks.
		var rows []int32
		var want []exprtest.Cell
		for range max(60, 2500*vec.Bit(rng.IntN(100) == 0)) {
			if row := rng.IntN(table.Rows); cells[row] != (exprtest.Overflow{}) {
				rows, want = append(rows, int32(row)), append(want, cells[row])
			}
		}
		for range 3 {
			// The entries of the rows that overflow stay in the dictionaries.
			in, arena := exprtest.Encoded(rng, table.Project(c.Fields())), new(vec.Arena)
			_, err := c.Compute(arena, in)
			require.Equal(t, slices.Contains(cells, exprtest.Cell(exprtest.Overflow{})), err != nil, "%s on %v: %v", source, table.Columns, err)
			for i := range in.Columns {
				in.Columns[i] = in.Columns[i].Take(nil, rows)
			}
			in.Rows = len(rows)
			arena.Reset()
			got, err := c.Compute(arena, in)
			require.NoError(t, err, source)
			requireCells(t, want, got, source)
		}
	})
}

func TestConditionsAsValuesAgreeWithNaiveEvaluation(t *testing.T) {
	exprtest.Check(t, 5, func(t *rapid.T, rng *rand.Rand) {
		table := exprtest.Random(rng, 1+rng.IntN(40))
		source, want := exprtest.Filter(rng, table)
		// Inside a CASE, the condition is evaluated and not lowered.
		f, err := expr.ParseFilter("CASE WHEN "+source+" THEN 1 END = 1", nil, table.Fields)
		require.NoError(t, err, source)
		got, err := f.Select(exprtest.Encoded(rng, table.Project(f.Fields())), nil)
		require.NoError(t, err, source)
		require.Equal(t, want, got, "%s on %v", source, table.Columns)
	})
}

// A typed loop sees a column, and the function of boxed values sees a constant.
func TestLoopsAgreeWithConstants(t *testing.T) {
	sources := []string{"x / 3", "x * x", "x % 2.5e0", "-x", "x + 1", "x - x", "x + INTERVAL '1.5 seconds'", "x < x * 2e0"}
	for _, to := range []string{"TINYINT", "UBIGINT", "BIGINT", "DECIMAL(9, 1)", "DECIMAL(38, 12)", "FLOAT", "DOUBLE", "DATE", "timestamp(ms)", "time(s)"} {
		sources = append(sources, "TRY_CAST(x AS "+to+")")
	}
	rng, compared := rand.New(rand.NewPCG(3, 4)), 0
	for _, typ := range orderableTypes() {
		table := exprtest.Table{}.With("x", testgen.Array(rng, typ, 8))
		for _, source := range sources {
			u, err := expr.Parse(source, nil)
			require.NoError(t, err)
			c, err := u.Compile(table.Fields)
			for row := 0; row < table.Rows && err == nil; row++ {
				one := table.Slice(row, row+1)
				got, gotErr := c.Eval(one)
				want, wantErr := evalWithSubqueries(t, exprtest.Table{Batch: vec.Batch{Rows: 1}}, strings.ReplaceAll(source, "x", "(SELECT 0)"), one)
				require.Equal(t, wantErr != nil, gotErr != nil, "%s of %v: %v, %v", source, one.Columns, wantErr, gotErr)
				if compared++; gotErr == nil {
					require.Zero(t, value.Compare(value.At(want, 0), value.At(got, 0)), "%s of %v: want %v, got %v", source, one.Columns, want, got)
				}
			}
		}
	}
	require.Greater(t, compared, 2000)
}

// typeAndRows writes a result as its type and its rows.
func typeAndRows(a arrow.Array) string {
	rows := make([]string, a.Len())
	for row := range rows {
		if rows[row] = value.At(a, row).Format(a.DataType()); a.IsNull(row) || a.DataType().ID() == arrow.NULL {
			rows[row] = "null"
		} else if !value.Orderable(a.DataType()) {
			rows[row] = a.ValueStr(row)
		}
	}
	name := strings.NewReplacer(" nullable", "", ",", "", "item: ", "", "items_nullable", "").Replace(a.DataType().String())
	return name + ": " + strings.Join(rows, " | ")
}

func nestedSample(t testing.TB) exprtest.Table {
	table := sample(t)
	add := func(name string, typ arrow.DataType, values string) {
		table = table.With(name, vec.Slice(exprtest.Array(t, typ, "[null, "+values+", null]"), 1, 5))
	}
	add("l", arrow.ListOf(number.Int32), `[1, null, 3], [], [127]`)
	add("pair", arrow.FixedSizeListOf(2, number.Float32), `[0.1, 2], null, [3, 4]`)
	add("m", arrow.MapOf(text, number.Int64), `[{"key": "a", "value": 1}, {"key": "it's", "value": 2}], [], [{"key": "a", "value": null}]`)
	add("who", testgen.Struct("name", text, "born", fixed.Date32), `{"name": "Ann", "born": "2000-01-02"}, {"name": "7"}, null`)
	return table
}

// A line of values.txt is an expression, any parameters, and its result or "error: " and a part of the message.
// An expression may start with the name of the column whose new value it is, and ":=".
func TestValues(t *testing.T) {
	table := nestedSample(t)
	script(t, "values.txt", func(source string, params []string, want string) {
		var target column.Field
		if name, rest, found := strings.Cut(source, " := "); found {
			source, target = rest, table.Fields[slices.IndexFunc(table.Fields, func(f column.Field) bool { return f.Name == name })]
		}
		values, err := decode(params...)
		require.NoError(t, err)
		got, err := assign(table, target, source, values...)
		if message, fails := strings.CutPrefix(want, "error: "); fails {
			assert.ErrorIs(t, err, fault.ErrInvalid, source)
			assert.ErrorContains(t, err, message, source)
		} else if assert.NoError(t, err, source) {
			assert.Equal(t, want, typeAndRows(got), source)
		}
	})
}

func TestNestedValuesPassThroughChoices(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, typ := range testgen.PlainTypes() {
		a, b := testgen.Array(rng, typ, 20), testgen.Array(rng, typ, 20)
		table, want := exprtest.Table{}.With("a", a).With("b", b), testgen.Rows([]arrow.Array{a})
		for row, other := range testgen.Rows([]arrow.Array{b}) {
			if a.IsNull(row) {
				want[row] = other
			}
		}
		for _, source := range []string{"coalesce(a, b)", "CASE WHEN a IS NULL THEN [a, b][2] ELSE {'x': a}.x END"} {
			c := compile(t, table, source)
			got, err := c.Eval(table.Project(c.Fields()))
			require.NoError(t, err, "%s of %s", source, typ)
			require.Equal(t, want, testgen.Rows([]arrow.Array{got}), "%s of %s", source, typ)
		}
	}
}

func TestResultsKeepTheirEncodings(t *testing.T) {
	entries := exprtest.Array(t, text, `["7", "a", "8"]`)
	names := vec.Column{Type: text, Values: exprtest.Array(t, number.Uint16, `[0, 2, null, 0, 2]`), Entries: entries}
	prices := vec.Column{Type: money, Values: exprtest.Array(t, number.Int16, `[100, 250, 1, null, -5]`)}
	table := exprtest.Table{}.With("name", names.Plain(nil)).With("price", prices.Plain(nil))
	compute := func(source string, in vec.Column) vec.Column {
		out, err := compile(t, table, source).Compute(new(vec.Arena), vec.Columns{Rows: in.Len(), Columns: []vec.Column{in}})
		require.NoError(t, err, source)
		return out
	}
	require.Equal(t, names, compute("name", names))
	require.Same(t, names.Values, compute("upper(name) || '!'", names).Values)

	filled := compute("coalesce(nullif(name, '8'), CASE WHEN name IS NULL THEN 'none' END)", names)
	require.Zero(t, filled.Entries.NullN())
	require.Equal(t, "utf8: 7 | null | none | 7 | null", typeAndRows(filled.Plain(nil)))
	require.Equal(t, "int32: 7 | 8 | null | 7 | 8", typeAndRows(compute("name::INT", names).Plain(nil)), "no row has the entry that fails")

	product := compute("price * (1 - price) * (1 + price)", prices)
	require.True(t, product.Narrow())
	require.Equal(t, "decimal(36 6): 0.000000 | -13.125000 | 0.009999 | null | -0.049875", typeAndRows(product.Plain(nil)))
}

func TestLargeValuesAreComputedAFewRowsAtATime(t *testing.T) {
	long := strings.Repeat("x", 300_000)
	table := exprtest.Table{}.With("s", exprtest.Array(t, text, fmt.Sprintf(`["%s", "a", null, "%[1]s", "%[1]s", "%[1]s"]`, long)))
	c := compile(t, table, "length([{'a': s || s}, {'a': greatest(s, s || s)}][2].a)")
	got, err := c.Eval(table.Batch)
	require.NoError(t, err)
	require.Equal(t, []int64{600_000, 2}, got.(*array.Int64).Int64Values()[:2])
	require.Equal(t, "int64: 600000 | 2 | null | 600000 | 600000 | 600000", typeAndRows(got))
}

func TestOrderedCategoriesRank(t *testing.T) {
	levels := exprtest.Array(t, text, `["low", "medium", "high"]`)
	table := exprtest.Table{}.With("u", exprtest.Array(t, text, `["high", null, "low"]`))
	table.Fields[0].Order = column.OrderOf(&arrow.DictionaryType{IndexType: number.Int8, ValueType: text, Ordered: true}, levels)
	for source, want := range map[string]string{
		"u":                     "int64: 2 | null | 0",
		"coalesce(u, 'medium')": "int64: 2 | 1 | 0",
		"greatest(u, 'medium')": "int64: 2 | 1 | 1",
		"nullif(u, 'low')":      "int64: 2 | null | null",
		"CASE WHEN u IS NULL THEN 'low' ELSE u END":  "int64: 2 | 0 | 0",
		"CASE WHEN u IS NULL THEN 'none' ELSE u END": "",
		"u::VARCHAR": "",
	} {
		ranked, categories := compile(t, table, source).Ranked()
		if want == "" {
			require.Nil(t, ranked, source)
			continue
		}
		got, err := ranked.Eval(table.Batch)
		require.NoError(t, err)
		require.Equal(t, want, typeAndRows(got), source)
		require.Same(t, levels, categories)
		require.True(t, ranked.Fields()[0].Ranked)
	}
}

func TestColumnNamesOnlyABareColumn(t *testing.T) {
	for source, want := range map[string]string{"date": "date", "(who).born": "who.born", "who['name']": "who.name", "tiny::INT": "", "i + 0": ""} {
		in, _ := compile(t, nestedSample(t), source).Column()
		require.Equal(t, want, in.Name, source)
	}
}

// BenchmarkCompute runs the expressions of TPC-H's Q1 and Q6 on one row group, as the cache holds it.
func BenchmarkCompute(b *testing.B) {
	const rows = 8192
	rng, amount := rand.New(rand.NewPCG(1, 1)), &arrow.Decimal128Type{Precision: 15, Scale: 2}
	prices, discounts, taxes := make([]int32, rows), make([]int8, rows), make([]int8, rows)
	for i := range rows {
		prices[i], discounts[i], taxes[i] = rng.Int32N(1e7), int8(rng.IntN(11)), int8(rng.IntN(9))
	}
	columns := []vec.Column{
		{Type: amount, Values: vec.NewFixed(number.Int32, nil, prices)},
		{Type: amount, Values: vec.NewFixed(number.Int8, nil, discounts)},
		{Type: amount, Values: vec.NewFixed(number.Int8, nil, taxes)},
	}
	table := exprtest.Table{}.With("price", columns[0].Plain(nil)).With("discount", columns[1].Plain(nil)).With("tax", columns[2].Plain(nil))
	for _, c := range [][2]string{
		{"q1", "price * (1 - discount) * (1 + tax)"},
		{"q6", "price * discount"},
		{"case", "CASE WHEN price > 50000 THEN discount ELSE 0 END"},
		{"float", "price / (1 + discount)"},
	} {
		b.Run(c[0], func(b *testing.B) {
			compiled, arena := compile(b, table, c[1]), new(vec.Arena)
			for b.Loop() {
				arena.Reset()
				if _, err := compiled.Compute(arena, vec.Columns{Rows: rows, Columns: columns}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}
