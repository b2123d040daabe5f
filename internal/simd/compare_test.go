package simd

import (
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

func TestInRangeAndListRowsSelectWhatALoopDoes(t *testing.T) {
	for _, check := range []func(*testing.T){
		checkRanges[int8], checkRanges[uint8], checkRanges[int16], checkRanges[uint16], checkRanges[int32], checkRanges[uint32], checkRanges[int64],
	} {
		check(t)
	}
}

func checkRanges[T Lane](t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		values, spread := make([]T, 8*(1+rng.IntN(40))), rng.IntN(64)
		for i := range values {
			values[i] = T(int64(rng.Uint64()) >> spread)
		}
		bound := func() int64 { return int64(values[rng.IntN(len(values))]) + rng.Int64N(2)<<rng.IntN(34) }
		from, to, outside := bound(), bound(), rng.IntN(2) == 0
		if rng.IntN(3) == 0 {
			to = from + rng.Int64N(2)
		} else if from > to && unsafe.Sizeof(T(0)) < 8 {
			from, to = to, from
		}
		want := []int32{}
		for i, v := range values {
			if uint64(int64(v)-from) < uint64(to-from) != outside {
				want = append(want, int32(7+i))
			}
		}
		bitmap, rows := make([]byte, len(values)/8), make([]int32, len(values))
		InRange(bitmap, values, from, to, outside)
		require.Equal(t, want, rows[:ListRows(rows, bitmap, 7)])

		// A single byte takes the portable loops.
		for i := range bitmap {
			InRange(bitmap[i:i+1], values[8*i:], from, to, outside)
		}
		require.Equal(t, want, rows[:listRows(rows, bitmap, 7)])
	}
}
