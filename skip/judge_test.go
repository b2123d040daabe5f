package skip_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flightd/internal/column"
	"flightd/internal/conform/cast"
	"flightd/internal/expr"
	"flightd/internal/expr/exprtest"
	"flightd/internal/testgen"
	"flightd/internal/vec"
	"flightd/skip"
)

var (
	number = arrow.PrimitiveTypes
	text   = arrow.BinaryTypes.String
)

// stored returns the statistics of a table as they are after a restart.
func stored(t require.TestingT, table exprtest.Table) *skip.Stats {
	data, err := skip.Collect(table.Fields, table.Batch).MarshalBinary()
	require.NoError(t, err)
	s := new(skip.Stats)
	require.NoError(t, s.UnmarshalBinary(data))
	return s
}

func TestVerdictsAndRows(t *testing.T) {
	wide, url := strings.Repeat("Ｗ", 40), "https://example.org/"+strings.Repeat("p/", 90)
	for _, c := range []struct {
		typ                  arrow.DataType
		values, filter, want string
	}{
		{number.Float64, `[7, "NaN"]`, "x != 7", "Maybe [1]"},
		{number.Float64, `[7, "NaN"]`, "x = 7", "Maybe [0]"},
		{number.Float64, `[7, "NaN"]`, "x > 5", "All [0 1]"},
		{number.Float64, `["NaN"]`, "x < 5", "None []"},
		{number.Float64, `[-0.0]`, "x >= 0", "All [0]"},
		{number.Float64, `[0.0]`, "x <= -0.0", "All [0]"},
		{number.Float64, `[1, "+Inf"]`, "x > 1e308", "Maybe [1]"},
		{number.Float32, `[0.1]`, "x = 0.1", "All [0]"},
		{number.Int64, `[null, 9]`, "x != 9", "None []"},
		{number.Int64, `[null, 9]`, "x = 9", "Maybe [1]"},
		{number.Int64, `[null, 9]`, "x = 9 OR x IS NULL", "All [0 1]"},
		{number.Int64, `[4, 6]`, "x IN (1, 3, 7)", "None []"},
		{number.Int64, `[4, 6]`, "x IN (4, 5, 6)", "All [0 1]"},
		{number.Int64, `[4, 6]`, "x * 2 > 0 AND x > 6", "None []"},
		{number.Int64, `[4, 6]`, "x * 2 > 0 OR x > 6", "Maybe [0 1]"},
		{number.Uint64, `[1, 9223372036854775809]`, "x = 1", "Maybe [0]"},
		{number.Uint64, `[1, 9223372036854775809]`, "x = 9223372036854775809", "Maybe [1]"},
		{text, `["p", "q", "r", null]`, "x NOT IN ('p', 'q')", "Maybe [2]"},
		{text, `["kñ", "kz", "m"]`, "x = 'kz'", "Maybe [1]"},
		{text, `["a", "` + wide + `"]`, "x = '" + wide + "'", "Maybe [1]"},
		{text, `["` + url + `1", "` + url + `3"]`, "x = '" + url + "4'", "None []"},
		{text, `["abc", "abz"]`, "x LIKE 'ab%'", "All [0 1]"},
		{text, `["abc", "abz"]`, "x LIKE 'b%c'", "None []"},
		{arrow.FixedWidthTypes.Timestamp_us, `["2025-01-05T00:00:00Z", "2025-01-05T23:59:59Z"]`, "CAST(x AS DATE) = '2025-01-05'", "All [0 1]"},
		{arrow.FixedWidthTypes.Timestamp_us, `["2025-01-05T00:00:00Z", "2025-01-05T23:59:59Z"]`, "x::DATE > '2025-01-05'", "None []"},
		{testgen.Struct("b", number.Int8), `[null, {"b": null}]`, "x.b IS NULL", "All [0 1]"},
		{arrow.ListOf(text), `[[], ["a"]]`, "x IS NULL", "None []"},
	} {
		table := exprtest.Table{}.With("x", exprtest.Array(t, c.typ, c.values))
		f, err := expr.ParseFilter(c.filter, nil, table.Fields)
		require.NoError(t, err)
		rows, err := f.Select(vec.ColumnsOf(table.Batch), nil)
		require.NoError(t, err)
		assert.Equal(t, c.want, fmt.Sprint(skip.NewJudge(f).Verdict(stored(t, table)), rows), "%s on %s", c.filter, c.values)
	}
}

func TestStatisticsFollowAColumnsID(t *testing.T) {
	s := stored(t, exprtest.Table{}.With("x", exprtest.Array(t, number.Int64, `[1]`)))
	now := []column.Field{{ID: 1, Name: "renamed", Type: number.Int64}, {ID: 2, Name: "x", Type: number.Int64}}
	for filter, want := range map[string]skip.Verdict{"renamed IS NULL": skip.None, "x IS NULL": skip.All, "x <> 1": skip.None} {
		f, err := expr.ParseFilter(filter, nil, now)
		require.NoError(t, err)
		assert.Equal(t, want, skip.NewJudge(f).Verdict(s), filter)
	}
	assert.Equal(t, skip.All, skip.NewJudge(nil).Verdict(s))
}

// oldFile returns a few rows as they were written, perhaps with narrower or fewer columns, and
// as they read under fields.
func oldFile(rng *rand.Rand, fields []column.Field) (written exprtest.Table, read vec.Batch) {
	read.Rows = 1 + rng.IntN(3)
	written.Rows = read.Rows
	for _, field := range fields {
		now := field.Type
		if rng.IntN(3) == 0 {
			narrower := slices.DeleteFunc(testgen.PlainTypes(), func(t arrow.DataType) bool { return !vec.CanWiden(t, now) })
			field.Type = narrower[rng.IntN(len(narrower))]
		}
		a := testgen.Array(rng, field.Type, read.Rows)
		wider, err := cast.Widen(a, now, field.Name)
		if err != nil {
			panic(err)
		}
		read.Columns = append(read.Columns, wider)
		if field.Type.ID() != arrow.NULL || rng.IntN(2) == 0 {
			written.Fields, written.Columns = append(written.Fields, field), append(written.Columns, a)
		}
	}
	return written, read
}

func TestVerdictsAreSound(t *testing.T) {
	seen := map[skip.Verdict]int{}
	exprtest.Check(t, 25, func(t *rapid.T, rng *rand.Rand) {
		table := exprtest.Random(rng, 0)
		var parts []*skip.Stats
		var batches []vec.Batch
		for range 1 + rng.IntN(3) {
			written, read := oldFile(rng, table.Fields)
			parts, batches = append(parts, stored(t, written)), append(batches, read)
		}
		table.Batch = vec.ConcatBatches(batches)
		filter, rows := exprtest.Filter(rng, table)
		f, err := expr.ParseFilter(filter, nil, table.Fields)
		require.NoError(t, err)
		verdict := skip.NewJudge(f).Verdict(skip.Merge(parts))
		if seen[verdict]++; verdict == skip.None && len(rows) > 0 || verdict == skip.All && len(rows) < table.Rows {
			t.Fatalf("%s selects %v of %v, but the verdict is %s", filter, rows, table.Columns, verdict)
		}
	})
	assert.Greater(t, min(seen[skip.None], seen[skip.All]), 250, "the property says little unless both promises are common")
}

func TestVerdictDoesNotAllocate(t *testing.T) {
	judge, s := boxJudge(t)
	assert.Zero(t, testing.AllocsPerRun(10, func() { judge.Verdict(s) }))
}

func boxJudge(t testing.TB) (*skip.Judge, *skip.Stats) {
	table := exprtest.Sales()
	f, err := expr.ParseFilter(exprtest.Box, nil, table.Fields)
	require.NoError(t, err)
	return skip.NewJudge(f), stored(t, table)
}

func BenchmarkVerdict(b *testing.B) {
	judge, s := boxJudge(b)
	for b.Loop() {
		judge.Verdict(s)
	}
}
