package rewrite

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/spill"
	"flightd/internal/vec"
)

func TestLongRowsAreSplitManyWaysAtOnce(t *testing.T) {
	images := source{rows: 1000, bytes: 1000 << 20}
	require.Greater(t, images.fanOut(cachedPartBytes, 10), int64(100))
}

func TestAPartIsReadAgainInBatchesNoLargerThanBefore(t *testing.T) {
	const batchBytes = 1 << 20
	c := &clustering{rewriter: &rewriter{budget: &budget{partBytes: 2 * batchBytes, batchBytes: batchBytes}, workspaces: make(chan *workspace, 1)}}
	c.workspaces <- new(workspace)
	var loads []load
	for l := range c.sourceOf(slices.Repeat([]spill.Piece{{Rows: 1, Bytes: batchBytes * 3 / 4}}, 6)).whole {
		l.get = func(context.Context, *vec.Arena) (vec.Batch, error) { return vec.Batch{Rows: int(l.rows)}, nil }
		loads = append(loads, l)
	}
	require.Len(t, loads, 6)
	var sizes []int
	require.NoError(t, c.readBatches(t.Context(), 1, slices.Values(loads), nil, func(_ *workspace, batches []vec.Batch) error {
		sizes = append(sizes, len(batches))
		return nil
	}))
	require.Equal(t, []int{1, 1, 1, 1, 1, 1}, sizes)
}
