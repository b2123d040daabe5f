package vec_test

import (
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"flightd/internal/testgen"
	"flightd/internal/vec"
)

var (
	number = arrow.PrimitiveTypes
	text   = arrow.BinaryTypes.String
)

func rows(a arrow.Array) []string { return testgen.Rows([]arrow.Array{a}) }

func fromJSON(t *testing.T, dtype arrow.DataType, values string) arrow.Array {
	a, _, err := array.FromJSON(memory.DefaultAllocator, dtype, strings.NewReader(values))
	require.NoError(t, err)
	return a
}

func requireRows(t *testing.T, dtype arrow.DataType, want []string, got arrow.Array) {
	t.Helper()
	require.True(t, arrow.TypeEqual(dtype, got.DataType()))
	require.Equal(t, want, rows(got))
	require.NoError(t, array.ValidateFull(got))
	require.Equal(t, strings.Count("\n"+strings.Join(want, "\n"), "\nnull"), got.NullN())
}

func forEachType(t *testing.T, test func(*testing.T, *rand.Rand, arrow.DataType)) {
	for i, dtype := range testgen.PlainTypes() {
		t.Run(dtype.String(), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, uint64(i)))
			for range 8 {
				test(t, rng, dtype)
			}
		})
	}
}

func TestCopiesKeepValues(t *testing.T) {
	forEachType(t, func(t *testing.T, rng *rand.Rand, dtype arrow.DataType) {
		var chunks []arrow.Array
		var every []vec.Ref
		all := []string{}
		for c := range 1 + rng.Int32N(4) {
			chunk := testgen.Array(rng, dtype, rng.IntN(3)*rng.IntN(40))
			chunks, all = append(chunks, chunk), append(all, rows(chunk)...)
			for row := range int32(chunk.Len()) {
				every = append(every, vec.Ref{Chunk: c, Row: row})
			}
		}
		joined := vec.Concat(chunks)
		requireRows(t, dtype, all, joined)

		from := rng.IntN(len(all) + 1)
		tail := vec.Slice(joined, from, len(all))
		requireRows(t, dtype, all[from:], tail)

		var refs []vec.Ref
		var picked []int32
		want := []string{}
		for range 2 * tail.Len() {
			row := rng.IntN(tail.Len())
			refs, picked, want = append(refs, every[from+row]), append(picked, int32(row)), append(want, all[from+row])
		}
		requireRows(t, dtype, want, vec.NewGatherer(chunks).Gather(refs))
		requireRows(t, dtype, want, vec.Take(tail, picked))
	})
}

func TestCanWidenRefusesLosses(t *testing.T) {
	for _, pair := range [][2]arrow.DataType{
		{number.Int8, number.Uint64}, {number.Uint32, number.Int32}, {number.Int64, number.Float64},
		{number.Float64, number.Float32}, {text, arrow.Null},
		{&arrow.Decimal128Type{Precision: 10, Scale: 2}, &arrow.Decimal128Type{Precision: 10, Scale: 3}},
		{arrow.FixedSizeListOf(2, text), arrow.FixedSizeListOf(3, text)},
		{testgen.Struct("a", text), testgen.Struct("b", text)},
	} {
		require.False(t, vec.CanWiden(pair[0], pair[1]), "%v", pair)
	}
}

func TestPlainDropsEncodings(t *testing.T) {
	coded := &arrow.DictionaryType{IndexType: number.Int8, ValueType: arrow.BinaryTypes.StringView}
	sent := arrow.StructOf(arrow.Field{Name: "tags", Type: arrow.LargeListOfField(arrow.Field{Name: "l", Type: coded})})
	require.Equal(t, testgen.Struct("tags", arrow.ListOf(text)).String(), vec.Plain(sent).String())
}

func TestChildIsNullUnderNullAncestors(t *testing.T) {
	a := fromJSON(t, testgen.Struct("a", testgen.Struct("b", number.Int8)),
		`[{"a":{"b":0}}, {"a":{"b":1}}, {"a":{"b":2}}, {"a":null}, {"a":{"b":null}}, {"a":{"b":5}}]`)
	hidden := array.MakeFromData(vec.NewData(a.DataType(), 6, []byte{0b111011}, nil, a.Data().Children()...))
	requireRows(t, number.Int8, []string{"1", "null", "null", "null", "5"}, vec.Child(vec.Slice(hidden, 1, 6), []int{0, 0}))
}

func TestSplitKeepsBothLimits(t *testing.T) {
	forEachType(t, func(t *testing.T, rng *rand.Rand, dtype arrow.DataType) {
		b := vec.Batch{Rows: 30, Columns: []arrow.Array{testgen.Array(rng, dtype, 30)}}
		var parts []vec.Batch
		for part := range b.Split(12, 90) {
			require.True(t, part.Rows == 1 || part.Rows <= 12 && part.Bytes() <= 90)
			parts = append(parts, part)
		}
		require.Equal(t, testgen.Rows(b.Columns), testgen.Rows(vec.ConcatBatches(parts).Columns))
	})
}

func TestBytesCountsOnlyTheSlice(t *testing.T) {
	a := fromJSON(t, arrow.ListOf(text), `[["long, and left out"], ["ab", "c"], []]`)
	require.EqualValues(t, 2*4+2*4+3, vec.Bytes(vec.Slice(a, 1, 3)))
}

func TestSharedArraysAreOnlyRead(t *testing.T) {
	forEachType(t, func(t *testing.T, rng *rand.Rand, dtype arrow.DataType) {
		a := testgen.Array(rng, dtype, 4)
		var got [2][]string
		var group sync.WaitGroup
		for i := range got {
			group.Go(func() { got[i] = rows(vec.Concat([]arrow.Array{vec.Slice(a, 1, 3), vec.Take(a, []int32{0})})) })
		}
		group.Wait()
		require.Equal(t, got[0], got[1])
	})
}

func TestOffsetsNeverWrap(t *testing.T) {
	a := fromJSON(t, text, `["`+strings.Repeat("x", 1<<16)+`"]`)
	require.Panics(t, func() { vec.Take(a, make([]int32, 1<<15)) })
}
