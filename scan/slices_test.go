package scan

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/budget"
	"flightd/internal/vec"
)

func TestSlicesAreReservedAndBecomeCopiesAsMemoryFills(t *testing.T) {
	const groups, groupBytes = 100, 1_000_000
	st, table := texts(t, slices.Repeat([]int{groupBytes}, groups)...)
	b := budget.New(1 << 30)
	q := Query{Fields: textSchema.Fields(), Filter: textFilter(t, "n = 7"), Flush: func() error { return nil }}
	var sliced int64
	require.NoError(t, New(st, b, 1<<28).Run(t.Context(), table.Files(), q, func(batch vec.Batch) error {
		if len(vec.Buffer(batch.Columns[1].Data(), 2)) >= groupBytes {
			sliced += groupBytes
		}
		require.GreaterOrEqual(t, b.Calls.Used(), sliced)
		return nil
	}))
	require.Positive(t, sliced)
	require.Less(t, sliced, min(b.Calls.Size()/8, groups*groupBytes))
	require.Zero(t, b.Calls.Used())
}
