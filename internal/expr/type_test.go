package expr_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"flightd/internal/expr/exprtest"
	"flightd/internal/vec"
)

func TestAResultHasItsOwnTypeWhateverTheZoneOfItsInput(t *testing.T) {
	ticks := []int64{0, 1_700_000_000}
	declared, sent := vec.NewFixed(zoned("UTC"), nil, ticks), vec.NewFixed(zoned("+02:00"), nil, ticks)
	for _, source := range []string{"ts", "coalesce(ts, ts)", "ts::TIMESTAMPTZ"} {
		c := compile(t, exprtest.Table{}.With("ts", declared), source)
		want, err := c.Eval(vec.Batch{Rows: 2, Columns: []arrow.Array{declared}})
		require.NoError(t, err)
		got, err := c.Eval(vec.Batch{Rows: 2, Columns: []arrow.Array{sent}})
		require.NoError(t, err)
		require.Equal(t, c.Type(), got.DataType(), source)
		require.True(t, array.Equal(want, got), source)
	}
}
