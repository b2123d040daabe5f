package rewrite

import (
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/testgen"
	"flightd/internal/vec"
)

func TestSpilledRowsComeBackEqual(t *testing.T) {
	rng, types := rand.New(rand.NewPCG(1, 2)), testgen.PlainTypes()
	for _, rows := range []int{1, 2, 7, 300} {
		b := vec.Batch{Rows: rows, Columns: make([]arrow.Array, len(types))}
		for i, dtype := range types {
			b.Columns[i] = testgen.Array(rng, dtype, rows)
		}
		require.Equal(t, testgen.Rows(b.Columns), testgen.Rows(decodeBatch(appendBatch(nil, b), types).Columns))
	}
}
