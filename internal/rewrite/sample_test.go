package rewrite

import (
	"context"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/layout"
)

func TestASampleIsSizedByItsKeysInAnyOrder(t *testing.T) {
	const loads, rows, partBytes = 40, 100, 1 << 20
	draw := func(keyBytes, workers int, backward bool) vec.Batch {
		var points []load
		for first := uint64(0); first < loads*rows; first += rows {
			ids := make([]uint64, rows)
			for i := range ids {
				ids[i] = first + uint64(i)
			}
			b := vec.Batch{Rows: rows, Columns: []arrow.Array{
				vec.NewFixed(&arrow.FixedSizeBinaryType{ByteWidth: keyBytes}, nil, make([]byte, rows*keyBytes)),
				vec.NewFixed(arrow.PrimitiveTypes.Uint64, nil, ids),
			}}
			points = append(points, load{rows, partBytes, func(context.Context, *vec.Arena) (vec.Batch, error) { return b, nil }})
		}
		if backward {
			slices.Reverse(points)
		}
		c := &clustering{rewriter: &rewriter{
			bin:    layout.Bin{Cluster: &snapshot.Cluster{}},
			budget: &budget{partBytes: partBytes, batchBytes: 1}, workspaces: make(chan *workspace, workers),
		}}
		for range workers {
			c.workspaces <- new(workspace)
		}
		sample, err := c.sample(t.Context(), workers, source{rows: loads * rows, bytes: 1 << 30, points: slices.Values(points)}, 2)
		require.NoError(t, err)
		return sample
	}
	require.Equal(t, loads*rows, draw(8, 1, false).Rows)
	long := draw(2<<10, 1, false)
	require.InDelta(t, partBytes/2, long.Bytes(), partBytes/5)
	require.Equal(t, idsOf(long), idsOf(draw(2<<10, 4, true)))
}
