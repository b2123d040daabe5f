package vec_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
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

func textsOf(values []string) arrow.Array {
	offsets := []int32{0}
	for _, value := range values {
		offsets = append(offsets, offsets[len(offsets)-1]+int32(len(value)))
	}
	data := slices.Clip([]byte(strings.Join(values, "")))
	return array.MakeFromData(vec.NewData(arrow.BinaryTypes.Binary, len(values), nil, [][]byte{vec.Raw(offsets), data}))
}

// Strings that differ only in their length or their last byte, on both sides of ShortString.
func TestDictionaryTellsEveryLengthApart(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	var distinct, values []string
	for n := range 2 * vec.ShortString {
		distinct = append(distinct, strings.Repeat("\x00", n), strings.Repeat("\x00", n)+"x")
	}
	for range 2000 {
		values = append(values, distinct[rng.IntN(len(distinct))])
	}
	var d vec.Dictionary
	var arena vec.Arena
	for _, last := range distinct {
		values[len(values)-1] = last // It lies at the very end of its buffer.
		entries := d.FindStrings(&arena, vec.Slice(textsOf(values), 3, len(values))).(*array.Binary)
		require.Equal(t, len(distinct), entries.Len())
		got := make([]string, len(d.Indices))
		for i, entry := range d.Indices {
			got[i] = entries.ValueString(int(entry))
		}
		require.Equal(t, values[3:], got)
		arena.Reset()
	}
}

func TestStringsThatShareAHashGetNoDictionary(t *testing.T) {
	// These eight bytes cancel a constant of the hash, which then ignores the next eight. The last value is
	// long enough for the hash to be used on every processor.
	const cancelling = "\xD3\x08\xA3\x85\x88\x6A\x3F\x24"
	values := slices.Repeat([]string{cancelling + "one", cancelling + "two", strings.Repeat("x", 40)}, 50)
	require.Nil(t, new(vec.Dictionary).FindStrings(nil, textsOf(values)))
}

func TestAnArenaLendsItsMemoryAgain(t *testing.T) {
	var arena vec.Arena
	arena.Expect(1000)
	first, second := vec.Alloc[int64](&arena, 50), vec.Alloc[int64](&arena, 50)
	clear(second)
	copy(first, slices.Repeat([]int64{-1}, 50))
	require.Equal(t, make([]int64, 50), second)
	arena.Reset()
	require.Same(t, &first[0], &vec.Alloc[int64](&arena, 10)[0])
	require.Len(t, vec.Alloc[byte](&arena, 5000), 5000)
	arena.Reset()
	require.Greater(t, arena.Size(), 5000)
}
