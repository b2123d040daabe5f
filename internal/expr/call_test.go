package expr_test

import (
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flightd/internal/expr"
	"flightd/internal/expr/exprtest"
	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// describe returns the type and the values of an expression, at noon in UTC on 2025-06-01.
func describe(table exprtest.Table, source string, params []value.Param) (string, error) {
	u, err := expr.Parse(source, params)
	if err != nil {
		return "", err
	}
	u.Now = time.Date(2025, 6, 1, 12, 0, 0, 0, time.UTC)
	c, err := u.Compile(table.Fields)
	if err != nil {
		return "", err
	}
	a, err := c.Eval(table.Project(c.Fields()))
	if err != nil {
		return "", err
	}
	var values []string
	for row := range a.Len() {
		if values = append(values, value.At(a, row).Describe(c.Type())); len(c.Fields()) == 0 {
			break
		}
	}
	return c.Type().String() + ": " + strings.Join(values, ", "), nil
}

func TestFunctions(t *testing.T) {
	table := sample(t)
	script(t, "functions.txt", func(source string, params []string, want string) {
		values, err := decode(params...)
		require.NoError(t, err)
		got, err := describe(table, source, values)
		if message, fails := strings.CutPrefix(want, "error: "); fails {
			assert.ErrorIs(t, err, fault.ErrInvalid, "%s gave %s", source, got)
			assert.ErrorContains(t, err, message, source)
		} else if assert.NoError(t, err, source) {
			assert.Equal(t, want, got, source)
		}
	})
}

func TestAColumnWinsOverAFunctionWithoutParentheses(t *testing.T) {
	table := exprtest.Table{}.With("Current_Date", exprtest.Array(t, number.Int32, `[1, 2]`))
	require.Equal(t, []int32{1}, selected(t, table, "current_date = 2 AND current_date() = current_timestamp::DATE"))
}

func TestReplaceGrowsWithinItsBound(t *testing.T) {
	strs := exprtest.Array(t, text, `["aaaaaaaaaa", "abababab"]`)
	table := exprtest.Table{}.With("s", strs)
	for _, source := range []string{"replace(s, 'a', 'bbb')", "replace(replace(s, 'a', 'aaaaaa'), 'aa', 'aaaaaaaa')", "upper(replace(s, 'a', s))"} {
		u, err := expr.Parse(source, nil)
		require.NoError(t, err)
		c, size := compile(t, table, source), 0
		for _, v := range valuesOf(t, table, c) {
			size += len(v.Text())
		}
		growth := u.Growth(c)
		assert.GreaterOrEqual(t, growth.MostBytes(vec.ColumnsOf(vec.Batch{Rows: 2, Columns: []arrow.Array{strs}})), int64(size), source)
		assert.GreaterOrEqual(t, expr.AfterReplace(growth, 18, 2), int64(size), source)
		assert.Less(t, expr.AfterReplace(growth, 18, 2), int64(3*size), source)
	}
	_, err := describe(table, strings.Repeat("replace(", 4)+"s"+strings.Repeat(", 'a', '"+strings.Repeat("a", 100)+"')", 4), nil)
	require.ErrorContains(t, err, "the limit is 16 MiB")
}
