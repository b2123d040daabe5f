package datafile

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flightd/internal/snapshot"
	"flightd/internal/testgen"
	"flightd/internal/vec"
)

// openAsParquet writes a file and opens it as any other reader would, by its Thrift footer.
func openAsParquet(t *testing.T, groups ...vec.Batch) *file.Reader {
	st := &oneFile{}
	write(t, st, groups...)
	r, err := file.NewParquetReader(bytes.NewReader(st.content))
	require.NoError(t, err)
	return r
}

func readAsParquet(t *testing.T, groups ...vec.Batch) (columns []arrow.Array) {
	r, err := pqarrow.NewFileReader(openAsParquet(t, groups...), pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	require.NoError(t, err)
	table, err := r.ReadTable(t.Context())
	require.NoError(t, err)
	for i := range int(table.NumCols()) {
		columns = append(columns, vec.Concat(table.Column(i).Data().Chunks()))
	}
	return columns
}

func TestOtherReadersSeeTheSameRows(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 0))
	b := sales(1500)
	for _, dtype := range []arrow.DataType{
		fixed.Boolean, number.Int8, number.Uint16, number.Int32, number.Uint32, number.Int64, number.Uint64,
		fixed.Float16, number.Float32, text, arrow.BinaryTypes.Binary, &arrow.FixedSizeBinaryType{ByteWidth: 3},
		&arrow.Decimal128Type{Precision: 7}, &arrow.Decimal128Type{Precision: 38, Scale: 10}, fixed.Time64ns, fixed.Timestamp_us,
		arrow.ListOf(number.Uint8), arrow.MapOf(text, arrow.ListOf(fixed.Date32)), testgen.Struct("a", text, "b", number.Int16),
	} {
		b.Columns = append(b.Columns, testgen.Array(rng, dtype, b.Rows))
	}
	got := readAsParquet(t, b.Slice(0, 1), b.Slice(1, 300), b.Slice(300, b.Rows))
	assert.Equal(t, testgen.Rows(b.Columns), testgen.Rows(got))
}

func TestOtherReadersSeeTheNearestType(t *testing.T) {
	seconds, millis := &arrow.TimestampType{Unit: arrow.Second}, &arrow.TimestampType{Unit: arrow.Millisecond}
	for _, c := range []struct{ written, seen arrow.Array }{
		{vec.NewFixed(seconds, nil, []int64{-2, math.MaxInt64}), vec.NewFixed(millis, nil, []int64{-2000, math.MaxInt64 / 1000 * 1000})},
		{vec.NewFixed(fixed.Time32s, nil, []int32{86399}), vec.NewFixed(fixed.Time32ms, nil, []int32{86399000})},
		{vec.NewFixed(fixed.Date64, nil, []int64{-1, millisPerDay + 1}), vec.NewFixed(fixed.Date32, nil, []int32{-1, 1})},
		{vec.NewFixed(fixed.Duration_us, nil, []int64{-7}), fromJSON(t, number.Int64, `[-7]`)},
		{vec.NewFixed(&arrow.Decimal32Type{Precision: 3}, nil, []int32{-999, 1}), fromJSON(t, &arrow.Decimal128Type{Precision: 3}, `["-999", "1"]`)},
		{
			vec.NewFixed(fixed.MonthDayNanoInterval, nil, []arrow.MonthDayNanoInterval{{Months: -1, Days: 2, Nanoseconds: 3}}),
			fromJSON(t, arrow.StructOf(partsOf(fixed.MonthDayNanoInterval)...), `[{"months": -1, "days": 2, "nanoseconds": 3}]`),
		},
	} {
		got := readAsParquet(t, batchOf(c.written))
		assert.Equal(t, testgen.Rows([]arrow.Array{c.seen}), testgen.Rows(got), "%s", c.written.DataType())
		assert.Equal(t, c.seen.DataType().ID(), got[0].DataType().ID())
	}
}

func TestColumnsCarryPhysicalNamesAndIDs(t *testing.T) {
	root := openAsParquet(t, everyForm(t)).MetaData().Schema.Root()
	for i, column := range schemaOf(everyForm(t)).Columns {
		assert.Equal(t, column.Physical, root.Field(i).Name())
		assert.Equal(t, column.ID, root.Field(i).FieldID())
	}
}

func TestFooterBoundsAreRightOrAbsent(t *testing.T) {
	long := `"` + strings.Repeat("x", 5000) + `"`
	inner := fromJSON(t, number.Uint32, `[1, 4000000000, 0]`).Data()
	for _, c := range []struct {
		a               arrow.Array
		least, greatest []byte
		nulls           int64
	}{
		{vec.NewFixed(number.Uint64, nil, []uint64{1<<63 + 1, 1}), plain[uint64](1), plain[uint64](1<<63 + 1), 0},
		{fromJSON(t, number.Int8, `[-3, null, 5]`), plain[int32](-3), plain[int32](5), 1},
		{vec.NewFixed(fixed.Timestamp_s, nil, []int64{2, -1}), plain[int64](-1000), plain[int64](2000), 0},
		{fromJSON(t, fixed.Boolean, `[true, true]`), []byte{1}, []byte{1}, 0},
		{fromJSON(t, number.Float64, `[0]`), plain(math.Copysign(0, -1)), plain(0.0), 0},
		{fromJSON(t, text, `["kz", "kñ", ""]`), []byte{}, []byte("kñ"), 0},
		{
			fromJSON(t, &arrow.Decimal128Type{Precision: 19}, `["1", "-2", "256"]`),
			append(bytes.Repeat([]byte{0xFF}, 8), 0xFE), append(make([]byte, 7), 1, 0), 0,
		},
		{
			array.MakeFromData(vec.NewData(testgen.Struct("n", number.Uint32), 3, []byte{0b011}, nil, inner)),
			plain[uint32](1), plain[uint32](4000000000), 1,
		},
		{vec.NewFixed(number.Float32, nil, []float32{7, float32(math.NaN())}), nil, nil, 0},
		{fromJSON(t, fixed.Float16, `[1, null]`), nil, nil, 1},
		{fromJSON(t, text, `["a", `+long+`]`), nil, nil, 0},
		{fromJSON(t, number.Int32, `[null]`), nil, nil, 1},
	} {
		stats := openAsParquet(t, batchOf(c.a)).MetaData().RowGroups[0].Columns[0].MetaData.Statistics
		assert.Equal(t, []any{c.least, c.greatest, c.nulls}, []any{stats.MinValue, stats.MaxValue, stats.GetNullCount()}, "%s", c.a.DataType())
	}
}

func TestFootersCountTheNaNsOfFloats(t *testing.T) {
	number := arrow.PrimitiveTypes
	for _, c := range []struct {
		a    arrow.Array
		want *int64
	}{
		{fromJSON(t, number.Float64, `[1, null]`), new(int64(0))},
		{fromJSON(t, number.Float32, `["NaN", 1, "NaN"]`), new(int64(2))},
		{fromJSON(t, arrow.FixedWidthTypes.Float16, `["NaN", 1]`), new(int64(1))},
		{fromJSON(t, testgen.Struct("x", number.Float64), `[{"x": "NaN"}, null]`), new(int64(1))},
		{fromJSON(t, number.Int64, `[1]`), nil},
	} {
		stats := openAsParquet(t, batchOf(c.a)).MetaData().RowGroups[0].Columns[0].MetaData.Statistics
		assert.Equal(t, c.want, stats.NanCount, "%s", c.a.DataType())
	}
}

// The stored file guards the format: it must stay readable by every later flightd.
func TestVersion1StaysReadable(t *testing.T) {
	content, err := os.ReadFile("testdata/version1.parquet")
	require.NoError(t, err)
	b := everyForm(t)
	f := &snapshot.File{Bytes: int64(len(content)), Footer: snapshot.Footer{Bytes: 199, Checksum: 0x5da715b9}}
	requireEqual(t, b.Columns, read(t, open(t, &oneFile{content: content}, f), 0, schemaOf(b).Fields()))
}
