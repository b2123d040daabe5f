package deltalog

import (
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/skip"
)

func collect(t testing.TB, d *snapshot.Definition, columns ...string) *skip.Stats {
	var b vec.Batch
	for i, text := range columns {
		a, _, err := array.FromJSON(memory.DefaultAllocator, d.Schema.Fields()[i].Type, strings.NewReader(text))
		require.NoError(t, err)
		b.Columns, b.Rows = append(b.Columns, a), a.Len()
	}
	return skip.Collect(d.Schema.Fields()[:len(columns)], b)
}

func TestBoundsRoundOutward(t *testing.T) {
	number, micros := arrow.PrimitiveTypes, &arrow.TimestampType{Unit: arrow.Microsecond}
	for _, c := range []struct {
		t                       arrow.DataType
		values, least, greatest string
	}{
		{micros, `[-1, 1001]`, `"a":"1969-12-31T23:59:59.999"`, `"a":"1970-01-01T00:00:00.002"`},
		{arrow.FixedWidthTypes.Timestamp_s, `[0, 1]`, `"a":"1970-01-01T00:00:00.000Z"`, `"a":"1970-01-01T00:00:01.000Z"`},
		{micros, `[0, 253402300799999999]`, `"a":"1970-01-01T00:00:00.000"`, ``},
		{number.Date32, `[-800000, 1]`, ``, `"a":"1970-01-02"`},
		{number.Float64, `[0, 0]`, `"a":-0.0`, `"a":0.0`},
		{number.Float64, `[1, "NaN"]`, ``, ``},
		{number.Float64, `["-Inf", 1e300]`, ``, `"a":1e+300`},
		{number.Float32, `[0.1, 2]`, `"a":0.10000000149011612`, `"a":2.0`},
		{number.Uint64, `[1, 18446744073709551615]`, `"a":1`, `"a":18446744073709551615`},
		{&arrow.Decimal128Type{Precision: 38, Scale: 2}, `["-0.05", "12345678901234567890.10"]`, `"a":-0.05`, `"a":12345678901234567890.10`},
		{arrow.BinaryTypes.String, `["\"", "` + strings.Repeat("y", 99) + `"]`, `"a":"\""`, `"a":"` + strings.Repeat("y", 63) + `z"`},
		{arrow.FixedWidthTypes.Boolean, `[true, false]`, ``, ``},
	} {
		d := definition(c.t)
		file := &snapshot.File{Rows: 2, Stats: collect(t, d, c.values)}
		want := `{"numRecords":2,"minValues":{` + c.least + `},"maxValues":{` + c.greatest + `},"nullCount":{"a":0},"tightBounds":false}`
		require.Equal(t, want, string(appendStats(nil, statColumns(d.Schema), file)))
	}
}

func TestStatsOfStructsLaterColumnsAndDeletedRows(t *testing.T) {
	long := arrow.PrimitiveTypes.Int64
	list := arrow.Field{Name: "l", Type: arrow.ListOf(long)}
	d := definition(arrow.StructOf(list, arrow.Field{Name: "x", Type: long}), long)
	file := &snapshot.File{Rows: 2, Stats: collect(t, d, `[{"l": [], "x": 4}, null]`), Deleted: roaring.BitmapOf(0)}
	require.JSONEq(t, `{"numRecords": 2, "minValues": {"a": {"x": 4}}, "maxValues": {"a": {"x": 4}},
		"nullCount": {"a": {"x": 1}, "b": 2}, "tightBounds": false}`, string(appendStats(nil, statColumns(d.Schema), file)))
}

// largeTable has 100,000 files of eight columns.
func largeTable(b *testing.B) *fixture {
	long, text := arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String
	d := definition(long, long, long, text, text, arrow.PrimitiveTypes.Float64, arrow.PrimitiveTypes.Date32, arrow.FixedWidthTypes.Timestamp_us)
	numbers, words := `[12345, 987654]`, `["east", "west"]`
	f := newFixture()
	f.stats = collect(b, d, numbers, numbers, numbers, words, words, `[0.25, 99.99]`, numbers, numbers)
	f.edit(snapshot.Edit{Definition: d})
	f.append(100_000)
	require.NoError(b, f.Publish(b.Context()))
	return f
}

func BenchmarkPublish1000Commits(b *testing.B) {
	f := largeTable(b)
	for b.Loop() {
		b.StopTimer()
		for range 1000 {
			f.append(1)
		}
		b.StartTimer()
		require.NoError(b, f.Publish(b.Context()))
	}
}

func BenchmarkCheckpoint(b *testing.B) {
	f := largeTable(b)
	for b.Loop() {
		require.NoError(b, f.writeCheckpoint(b.Context(), f.latest, true))
	}
}

func BenchmarkLoad(b *testing.B) {
	f := largeTable(b)
	require.NoError(b, f.writeCheckpoint(b.Context(), f.latest, true))
	for b.Loop() {
		f.restart()
		require.NoError(b, f.Publish(b.Context()))
	}
}
