package parallel

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestInOrderKeepsOrderWithinItsWindow(t *testing.T) {
	inputs := make([]int, 500)
	for i := range inputs {
		inputs[i] = i
	}
	for _, window := range []int{1, 2, 7} {
		var started atomic.Int64
		next := 0
		for out, err := range InOrder(Inputs(inputs), window, func(i int) (int, error) {
			started.Add(1)
			if i == 400 {
				return 0, errors.New("broken")
			}
			return -i, nil
		}) {
			require.LessOrEqual(t, started.Load(), int64(next+window))
			if next == 400 {
				require.EqualError(t, err, "broken")
			} else {
				require.Equal(t, -next, out)
			}
			next++
		}
		require.Equal(t, 401, next)
	}
}
