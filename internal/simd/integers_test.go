package simd

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// randomIntegers returns n signed values of up to that many bits.
func randomIntegers[T int32 | int64](r *rand.Rand, n, bits int) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = T(int64(r.Uint64()) >> (64 - bits))
	}
	return values
}

func TestIntegerLoopsEqualTheirTwins(t *testing.T) {
	r, all := rand.New(rand.NewPCG(1, 1)), func(results ...any) []any { return results }
	for range 3000 {
		n := 1 + r.IntN(70)
		narrow, wide := randomIntegers[int32](r, n, 1+r.IntN(32)), randomIntegers[int64](r, n, 1+r.IntN(64))
		require.Equal(t, all(bounds32(narrow)), all(Bounds32(narrow)))
		require.Equal(t, sum32(narrow), Sum32(narrow))
		step := 1 << r.IntN(3)
		require.Equal(t, all(summarize64(wide, step)), all(Summarize64(wide, step)))

		want, got := make([]int32, n-1), make([]int32, n-1)
		deltas(want, narrow)
		Deltas32(got, narrow)
		require.Equal(t, want, got)
		fits := deltas(want, wide)
		require.Equal(t, fits, Deltas64(got, wide))
		require.True(t, !fits || slices.Equal(want, got))

		bitmap, kept := binary.LittleEndian.AppendUint64([]byte{0xFF}, r.Uint64()), make([]int64, n)
		inPlace := slices.Clone(wide)
		require.Equal(t, kept[:keepSet(kept, wide, bitmap)], KeepSet(inPlace, inPlace, bitmap))

		slices.Sort(narrow)
		require.True(t, Rises(narrow))
		narrow[r.IntN(n)] = narrow[r.IntN(n)]
		require.Equal(t, rises(narrow), Rises(narrow))

		pairs, low := make([][2]int64, n), make([]int64, n)
		for i, v := range wide {
			pairs[i] = [2]int64{v, v >> 63}
		}
		require.True(t, narrow128(low, pairs) && Narrow128(low, pairs))
		pairs[r.IntN(n)][1] ^= 1 << r.IntN(63)
		clear(low)
		require.False(t, Narrow128(low, pairs))
		require.Equal(t, wide, low)
	}
}

func TestPackPutsEveryBitInPlace(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for width := 1; width <= 32; width++ {
		for n := range 42 {
			values, base, size := make([]int32, n), int32(r.Uint32()), (n*width+7)/8
			want := make([]byte, size)
			for i := range values {
				v := r.Uint32() >> (32 - width)
				values[i] = int32(v) + base
				for bit := range width {
					want[(i*width+bit)/8] |= byte(v>>bit&1) << ((i*width + bit) % 8)
				}
			}
			for _, f := range []func([]byte, []int32, int32, int){Pack[int32], pack[int32]} {
				got := slices.Repeat([]byte{0xFF}, size+PackPadding+1)
				f(got, values, base, width)
				require.Equal(t, want, got[:size], "%d values of %d bits", n, width)
				require.EqualValues(t, 0xFF, got[size+PackPadding])
			}
		}
	}
}
