package aggregate

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/aggregate/form"
	"flightd/internal/budget"
	"flightd/internal/vec"
)

const rowGroupRows = 8192

var (
	int8Type, int16Type, int32Type arrow.DataType = arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int16, arrow.PrimitiveTypes.Int32
	stringType                     arrow.DataType = arrow.BinaryTypes.String
	moneyType                      arrow.DataType = &arrow.Decimal128Type{Precision: 15, Scale: 2}
)

// integerColumn returns a row group's column of type t, which is stored as another type.
func integerColumn(t, stored arrow.DataType, at func(row int) int64) vec.Column {
	integers := make([]int64, rowGroupRows)
	for i := range integers {
		integers[i] = at(i)
	}
	return vec.Column{Type: t, Values: form.FromIntegers(stored, nil, integers)}
}

func randomIntegers(t, stored arrow.DataType, limit int64) vec.Column {
	return integerColumn(t, stored, func(int) int64 { return rand.Int64N(limit) })
}

func stringColumn(n int, at func(row int) int) vec.Column {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprint("customer-", at(i))
	}
	return vec.ColumnOf(form.FromTexts(stringType, nil, texts))
}

func randomDictionary(entries int) vec.Column {
	c := randomIntegers(stringType, arrow.PrimitiveTypes.Uint16, int64(entries))
	c.Entries = stringColumn(entries, func(i int) int { return i }).Values
	return c
}

// A request is calls with their input.
type request struct {
	calls []Call
	Input
}

func groupBy(keys ...vec.Column) request {
	return request{Input: Input{Rows: rowGroupRows, Keys: keys}}
}

func (r request) with(function string, args ...vec.Column) request {
	c := Call{Function: function}
	if function == "distinct" {
		c = Call{Function: "count", Distinct: true}
	}
	for _, arg := range args {
		c.Args = append(c.Args, arg.Type)
	}
	r.calls, r.Args = append(r.calls, c), append(r.Args, args)
	return r
}

func (r request) start(t testing.TB, memory *budget.Budget) *Aggregation {
	var keys []arrow.DataType
	for _, key := range r.Keys {
		keys = append(keys, key.Type)
	}
	a, err := New(t.Context(), keys, r.calls, memory, "")
	require.NoError(t, err)
	return a
}

func amounts() vec.Column { return randomIntegers(moneyType, int32Type, 10_000_000) }

func sumBy(keys ...vec.Column) request { return groupBy(keys...).with("count").with("sum", amounts()) }

func cpuNanoseconds() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func BenchmarkAggregate(b *testing.B) {
	prices := func() vec.Column {
		return vec.ColumnOf(vec.NewFixed(float64Type, nil, form.Floats(nil, amounts())))
	}
	for _, bench := range []struct {
		name     string
		rowGroup func() request
	}{
		{"no keys", func() request { return sumBy().with("avg", prices()) }},
		{"extremes", func() request { return groupBy().with("min", amounts()).with("max", prices()) }},
		{"runs", func() request {
			return sumBy(integerColumn(int64Type, int16Type, func(row int) int64 { return int64(row / 100) }))
		}},
		{"10 codes", func() request { return sumBy(randomDictionary(10)) }},
		{"1K codes", func() request { return sumBy(randomDictionary(1000)) }},
		{"1K integers", func() request { return sumBy(randomIntegers(int64Type, int16Type, 1000)) }},
		{"100K integers", func() request { return sumBy(randomIntegers(int64Type, int32Type, 100_000)) }},
		{"1M integers", func() request { return sumBy(randomIntegers(int64Type, int32Type, 1_000_000)) }},
		{"1M sparse", func() request {
			return sumBy(integerColumn(int64Type, int64Type, func(int) int64 { return rand.Int64N(1_000_000) * 1_000_003 }))
		}},
		{"1M pairs", func() request {
			return sumBy(randomIntegers(int64Type, int16Type, 1000), randomIntegers(int64Type, int16Type, 1000))
		}},
		{"1M strings", func() request {
			return sumBy(stringColumn(rowGroupRows, func(int) int { return rand.IntN(1_000_000) }))
		}},
		{"unique", func() request { return sumBy(randomIntegers(int64Type, int64Type, 1<<62)) }},
		{"distinct", func() request {
			return groupBy(randomDictionary(10)).with("distinct", randomIntegers(int64Type, int32Type, 100_000))
		}},
		{"median", func() request { return groupBy(randomDictionary(10)).with("median", prices()) }},
		{"stddev", func() request { return groupBy(randomDictionary(10)).with("stddev", prices()).with("max", prices()) }},
		{"Q1", func() request {
			quantity, price := randomIntegers(moneyType, int16Type, 5000), amounts()
			wide := &arrow.Decimal128Type{Precision: 38, Scale: 6}
			return groupBy(randomDictionary(3), randomDictionary(2)).with("sum", quantity).with("sum", price).
				with("sum", randomIntegers(wide, int64Type, 1e9)).with("sum", randomIntegers(wide, int64Type, 1e11)).
				with("avg", quantity).with("avg", price).with("avg", randomIntegers(moneyType, int8Type, 11)).with("count")
		}},
	} {
		b.Run(bench.name, func(b *testing.B) {
			rowGroups := make([]request, 600)
			for i := range rowGroups {
				rowGroups[i] = bench.rowGroup()
			}
			memory, before := budget.New(8<<30), cpuNanoseconds()
			for b.Loop() {
				a := rowGroups[0].start(b, memory)
				require.NoError(b, a.first.each(a.workers, a.workers, func(worker int) (err error) {
					for i := worker; i < len(rowGroups) && err == nil; i += a.workers {
						err = a.Add(rowGroups[i].Input)
					}
					return err
				}))
				require.NoError(b, a.Each(func(vec.Batch) error { return nil }))
				a.Close()
			}
			b.ReportMetric(float64(cpuNanoseconds()-before)/float64(b.N*len(rowGroups)*rowGroupRows), "cpu-ns/row")
		})
	}
}

// BenchmarkFixedCost is a whole query of a few rows.
func BenchmarkFixedCost(b *testing.B) {
	r, memory := sumBy(randomDictionary(10).Take(nil, vec.AppendRows(nil, 100))), budget.New(1<<30)
	r.Rows, r.Args[1] = 100, takeAll(nil, r.Args[1], vec.AppendRows(nil, 100))
	b.ReportAllocs()
	for b.Loop() {
		a := r.start(b, memory)
		require.NoError(b, a.Add(r.Input))
		require.NoError(b, a.Each(func(vec.Batch) error { return nil }))
		a.Close()
	}
}
