package vec

import (
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
)

func TestDictionariesOfShortStringsEqualThoseByHash(t *testing.T) {
	r, found := rand.New(rand.NewPCG(1, 1)), 0
	var fast, portable Dictionary
	for range 500 {
		// Zeros make values that differ only in their lengths.
		values, longest := make([][]byte, 1<<r.IntN(10)), r.IntN(36)
		for i := range values {
			if values[i] = make([]byte, r.IntN(longest+1)); len(values[i]) > 0 {
				values[i][r.IntN(len(values[i]))] = byte(r.IntN(4))
			}
		}
		rows, offsets, data := 2+r.IntN(1500), []int32{0}, []byte{}
		for range rows {
			data = append(data, values[r.IntN(len(values))]...)
			offsets = append(offsets, int32(len(data)))
		}
		a := Slice(NewArray(NewData(arrow.BinaryTypes.Binary, rows, nil, [][]byte{Raw(offsets), data})), r.IntN(2), rows)
		want, got := portable.findByHash(nil, a), fast.FindStrings(nil, a)
		if require.Equal(t, want == nil, got == nil); want != nil {
			require.Equal(t, portable.Firsts, fast.Firsts)
			require.Equal(t, portable.Indices, fast.Indices)
			found++
		}
	}
	require.Greater(t, found, 200)
}
