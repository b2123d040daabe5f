package simd

import (
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// The lengths put values both in the assembly and in its portable twin, and both must agree with math/big.
func TestArithmeticIsExactOrSaysThatItOverflowed(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for _, op := range []struct {
		loop  func(dst, a, b []int64) bool
		exact func(z, x, y *big.Int) *big.Int
	}{{Add, (*big.Int).Add}, {Subtract, (*big.Int).Sub}, {Multiply, (*big.Int).Mul}} {
		for range 3000 {
			n, left, right := rng.IntN(14), rng.IntN(2)*rng.IntN(64), rng.IntN(2)*rng.IntN(64)
			dst, a, b, fits := make([]int64, n), make([]int64, n), make([]int64, n), true
			want := make([]int64, n)
			for i := range n {
				a[i], b[i] = int64(rng.Uint64())>>(left+rng.IntN(3)), int64(rng.Uint64())>>(right+rng.IntN(3))
				result := op.exact(new(big.Int), big.NewInt(a[i]), big.NewInt(b[i]))
				want[i], fits = result.Int64(), fits && result.IsInt64()
			}
			require.Equal(t, fits, op.loop(dst, a, b), "%v %v", a, b)
			if fits {
				require.Equal(t, want, dst)
			}
		}
	}
}

func TestConvertKeepsEverySign(t *testing.T) {
	requireConverted[int8](t)
	requireConverted[int16](t)
	requireConverted[int32](t)
	requireConverted[uint16](t)
}

func requireConverted[T Number](t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for n := range 40 {
		values, want, got := make([]T, n), make([]int64, n+1), make([]int64, n+1)
		for i := range values {
			values[i] = T(rng.Uint64())
			want[i] = int64(values[i])
		}
		Convert(got, values)
		require.Equal(t, want, got)
	}
}
