package flightsvc

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAbandonedTransactionHandlesAreBounded(t *testing.T) {
	var open transactions
	for i := range 3 * generationSize {
		open.ids.put(ownedKey{"me", strconv.Itoa(i)}, "")
	}
	require.Equal(t, 2*generationSize, len(open.ids.newer)+len(open.ids.older))
	for key, want := range map[ownedKey]bool{
		{"me", "0"}: false, {"me", strconv.Itoa(generationSize)}: true, {"you", strconv.Itoa(generationSize + 1)}: false,
	} {
		_, known := open.take(key)
		require.Equal(t, want, known, key)
	}
}
