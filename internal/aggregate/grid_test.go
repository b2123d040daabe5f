package aggregate

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestEvenlySpacedWordsAreNumberedWithoutHashing(t *testing.T) {
	const hour = 3_600_000_000
	var set wordSet
	words, numbers := []int64{700 * hour, -5 * hour, 0, 700 * hour}, make([]int32, 4)
	set.number(nil, words, numbers)
	require.Equal(t, []int32{0, 1, 2, 0}, numbers)
	require.False(t, set.hashed)
}

func TestWordsOnAndOffAGridGetTheirOwnNumbers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, stride := rapid.Int64().Draw(t, "first"), rapid.Int64().Draw(t, "stride")
		var set wordSet
		known := map[int64]int32{}
		for range 8 {
			words := rapid.SliceOfN(rapid.Int64Range(-40, 40), 1, 20).Draw(t, "steps")
			for i := range words {
				words[i] = first + words[i]*stride
			}
			words[0] += rapid.SampledFrom([]int64{0, 0, 0, 0, 1, stride / 2}).Draw(t, "off the grid")
			numbers := make([]int32, len(words))
			set.number(nil, words, numbers)
			for i, word := range words {
				if _, ok := known[word]; !ok {
					known[word] = numbers[i]
				}
				require.Equal(t, known[word], numbers[i])
				require.Equal(t, word, set.words[numbers[i]])
			}
			require.Len(t, known, set.len())
		}
	})
}
