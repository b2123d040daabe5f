package datafile

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/stretchr/testify/require"
)

// joinValues returns n strings as an array's slice holds them: its offsets do not start at 0.
func joinValues(n int, value func() []byte) (offsets []int32, data []byte) {
	offsets = []int32{7}
	for range n {
		data = append(data, value()...)
		offsets = append(offsets, int32(7+len(data)))
	}
	return offsets, data[:len(data):len(data)]
}

func requireDecodes(t *testing.T, data, elements []byte) {
	t.Helper()
	decoded, err := snappy.DecodeStrict(nil, append(binary.AppendUvarint(nil, uint64(len(data))), elements...))
	require.NoError(t, err)
	require.True(t, string(data) == string(decoded))
}

func TestPrefixesAreValidSnappy(t *testing.T) {
	r, e := rand.New(rand.NewPCG(1, 1)), new(prefixEncoder)
	for range 300 {
		// Some tails are long enough to put an earlier value out of a copy's reach.
		longestTail, earlier := 1<<r.IntN(18), [][]byte{nil}
		offsets, data := joinValues(r.IntN(min(700, 400_000/longestTail)), func() []byte {
			value := earlier[r.IntN(len(earlier))]
			value = slices.Clone(value[:min(len(value), r.IntN(100))])
			for range r.IntN(2) * r.IntN(longestTail+1) {
				value = append(value, byte(r.IntN(3)))
			}
			earlier = append(earlier, value)
			return value
		})
		requireDecodes(t, data, e.appendElements(make([]byte, 0, r.IntN(len(data)+1)), offsets, data))
	}
}

func TestOnlyStringsThatShareTheirStartsAreCompressedByPrefix(t *testing.T) {
	r, e := rand.New(rand.NewPCG(1, 1)), new(encoder)
	for format, byPrefix := range map[string]bool{"customer-%09d": true, "%d is the customer": false} {
		offsets, data := joinValues(4000, func() []byte { return fmt.Appendf(nil, format, r.IntN(1e9)) })
		want := appendElements(nil, data)
		if byPrefix {
			general := len(want)
			want = e.prefixes.appendElements(nil, offsets, data)
			require.Less(t, len(want), general*11/10)
		}
		require.Equal(t, want, e.appendValues(nil, offsets, data), format)
		requireDecodes(t, data, want)
	}
}
