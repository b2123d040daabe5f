package skip_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flightd/internal/column"
	"flightd/internal/expr/exprtest"
	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/skip"
)

func TestCollectIsExact(t *testing.T) {
	exprtest.Check(t, 10, func(t *rapid.T, rng *rand.Rand) {
		table := exprtest.Random(rng, rng.IntN(20))
		a, want := table.Columns[0], skip.Bounds{Leaf: column.Leaf{Column: 1}}
		var values []value.Value
		for row, cell := range exprtest.Cells(a) {
			if f, _ := cell.(float64); math.IsNaN(f) {
				want.NaNs++
			} else if cell == nil {
				want.Nulls++
			} else if value.Orderable(a.DataType()) {
				values = append(values, value.At(a, row))
			}
		}
		if len(values) > 0 {
			want.Min, want.Max = slices.MinFunc(values, value.Compare), slices.MaxFunc(values, value.Compare)
		}
		got := stored(t, table).Of(want.Leaf)
		if max(want.Min.HeapBytes(), want.Max.HeapBytes()) > 64 {
			got.Min, got.Max = want.Min, want.Max // may be shortened
		}
		want.Sum = got.Sum // TestSumsAreExact checks it.
		require.Equal(t, want, got, "%v", a)
	})
}

func TestShortenedBoundsStillBound(t *testing.T) {
	pieces := []string{"a", "\x7f", "ñ", "Ｗ", "\uD7FF", "\uFFFD", "\U0010FFFF", "\xff", "\x80", "\xbf", "\xc3"}
	exprtest.Check(t, 10, func(t *rapid.T, rng *rand.Rand) {
		run := func() string { return strings.Repeat(pieces[rng.IntN(len(pieces))], rng.IntN(1<<rng.IntN(12))) }
		shared := run()
		values := []string{shared + run() + run(), shared + run() + run()}
		builder := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
		builder.AppendStringValues(values, nil)
		table := exprtest.Table{}.With("x", builder.NewArray())
		short := exprtest.Table{}.With("x", exprtest.Array(t, arrow.BinaryTypes.Binary, `[""]`))
		s := stored(t, table)
		for _, s := range []*skip.Stats{s, skip.Merge([]*skip.Stats{s, stored(t, short), s})} {
			low := s.Columns[0].Min.Text()
			high, bounded := s.Columns[0].Max.Text(), s.Columns[0].Max.IsText()
			require.True(t, low <= slices.Min(values) && (!bounded || slices.Max(values) <= high))
			require.Less(t, s.MemoryBytes(), int64(2300))
			if utf8.ValidString(values[0]) && utf8.ValidString(values[1]) {
				require.True(t, utf8.ValidString(low) && utf8.ValidString(high))
			}
		}
	})
}

func TestTruncatedStatsAreRefused(t *testing.T) {
	data, err := stored(t, exprtest.Sales()).MarshalBinary()
	require.NoError(t, err)
	for size := range data {
		require.ErrorIs(t, new(skip.Stats).UnmarshalBinary(data[:size]), fault.ErrCorrupt)
	}
	data[0]++
	require.ErrorContains(t, new(skip.Stats).UnmarshalBinary(data), "newer flightd")
}

func FuzzUnmarshal(f *testing.F) {
	judge, s := boxJudge(f)
	data, err := s.MarshalBinary()
	require.NoError(f, err)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var s skip.Stats
		if err := s.UnmarshalBinary(data); err != nil {
			require.ErrorIs(t, err, fault.ErrCorrupt)
		}
		require.LessOrEqual(t, judge.Verdict(&s), skip.All)
	})
}

func BenchmarkCollect(b *testing.B) {
	table := exprtest.Sales()
	for _, field := range table.Fields[1:] {
		b.Run(field.Name, func(b *testing.B) {
			fields := []column.Field{field}
			batch := table.Project(fields)
			for b.Loop() {
				skip.Collect(fields, batch)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*table.Rows), "ns/row")
		})
	}
}
