package simd

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSumPackedEqualsItsTwinAtEveryWidth(t *testing.T) {
	for _, check := range []func(*testing.T){checkSums[int8], checkSums[int16], checkSums[int32], checkSums[int64]} {
		check(t)
	}
}

func checkSums[T Signed](t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 3))
	for round := range 57 * 4 {
		width := uint(round % 57)
		src := make([]byte, 8*width+16)
		for i := range src {
			if src[i] = 0xFF; round >= 57 {
				src[i] = byte(rng.Uint32())
			}
		}
		var got, want [SumValues]T
		least, last := T(rng.Uint64()), T(rng.Uint64())
		require.Equal(t, sumPacked(&want, src[:8*width], width, least, last), SumPacked(&got, src[:8*width], width, least, last))
		require.Equal(t, want, got, "width %d", width)
	}
}
