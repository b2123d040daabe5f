package expr_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flightd/internal/expr"
	"flightd/internal/expr/exprtest"
	"flightd/internal/fault"
	"flightd/internal/predicate"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
)

var (
	number = arrow.PrimitiveTypes
	fixed  = arrow.FixedWidthTypes
	text   = arrow.BinaryTypes.String
	money  = &arrow.Decimal128Type{Precision: 10, Scale: 2}
)

// sample has four rows, and the last is null throughout.
func sample(t testing.TB) (table exprtest.Table) {
	add := func(name string, typ arrow.DataType, values string) {
		table = table.With(name, exprtest.Array(t, typ, "["+values+", null]"))
	}
	add("i", number.Int64, `1, 2, 9223372036854775807`)
	add("tiny", number.Int8, `-128, 0, 127`)
	add("u", number.Uint64, `1, 9223372036854775809, 18446744073709551615`)
	add("f", number.Float64, `0.1, -0.0, "NaN"`)
	add("single", number.Float32, `0.1, 2.5, "+Inf"`)
	add("amount", money, `"1.50", "-0.01", "99999999.99"`)
	add("name", text, `"it's", "Straße", "50%_off"`)
	add("raw", arrow.BinaryTypes.Binary, `"YQ==", "AP8=", ""`)
	add("id", &arrow.FixedSizeBinaryType{ByteWidth: 16}, `"AAECAwQFBgcICQoLDA0ODw==", null, null`)
	add("flag", fixed.Boolean, `true, false, true`)
	add("date", fixed.Date32, `"2025-01-05", "1969-12-31", "2024-02-29"`)
	add("timestamp", fixed.Timestamp_s, `"2025-01-05T10:00:00Z", "1969-12-31T23:59:59Z", "2024-02-29T00:00:00Z"`)
	add("clock", fixed.Time32s, `"00:00:00", "13:30:00", "23:59:59"`)
	add("wait", fixed.Duration_ms, `1500, -3600000, 90000000`)
	add("nothing", arrow.Null, `null, null, null`)
	add("tags", arrow.ListOf(text), `["x"], [], null`)
	add("a", testgen.Struct("b", number.Int32), `{"b": 1}, {"b": 2}, {"b": null}`)
	add("a.b", number.Int32, `2, 1, 3`)
	add("x.y", number.Int32, `7, 8, 9`)
	add("Case", number.Int32, `1, 0, 0`)
	add("case", number.Int32, `0, 1, 0`)
	return table
}

func decode(params ...string) ([]value.Param, error) {
	var texts []json.RawMessage
	for _, param := range params {
		texts = append(texts, json.RawMessage(param))
	}
	return value.DecodeParams(texts)
}

func run(table exprtest.Table, filter string, params ...string) ([]int32, error) {
	values, err := decode(params...)
	if err != nil {
		return nil, err
	}
	f, err := expr.ParseFilter(filter, values, table.Fields)
	if err != nil {
		return nil, err
	}
	return f.Select(vec.ColumnsOf(table.Project(f.Fields())), nil)
}

func selected(t *testing.T, table exprtest.Table, filter string, params ...string) []int32 {
	t.Helper()
	rows, err := run(table, filter, params...)
	require.NoError(t, err, "%.200s", filter)
	return rows
}

// A line of a script is a filter, any parameters, and what is expected, joined by " => ".
func script(t *testing.T, name string, check func(filter string, params []string, want string)) {
	for _, line := range scriptLines(t, name) {
		parts := strings.Split(line, " => ")
		check(parts[0], parts[1:len(parts)-1], parts[len(parts)-1])
	}
}

func scriptLines(t testing.TB, name string) (lines []string) {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestFilters(t *testing.T) {
	table := sample(t)
	script(t, "filters.txt", func(filter string, params []string, want string) {
		rows, err := run(table, filter, params...)
		if assert.NoError(t, err, filter) {
			assert.Equal(t, want, fmt.Sprint(rows), filter)
		}
	})
}

func TestErrorsNameTheCauseAndThePlace(t *testing.T) {
	table := sample(t)
	script(t, "errors.txt", func(filter string, params []string, want string) {
		_, err := run(table, filter, params...)
		assert.ErrorIs(t, err, fault.ErrInvalid, filter)
		assert.ErrorContains(t, err, want, filter)
	})
	for _, blank := range []string{"", " \n", "-- nothing"} {
		_, err := run(table, blank)
		assert.ErrorContains(t, err, "empty")
	}
}

func TestOnlyOfferedRowsCanOverflow(t *testing.T) {
	table := sample(t)
	f, err := expr.ParseFilter("i + 1 > 2", nil, table.Fields)
	require.NoError(t, err)
	rows, err := f.Select(vec.ColumnsOf(table.Project(f.Fields())), []int32{0, 1, 3})
	require.NoError(t, err)
	require.Equal(t, []int32{1}, rows)
}

func TestNilFilterSelectsAll(t *testing.T) {
	var f *predicate.Filter
	rows, err := f.Select(vec.Columns{Rows: 9000}, nil)
	require.NoError(t, err)
	require.Len(t, rows, 9000)
	require.EqualValues(t, 8999, rows[8999])
	require.Empty(t, f.Fields())
}

func TestLongListsAndChains(t *testing.T) {
	values := make([]int64, 1000)
	for i := range values {
		values[i] = int64(i)
	}
	table := exprtest.Table{}.With("x", vec.NewFixed(number.Int64, nil, values))
	multiples := func(n int, format, separator string) string {
		parts := make([]string, n)
		for i := range parts {
			parts[i] = fmt.Sprintf(format, 10*(n-1-i))
		}
		return strings.Join(parts, separator)
	}
	assert.Len(t, selected(t, table, "x IN ("+multiples(100_000, "%d", ",")+")"), 100)
	assert.Len(t, selected(t, table, "x NOT IN (?)", "["+multiples(10_000, "%d", ",")+"]"), 900)
	assert.Len(t, selected(t, table, multiples(5000, "x = %d", " OR ")), 100)
	assert.Len(t, selected(t, table, multiples(5000, "x <> %d", " AND ")), 900)
	assert.Len(t, selected(t, table, "x + 0 IN ("+multiples(1000, "%d", ",")+")"), 100)
	assert.Len(t, selected(t, table, strings.Repeat("(", 900)+"x = 0"+strings.Repeat(" OR x = 1)", 900)), 2)
}

func TestNestingPastTheLimitIsRefused(t *testing.T) {
	const n = 200_000
	table := sample(t)
	for _, filter := range []string{
		strings.Repeat("(", n) + "flag" + strings.Repeat(")", n),
		strings.Repeat("NOT ", n) + "flag",
		strings.Repeat("- ", n) + "i = 1",
		strings.Repeat("lower(", n),
		"i" + strings.Repeat(" + 1", n) + " > 0",
		"flag" + strings.Repeat(" IS NULL", n),
	} {
		_, err := run(table, filter)
		assert.ErrorContains(t, err, "more than 1000 levels")
	}
	for _, tail := range []string{" BETWEEN flag AND flag)", " IN (flag, flag))", " IS DISTINCT FROM flag)"} {
		_, err := run(table, strings.Repeat("(", 60)+"flag"+strings.Repeat(tail, 60))
		assert.ErrorContains(t, err, "too complex")
	}
}

func TestEveryPairOfTypesGivesAnAnswerOrARefusal(t *testing.T) {
	var table exprtest.Table
	rng := rand.New(rand.NewPCG(1, 2))
	for i, typ := range testgen.PlainTypes() {
		table = table.With(fmt.Sprint("c", i), testgen.Array(rng, typ, 3))
	}
	sources := []string{"%[1]s", "%s < %s", "%s + %s", "%s - %s", "%s * %s", "%s / %s", "%s || %s", "coalesce(%s, %s)"}
	for _, a := range table.Fields {
		for _, b := range table.Fields {
			for _, format := range sources {
				source := fmt.Sprintf(format, a.Name, b.Name)
				if got, err := assign(table, b, source); err != nil && !errors.Is(err, fault.ErrInvalid) || err == nil && got.Len() != table.Rows {
					t.Errorf("%s on %s and %s: %v, %v", source, a.Type, b.Type, got, err)
				}
			}
		}
	}
}

// FuzzFilter requires that any text gives an ErrInvalid or an answer, as a filter and as a new value.
func FuzzFilter(f *testing.F) {
	table := sample(f)
	for i, line := range append(scriptLines(f, "filters.txt"), scriptLines(f, "errors.txt")...) {
		filter, _, _ := strings.Cut(line, " => ")
		f.Add(filter, uint8(i))
	}
	f.Fuzz(func(t *testing.T, source string, column uint8) {
		if _, err := run(table, source); err != nil {
			require.ErrorIs(t, err, fault.ErrInvalid)
		}
		target := table.Fields[int(column)%len(table.Fields)]
		if a, err := assign(table, target, source); err != nil {
			require.ErrorIs(t, err, fault.ErrInvalid)
		} else {
			require.True(t, arrow.TypeEqual(target.Type, a.DataType()))
			require.Equal(t, table.Rows, a.Len())
		}
	})
}
