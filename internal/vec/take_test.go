package vec_test

import (
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/testgen"
	"flightd/internal/vec"
)

func TestTakingRunsEqualsTakingRows(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, dataType := range testgen.PlainTypes() {
		a := testgen.Array(rng, dataType, 300)
		var rows []int32
		for range 5 {
			for row, n := rng.Int32N(250), 10+rng.Int32N(40); n > 0; row, n = row+1, n-1 {
				rows = append(rows, row)
			}
		}
		got := vec.Batch{Rows: a.Len(), Columns: []arrow.Array{a}}.Take(rows)
		require.Equal(t, testgen.Rows([]arrow.Array{vec.Take(a, rows)}), testgen.Rows(got.Columns), dataType)
	}
}
