package budget

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// takeAll grows a query's reservation until it must spill, and returns what it holds.
func takeAll(t *testing.T, pool *Pool) int64 {
	r := pool.Reserve(t.Context(), Spillable)
	for r.GrowOrSpill(1 << 10) {
	}
	return r.Held()
}

func TestAQueryLeavesHalfOfThePool(t *testing.T) {
	pool := New(MinBytes).Spillable
	require.InDelta(t, pool.Size()/2, takeAll(t, pool), 1<<10)
	require.InDelta(t, pool.Size()/4, takeAll(t, pool), 2<<10)
}

func TestQueriesGetBoundedMemoryFromAFullPool(t *testing.T) {
	pool := New(MinBytes).Spillable
	require.NoError(t, pool.Reserve(t.Context(), Spillable).GrowUpTo(t.Context(), 0, pool.Size()))
	require.InDelta(t, pool.Size()/8, takeAll(t, pool), 1<<10)
	require.InDelta(t, pool.Size()/8, takeAll(t, pool), 1<<10)
	require.EqualValues(t, 1<<20, takeAll(t, pool))
}
