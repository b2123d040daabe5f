package datafile

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flightd/internal/column"
	"flightd/internal/store"
	"flightd/internal/testgen"
	"flightd/internal/vec"
)

var (
	number = arrow.PrimitiveTypes
	fixed  = arrow.FixedWidthTypes
	text   = arrow.BinaryTypes.String
)

// everyType adds to the usual plain types those that Parquet has no direct form for.
func everyType() []arrow.DataType {
	seconds := &arrow.TimestampType{Unit: arrow.Second, TimeZone: "UTC"}
	return append(testgen.PlainTypes(),
		&arrow.Decimal32Type{Precision: 3, Scale: 3}, &arrow.Decimal64Type{Precision: 4, Scale: 1},
		&arrow.Decimal256Type{Precision: 12, Scale: 3}, &arrow.Decimal256Type{Precision: 76},
		&arrow.Decimal128Type{Precision: 19, Scale: 0},
		&arrow.FixedSizeBinaryType{ByteWidth: 8}, testgen.Struct(), arrow.ListOf(testgen.Struct()),
		testgen.Struct("a", seconds, "b", fixed.Float16, "c", number.Uint8, "d", fixed.MonthDayNanoInterval),
		testgen.Struct("same", number.Uint64, "same", &arrow.Decimal128Type{Precision: 30, Scale: 2}, "day", fixed.Date64),
		arrow.ListOf(fixed.DayTimeInterval), arrow.ListOf(&arrow.Decimal128Type{Precision: 12, Scale: 2}),
		arrow.FixedSizeListOf(2, arrow.FixedSizeListOf(2, text)), arrow.FixedSizeListOf(2, arrow.ListOf(number.Int16)),
		arrow.FixedSizeListOf(1, arrow.Null), testgen.Struct("v", arrow.FixedSizeListOf(3, fixed.Time32s)),
		arrow.MapOf(testgen.Struct("k", number.Int8), arrow.MapOf(seconds, fixed.Boolean)),
		arrow.ListOf(testgen.Struct("in", testgen.Struct("items", arrow.ListOf(number.Uint32)))),
	)
}

func fromJSON(t testing.TB, dtype arrow.DataType, values string) arrow.Array {
	a, _, err := array.FromJSON(memory.DefaultAllocator, dtype, strings.NewReader(values))
	require.NoError(t, err)
	return a
}

func TestEveryTypeRoundTrips(t *testing.T) {
	for i, dtype := range everyType() {
		t.Run(dtype.String(), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, uint64(i)))
			var groups []vec.Batch
			for _, rows := range []int{1, 1, 2, 3, 7, 8, 9, 20, 40, 65, 257, 300} {
				groups = append(groups, batchOf(testgen.Array(rng, dtype, rows)))
			}
			repeated := make([]int32, 100) // These rows get a dictionary.
			for i := range repeated {
				repeated[i] = rng.Int32N(9)
			}
			roundTrip(t, append(groups, groups[6].Take(repeated))...)
		})
	}
}

func TestValuesThatParquetCannotHoldComeBack(t *testing.T) {
	seconds := vec.NewFixed(&arrow.TimestampType{Unit: arrow.Second}, nil, []int64{math.MinInt64, 1, math.MaxInt64})
	for _, a := range []arrow.Array{
		seconds,
		vec.NewFixed(fixed.Time32s, nil, []int32{math.MinInt32, 1, math.MaxInt32}),
		vec.NewFixed(fixed.Date64, []byte{0b101}, []int64{-1, 0, millisPerDay + 1}),
		vec.NewFixed(fixed.Date64, nil, []int64{math.MaxInt64 / millisPerDay * millisPerDay}),
		vec.NewFixed(&arrow.Decimal64Type{Precision: 2}, nil, []int64{1 << 40, -1}),
		array.MakeFromData(vec.NewData(arrow.FixedSizeListOf(3, seconds.DataType()), 1, nil, nil, seconds.Data())),
	} {
		assert.Equal(t, exactCopy, roundTrip(t, batchOf(a)).index.chunks[0].form, "%s", a.DataType())
	}
}

func TestValuesUnderNullsNeedNoCopy(t *testing.T) {
	a := vec.NewFixed(&arrow.TimestampType{Unit: arrow.Second}, []byte{0b10}, []int64{math.MinInt64, 1})
	assert.NotEqual(t, exactCopy, roundTrip(t, batchOf(a)).index.chunks[0].form)
}

func TestIntegersOfEveryWidth(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 0))
	for width := range 65 {
		wide, narrow := make([]int64, 330), make([]int32, 330)
		for i := range wide[:200] { // The zeros after them make deltas worth while at any width.
			wide[i] = int64(rng.Uint64() >> (64 - width))
			narrow[i] = int32(wide[i])
		}
		r := roundTrip(t, batchOf(vec.NewFixed(number.Int64, nil, wide), vec.NewFixed(number.Int32, nil, narrow)))
		assert.EqualValues(t, parquet.Encodings.DeltaBinaryPacked, r.index.chunks[0].encoding)
	}
}

func TestEncodingsFollowTheData(t *testing.T) {
	r := roundTrip(t, sales(2000))
	var encodings []parquet.Encoding
	var forms []form
	for _, c := range r.index.chunks {
		encodings, forms = append(encodings, parquet.Encoding(c.encoding)), append(forms, c.form)
	}
	e := parquet.Encodings
	delta := e.DeltaBinaryPacked
	assert.Equal(t, []parquet.Encoding{delta, delta, e.RLEDict, delta, delta, delta, e.Plain, e.DeltaLengthByteArray}, encodings)
	assert.Equal(t, []form{plainPages, snappyPages}, forms[6:])
}

func TestNaNPayloadsAndZerosSurviveADictionary(t *testing.T) {
	var bits []uint64
	for range 10 {
		bits = append(bits, 0, 1<<63, 0x7FF8000000000001, 0xFFF8000000000002)
	}
	b := batchOf(vec.NewFixed(number.Float64, nil, bits))
	r := roundTrip(t, b)
	assert.EqualValues(t, parquet.Encodings.RLEDict, r.index.chunks[0].encoding)
	assert.Equal(t, bits, vec.Values[uint64](read(t, r, 0, schemaOf(b).Fields())[0].Data()))
}

func TestNestedColumnOfManyPages(t *testing.T) {
	offsets, items := make([]int32, 41), make([]int64, 400_000)
	for i := range offsets {
		offsets[i] = int32(i * 10_000)
	}
	for i := range items {
		items[i] = int64(i)
	}
	values := vec.NewFixed(number.Int64, nil, items).Data()
	b := batchOf(array.MakeFromData(vec.NewData(arrow.ListOf(number.Int64), 40, nil, [][]byte{vec.Raw(offsets)}, values)))
	st := &oneFile{}
	got := read(t, open(t, st, write(t, st, b)), 0, schemaOf(b).Fields())[0].Data()
	assert.Equal(t, offsets, vec.Offsets[int32](got))
	assert.Equal(t, vec.Raw(items), vec.FixedBytes(got.Children()[0]))
}

func TestReadFollowsIDsAndWidens(t *testing.T) {
	b := batchOf(fromJSON(t, number.Int16, `[1, null]`), fromJSON(t, arrow.Null, `[null, null]`), fromJSON(t, text, `["a", "b"]`))
	r := roundTrip(t, b)
	list := arrow.ListOf(text)
	fields := []column.Field{{ID: 998, Type: text}, {ID: 7, Type: list}, {ID: 1000, Type: number.Int64}, {ID: 999, Type: text}, {ID: 998, Type: text}}
	want := []arrow.Array{b.Columns[2], vec.Nulls(list, 2), fromJSON(t, number.Int64, `[1, null]`), vec.Nulls(text, 2), b.Columns[2]}
	requireEqual(t, want, read(t, r, 0, fields))
	assert.Zero(t, r.StoredBytes(0, fields[1:2]))
	assert.EqualValues(t, r.index.chunks[2].size, r.StoredBytes(0, fields[:2]))

	_, err := r.Read(t.Context(), 0, []column.Field{{ID: 1000, Name: "n", Type: text}}, Options{})
	assert.ErrorContains(t, err, `holds column "n" as int16`)
}

func TestFileWithNoColumns(t *testing.T) {
	r := roundTrip(t, vec.Batch{Rows: 3})
	requireEqual(t, []arrow.Array{vec.Nulls(text, 3)}, read(t, r, 0, []column.Field{{ID: 1, Type: text}}))
}

func TestFileAndGroupsAreDescribed(t *testing.T) {
	all, st := sales(300), &oneFile{}
	f := write(t, st, all.Slice(0, 100), all.Slice(100, 100), all.Slice(100, 300))
	assert.Equal(t, []int64{300, 2, int64(len(st.content))}, []int64{f.Rows, int64(f.Groups), f.Bytes})
	assert.InEpsilon(t, all.Bytes(), f.PlainBytes, 0.01)
	assert.Equal(t, 299.0, f.Stats.Of(column.Leaf{Column: 1000}).Max.Float())

	r := open(t, st, f)
	second := r.Groups()[1]
	assert.Equal(t, []int64{100, 200}, []int64{second.FirstRow, second.Rows})
	assert.Equal(t, 100.0, second.Stats.Of(column.Leaf{Column: 1000}).Min.Float())
	read(t, r, 1, schemaOf(all).Fields())
	assert.Equal(t, 2, st.reads, "one read opens the file, and one fetches neighbouring chunks")
}

func TestArraysOwnRightSizedMemory(t *testing.T) {
	b := sales(4000)
	b.Columns = append(b.Columns, testgen.Array(rand.New(rand.NewPCG(3, 0)), arrow.ListOf(text), b.Rows))
	var held func(d arrow.ArrayData) int
	held = func(d arrow.ArrayData) (size int) {
		for i := range d.Buffers() {
			size += cap(vec.Buffer(d, i))
		}
		for _, child := range d.Children() {
			size += held(child)
		}
		return size
	}
	st := &oneFile{}
	for _, a := range read(t, open(t, st, write(t, st, b)), 0, schemaOf(b).Fields()) {
		assert.InEpsilon(t, vec.Bytes(a), held(a.Data()), 0.2, "%s", a.DataType())
	}
}

func TestReadersShareAFile(t *testing.T) {
	b, st := sales(300), store.NewDisk(t.TempDir())
	b.Columns = append(b.Columns, nested(b).Columns...)
	r, fields := open(t, st, write(t, st, b)), schemaOf(b).Fields()
	var readers errgroup.Group
	got := make([][]arrow.Array, 8)
	for i := range got {
		readers.Go(func() (err error) {
			got[i], err = r.Read(t.Context(), 0, fields, Options{})
			return err
		})
	}
	require.NoError(t, readers.Wait())
	for _, arrays := range got {
		requireEqual(t, b.Columns, arrays)
	}
}
