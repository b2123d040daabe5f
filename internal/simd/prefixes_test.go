package simd

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/stretchr/testify/require"
)

func TestPrefixesAreValidSnappyAndEqualTheirTwin(t *testing.T) {
	r, e := rand.New(rand.NewPCG(1, 1)), new(PrefixEncoder)
	for range 300 {
		// Some tails are long enough to put an earlier value out of a copy's reach.
		longestTail, values := 1<<r.IntN(18), [][]byte{nil}
		offsets, data := []int32{7}, []byte{}
		for range r.IntN(min(700, 400_000/longestTail)) {
			value := values[r.IntN(len(values))]
			value = slices.Clone(value[:min(len(value), r.IntN(100))])
			for range r.IntN(2) * r.IntN(longestTail+1) {
				value = append(value, byte(r.IntN(3)))
			}
			values, data = append(values, value), append(data, value...)
			offsets = append(offsets, int32(7+len(data)))
		}
		length := slices.Clip(binary.AppendUvarint(nil, uint64(len(data))))
		block := e.AppendElements(length, offsets, data)
		require.True(t, slices.Equal(e.appendElements(length, offsets, data, false), block))
		decoded, err := snappy.DecodeStrict(nil, block)
		require.NoError(t, err)
		require.True(t, slices.Equal(data, decoded))
	}
}
