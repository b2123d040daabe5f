package datafile

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyStringsThatShareTheirStartsAreCompressedByPrefix(t *testing.T) {
	r, e := rand.New(rand.NewPCG(1, 1)), new(encoder)
	for format, byPrefix := range map[string]bool{"customer-%09d": true, "%d is the customer": false} {
		offsets, data := []int32{0}, []byte{}
		for range 4000 {
			data = fmt.Appendf(data, format, r.IntN(1e9))
			offsets = append(offsets, int32(len(data)))
		}
		want := appendElements(nil, data)
		if general := len(want); byPrefix {
			want = e.prefixes.AppendElements(nil, offsets, data)
			require.Less(t, len(want), general*11/10)
		}
		require.Equal(t, want, e.appendValues(nil, offsets, data), format)
	}
}
