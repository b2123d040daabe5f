package aggregate

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"flightd/internal/budget"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// resultRows returns the rows as text, in order.
func resultRows(t *testing.T, a *Aggregation) (rows []string) {
	require.NoError(t, a.Each(func(b vec.Batch) error {
		rows = append(rows, testgen.Rows(b.Columns)...)
		return nil
	}))
	slices.Sort(rows)
	return rows
}

func evaluate(t *testing.T, c Call, values string) (result arrow.Array, err error) {
	arg, _, err := array.FromJSON(memory.DefaultAllocator, c.Args[0], strings.NewReader(values))
	require.NoError(t, err)
	a, err := New(t.Context(), nil, []Call{c}, budget.New(budget.MinBytes), "")
	if err != nil {
		return nil, err
	}
	defer a.Close()
	require.NoError(t, a.Add(Input{Rows: arg.Len(), Args: [][]vec.Column{{vec.ColumnOf(arg)}}}))
	err = a.Each(func(b vec.Batch) error { result = b.Columns[0]; return nil })
	return result, err
}

func TestResultsAndTypesAreDuckDBs(t *testing.T) {
	date, micros := arrow.FixedWidthTypes.Date32, &arrow.TimestampType{Unit: arrow.Microsecond}
	for _, c := range []struct {
		function     string
		arg          arrow.DataType
		values, want string
	}{
		{"sum", int8Type, "[127, 127, null]", "decimal(38, 0) 254"},
		{"sum", int64Type, "[9223372036854775807, 9223372036854775807]", "decimal(38, 0) 18446744073709551614"},
		{"sum", arrow.FixedWidthTypes.Boolean, "[true, false, true]", "decimal(38, 0) 2"},
		{"sum", moneyType, `["1.01", "2.02"]`, "decimal(38, 2) 3.03"},
		{"sum", arrow.PrimitiveTypes.Float32, "[1, 2]", "float64 3.0"},
		{"mean", moneyType, `["1.01", "2.02", "2.05", "8"]`, "float64 3.27"},
		{"avg", date, "[1, 2, 5, 8]", "timestamp[ns] 1970-01-05 00:00:00"},
		{"avg", micros, "[1, 4]", "timestamp[us] 1970-01-01 00:00:00.000002"},
		{"stddev", int8Type, "[1, 2, 5, 8]", "float64 3.1622776601683795"},
		{"variance", float64Type, "[1000000000004, 1000000000007, 1000000000013, 1000000000016]", "float64 30.0"},
		{"var_pop", float64Type, "[0.1, 0.1, 0.1]", "float64 0.0"},
		{"median", int8Type, "[1, 2, 5, 8]", "float64 3.5"},
		{"median", moneyType, `["-1.01", "-1.04"]`, "decimal(15, 2) -1.02"},
		{"median", stringType, `["d", "b", "c", "a"]`, "utf8 b"},
		{"median", date, "[1, 2, 5, 8]", "timestamp[us] 1970-01-04 12:00:00"},
		{"median", micros, "[1, 4]", "timestamp[us] 1970-01-01 00:00:00.000003"},
		{"quantile_cont", moneyType, `["1.01", "2.02", "2.05", "8"]`, "decimal(15, 2) 1.91"},
		{"quantile_cont", date, "[1, 2, 5, 8]", "timestamp[us] 1970-01-02 21:36:00"},
	} {
		got, err := evaluate(t, Call{Function: c.function, Args: []arrow.DataType{c.arg}, Fraction: 0.3}, c.values)
		require.NoError(t, err)
		require.Equal(t, c.want, got.DataType().String()+" "+value.At(got, 0).Format(got.DataType()), "%s of %s", c.function, c.values)
	}
}

func TestADecimalSumFailsOnlyIfItsTotalOverflows(t *testing.T) {
	c, most := Call{Function: "sum", Args: []arrow.DataType{&arrow.Decimal128Type{Precision: 38}}}, strings.Repeat("9", 38)
	_, err := evaluate(t, c, `["`+most+`", "1"]`)
	require.ErrorContains(t, err, "overflow: a result of sum does not fit decimal(38, 0)")
	got, err := evaluate(t, c, strings.ReplaceAll(`["M", "M", "M", "-M", "-M"]`, "M", most))
	require.NoError(t, err)
	require.Equal(t, most, value.At(got, 0).Format(got.DataType()))
}

func TestWrongArgumentsAreRefused(t *testing.T) {
	one := func(t arrow.DataType) []arrow.DataType { return []arrow.DataType{t} }
	for want, c := range map[string]Call{
		"sum takes a number, and got utf8":           {Function: "sum", Args: one(stringType)},
		"avg takes a number or a time":               {Function: "avg", Args: one(stringType)},
		"stddev_samp takes a number":                 {Function: "stddev", Args: one(stringType)},
		"bool_or takes a boolean":                    {Function: "bool_or", Args: one(int8Type)},
		"arg_min takes two arguments":                {Function: "min_by", Args: one(int8Type)},
		"max takes one value, and got 0":             {Function: "max"},
		"count takes one value, and got 0":           {Function: "count", Distinct: true},
		"quantile_cont takes a number or a time":     {Function: "quantile_cont", Args: one(stringType)},
		"quantile_cont takes a fraction from 0 to 1": {Function: "quantile_cont", Args: one(int8Type), Fraction: math.NaN()},
		"aggregate function":                         {Function: "summ"},
	} {
		_, err := c.Type()
		require.ErrorContains(t, err, want)
		require.Equal(t, c.Function != "summ", Known(c.Function))
	}
}

func TestCallsShareStateUntilTheirInputsDiffer(t *testing.T) {
	x, y := integerColumn(int64Type, int8Type, func(int) int64 { return 1 }), integerColumn(int64Type, int8Type, func(int) int64 { return 3 })
	r := groupBy().with("sum", x).with("avg", x).with("count")
	a := r.start(t, budget.New(budget.MinBytes))
	defer a.Close()
	require.NoError(t, a.Add(r.Input))
	require.Equal(t, []int{0, 1, 0, 1, 0}, a.first.idle[0].leaders)
	require.NoError(t, a.Add(groupBy().with("sum", x).with("avg", y).with("count").Input))
	require.Equal(t, []int{0, 1, 0, 3, 0}, a.first.idle[0].leaders)
	require.NoError(t, a.Each(func(b vec.Batch) error {
		require.Equal(t, []float64{2 * rowGroupRows, 2}, []float64{value.At(b.Columns[0], 0).Float(), value.At(b.Columns[1], 0).Float()})
		return nil
	}))
}
