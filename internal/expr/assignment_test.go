package expr_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/expr/exprtest"
	"flightd/internal/fault"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
)

func assign(table exprtest.Table, target column.Field, source string, params ...value.Param) (arrow.Array, error) {
	u, err := expr.NewParams(params).ParseAssignment(target.Name, source)
	if err != nil {
		return nil, err
	}
	a, err := u.Assignment(table.Fields, target)
	if err != nil {
		return nil, err
	}
	return a.Eval(table.Project(a.Fields()))
}

func TestAssignmentsRoundToTheTarget(t *testing.T) {
	table := sample(t)
	table.Batch = table.Slice(0, 2)
	for _, c := range []struct {
		source string
		to     arrow.DataType
		want   string
	}{
		{"amount * 1.07", money, `["1.61", "-0.01"]`},
		{"i / 8", money, `["0.13", "0.25"]`},
		{"i + 0.5", number.Int8, `[2, 3]`},
		{"-i - 0.5", number.Int16, `[-2, -3]`},
		{"(2 * i + 1) / 2", number.Int32, `[2, 2]`},
		{"u + 1", number.Uint64, `[2, 9223372036854775810]`},
		{"-u", &arrow.Decimal256Type{Precision: 50, Scale: 3}, `["-1", "-9223372036854775809"]`},
		{"i / tiny", number.Float64, `[-0.0078125, null]`},
		{"single", number.Float64, `[0.10000000149011612, 2.5]`},
		{"i * 1.5", fixed.Float16, `[1.5, 3]`},
		{"'7'", number.Int64, `[7, 7]`},
		{"i > 1", fixed.Boolean, `[false, true]`},
		{"upper(name) || i", text, `["IT'S1", "STRAẞE2"]`},
		{"timestamp", fixed.Date64, `["2025-01-05", "1969-12-31"]`},
		{"date + INTERVAL '1.5 seconds'", fixed.Timestamp_s, `["2025-01-05T00:00:02Z", "1969-12-31T00:00:01Z"]`},
		{"wait * 2", fixed.Duration_s, `[3, -7200]`},
		{"tags", arrow.ListOf(text), `[["x"], []]`},
		{"NULL", arrow.ListOf(text), `[null, null]`},
	} {
		got, err := assign(table, column.Field{Name: "x", Type: c.to}, c.source)
		require.NoError(t, err, c.source)
		want := exprtest.Array(t, c.to, c.want)
		assert.Equal(t, testgen.Rows([]arrow.Array{want}), testgen.Rows([]arrow.Array{got}), c.source)
	}
}

func TestAssignmentsRefuseWhatDoesNotFit(t *testing.T) {
	for _, c := range []struct {
		source string
		to     arrow.DataType
		want   string
	}{
		{"tiny + 1", number.Int8, "128 does not fit int8"},
		{"tiny", number.Uint64, "-128 does not fit uint64"},
		{"amount + 0.005", money, "99999999.995 does not fit decimal(10, 2)"},
		{"coalesce(i, 99999999999999999999999999999999999999, 0.5)", &arrow.Decimal128Type{Precision: 38, Scale: 1}, "overflow"},
		{"1e300", number.Float32, "does not fit float32"},
		{"'9999-01-01'", fixed.Timestamp_ns, "overflow"},
		{"date + i", fixed.Date32, "overflow"},
		{"'23:59:59.9'", fixed.Time32s, "overflow"},
		{"raw", &arrow.FixedSizeBinaryType{ByteWidth: 2}, "exactly 2 bytes"},
		{"name", arrow.ListOf(text), "cannot convert"},
		{"1", arrow.Null, "cannot convert"},
		{"1 +", number.Int8, "at position 4"},
	} {
		_, err := assign(sample(t), column.Field{Name: "x", Type: c.to}, c.source)
		assert.ErrorIs(t, err, fault.ErrInvalid, c.source)
		assert.ErrorContains(t, err, `column "x"`, c.source)
		assert.ErrorContains(t, err, c.want, c.source)
	}
}

func TestParamsAreSharedInOrder(t *testing.T) {
	values, err := decode(`"x"`, `2`)
	require.NoError(t, err)
	table, params := sample(t), expr.NewParams(values)
	set, err := params.Parse("?")
	require.NoError(t, err)
	_, err = set.Assignment(table.Fields, column.Field{Type: text})
	require.NoError(t, err)
	require.Error(t, params.Done())
	where, err := params.Parse("i = ?")
	require.NoError(t, err)
	f, err := where.Filter(table.Fields)
	require.NoError(t, err)
	require.NoError(t, params.Done())
	rows, err := f.Select(vec.ColumnsOf(table.Project(f.Fields())), nil)
	require.NoError(t, err)
	require.Equal(t, []int32{1}, rows)
}
