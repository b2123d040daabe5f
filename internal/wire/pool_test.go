package wire

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachCapacityHasAPoolOfItsOwn(t *testing.T) {
	capacities := map[*sync.Pool]int{}
	for bytes := 0; bytes < 1<<31; bytes += 1 + bytes/100 {
		idle, capacity := Buffers.class(bytes)
		require.True(t, bytes <= capacity && capacity <= bytes+bytes/16, "%d for %d", capacity, bytes)
		if other, seen := capacities[idle]; seen {
			require.Equal(t, other, capacity)
		}
		capacities[idle] = capacity
		again, _ := Buffers.class(capacity)
		require.Same(t, idle, again)
	}
}
