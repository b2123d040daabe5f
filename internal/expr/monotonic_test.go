package expr_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flightd/internal/expr"
	"flightd/internal/expr/exprtest"
	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/skip"
)

func valuesOf(t *testing.T, table exprtest.Table, c *expr.Compiled) []value.Value {
	t.Helper()
	a, err := c.Eval(table.Project(c.Fields()))
	require.NoError(t, err)
	values := make([]value.Value, a.Len())
	value.Load(a, vec.AppendRows(nil, a.Len()), values)
	return values
}

// checkMonotonic requires that tests of an expression become ranges that select what its values do, and that what
// statistics prove of it is true. The table is sorted.
func checkMonotonic(t *testing.T, rng *rand.Rand, table exprtest.Table, source string) {
	t.Helper()
	c := compile(t, table, source)
	values := valuesOf(t, table, c)
	for range 4 {
		v := values[rng.IntN(len(values))]
		for op, holds := range map[string]predicate.Comparison{"=": predicate.Equal, ">": predicate.Greater} {
			filter := fmt.Sprintf("%s %s '%v'", source, op, v.JSON(c.Type()))
			want := []int32{}
			for row := range values {
				if holds.Holds(value.Compare(values[row], v)) == 1 {
					want = append(want, int32(row))
				}
			}
			f, err := expr.ParseFilter(filter, nil, table.Fields)
			require.NoError(t, err, filter)
			require.Equal(t, predicate.Within, f.Condition().Op, filter)
			require.Equal(t, want, selected(t, table, filter), "%s of %s", filter, table.Fields[0].Type)
		}
		from := rng.IntN(len(values))
		to := min(from+1+rng.IntN(1<<rng.IntN(7)), len(values))
		part := exprtest.Table{Fields: table.Fields, Batch: table.Slice(from, to)}
		require.Equal(t, values[from:to], valuesOf(t, part, c), "%s of a few rows", source)
		if v, proved := c.Within(skip.Collect(part.Fields, part.Batch)); proved {
			for _, want := range values[from:to] {
				require.Equal(t, want.Format(c.Type()), v.Format(c.Type()), "%s in rows %d to %d", source, from, to)
			}
		}
	}
}

func TestMonotonicFunctionsOfTimeSkipExactly(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, c := range [][2]string{
		{"", "2024-01-30"}, {"UTC", "1970-01-01"}, {"America/New_York", "2025-03-09"}, {"America/New_York", "2025-11-02"},
		{"America/St_Johns", "2006-10-29"}, {"Australia/Lord_Howe", "2025-04-06"}, {"Pacific/Apia", "2011-12-30"}, {"America/Havana", "2020-11-01"},
	} {
		midnight, err := time.Parse(time.DateOnly, c[1])
		require.NoError(t, err)
		var ticks []int64
		for step := range int64(200) {
			ticks = append(ticks, (midnight.Unix()+(step/2-50)*1800)*1000+step%2-1)
		}
		table := exprtest.Table{}.With("ts", vec.NewFixed(&arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: c[0]}, nil, ticks))
		for _, source := range []string{
			"year(ts)", "isoyear(ts)", "date_trunc('month', ts)", "date_trunc('day', ts)", "date_trunc('hour', ts)", "date_trunc('ms', ts)",
			"time_bucket(INTERVAL 7 MINUTE, ts)", "time_bucket('1 day', ts, 'America/St_Johns')", "time_bucket('1.5s', ts)",
			"time_bucket('1 day', ts, INTERVAL 2 HOUR)", "ts + INTERVAL 1 HOUR", "INTERVAL 1 MONTH + ts", "ts - INTERVAL '1 year 1 day'",
			"ts AT TIME ZONE 'America/St_Johns'", "ts::TIMESTAMP AT TIME ZONE 'America/New_York'", "ts::DATE - 1", "last_day(ts)",
			"epoch(ts)", "epoch_ms(ts)", "floor(epoch(ts))",
		} {
			checkMonotonic(t, rng, table, source)
		}
	}
}

func TestMonotonicFunctionsOfNumbersSkipExactly(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	floats := `["-Inf", -1e30, -2.5, -0.5, -0.04, -0.0, 0, 0.25, 0.5, 1, 2.55, 15, 1e30, "+Inf", "NaN"]`
	for typ, values := range map[arrow.DataType]string{
		number.Float64: floats, number.Float32: floats,
		number.Int64:  `[-9007199254740993, -15, -14, 0, 4, 5, 9007199254740993, 9007199254740995]`,
		number.Uint64: `[0, 5, 9223372036854775809, 18446744073709551615]`,
		&arrow.Decimal128Type{Precision: 38, Scale: 2}: `["-1e30", "-2.50", "-0.01", "0", "0.49", "0.50", "14.99", "15", "1e30"]`,
	} {
		table := exprtest.Table{}.With("x", exprtest.Array(t, typ, values))
		for _, source := range []string{"floor(x)", "ceil(x)", "round(x)", "round(x, 1)", "round(x, -1)"} {
			for range 4 {
				checkMonotonic(t, rng, table, source)
			}
		}
	}
}

func TestWhatStatisticsProve(t *testing.T) {
	long := strings.Repeat("z", 2000)
	table := exprtest.Table{}.
		With("ts", exprtest.Array(t, zoned("America/New_York"), `["2025-03-01T05:00:00Z", "2025-04-01T03:59:59Z"]`)).
		With("one", exprtest.Array(t, number.Int32, `[7, 7]`)).
		With("gap", exprtest.Array(t, number.Int32, `[7, null]`)).
		With("none", exprtest.Array(t, number.Int32, `[null, null]`)).
		With("f", exprtest.Array(t, number.Float64, `[1.25, 1.75]`)).
		With("zeros", vec.NewFixed(number.Float64, nil, []float64{0, math.Copysign(0, -1)})).
		With("nans", exprtest.Array(t, number.Float64, `["NaN", "NaN"]`)).
		With("some", exprtest.Array(t, number.Float64, `[1, "NaN"]`)).
		With("s", exprtest.Array(t, text, `["é", "é"]`)).
		With("long", exprtest.Array(t, text, `["`+long+`a", "`+long+`b"]`)).
		With("tags", exprtest.Array(t, arrow.ListOf(text), `[["a"], ["a"]]`))
	stats := skip.Collect(table.Fields, table.Batch)
	for source, want := range map[string]string{
		"year(ts)": "2025", "month(ts)": "3", "day(ts)": "", "ts": "", "date_trunc('month', ts)": "2025-03-01 00:00:00-05",
		"strftime(date_trunc('month', ts), '%b')": `"Mar"`, "quarter(ts + INTERVAL 1 SECOND)": "", "time_bucket('1 month', ts)": "",
		"one": "7", "one * one + 1": "50", "gap": "", "none": "NULL", "coalesce(none, one)": "7", "1 + 1": "2", "(one * 100)::TINYINT": "",
		"floor(f)": "1.0", "round(f)": "", "zeros": "", "floor(zeros)": "", "nans": "nan", "some": "", "floor(some)": "",
		"upper(s)": `"É"`, "long": "", "tags": "",
	} {
		c, got := compile(t, table, source), ""
		if v, proved := c.Within(stats); proved {
			got = v.Describe(c.Type())
		}
		assert.Equal(t, want, got, source)
	}
}

func BenchmarkTimeFunctions(b *testing.B) {
	rng, ticks := rand.New(rand.NewPCG(1, 2)), make([]int64, 1<<16)
	for _, c := range []struct {
		zone string
		days int64
	}{{"UTC", 1}, {"UTC", 1000}, {"America/New_York", 1}, {"America/New_York", 1000}} {
		for i := range ticks {
			ticks[i] = 1.7e15 + rng.Int64N(c.days*86_400e6)
		}
		table := exprtest.Table{}.With("ts", vec.NewFixed(&arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: c.zone}, nil, ticks))
		for _, source := range []string{"year(ts)", "hour(ts)", "date_trunc('day', ts)", "date_trunc('month', ts)", "time_bucket('5m', ts)", "ts::DATE"} {
			b.Run(fmt.Sprint(c, source), func(b *testing.B) {
				compiled := compile(b, table, source)
				for b.Loop() {
					if _, err := compiled.Compute(nil, vec.ColumnsOf(table.Batch)); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*table.Rows), "ns/row")
			})
		}
	}
}
