package conform_test

import (
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
	"flightd/internal/testgen"
	"flightd/internal/value"
	"flightd/internal/vec"
)

func fixed[T any](t string, values ...T) arrow.Array {
	return vec.NewFixed(must(value.ParseType(t)), nil, values)
}

var (
	pair    = arrow.FixedSizeListOf(2, number.Int8)
	entries = arrow.ListOf(testgen.Struct("key", text, "value", number.Int64))
)

func TestCastsThatKeepValues(t *testing.T) {
	for _, c := range [][2]arrow.Array{
		{parse("double", `[1, null, -3e15]`), parse("int64", `[1, null, -3000000000000000]`)},
		{fixed[int64]("int64", 1<<53, math.MinInt64), fixed[float64]("double", 1<<53, math.MinInt64)},
		{fixed[float64]("double", 1<<63), fixed[uint64]("uint64", 1<<63)},
		{fixed[uint64]("uint64", math.MaxInt64), fixed[int64]("int64", math.MaxInt64)},
		{fixed("double", 0.5, math.NaN(), math.Inf(-1)), fixed[uint16]("float16", 0x3800, 0x7e00, 0xfc00)},
		{parse("double", `[19.99, -0.1, null]`), parse("decimal(6,2)", `["19.99", "-0.10", null]`)},
		{parse("decimal(6,2)", `["19.99", "-0.10"]`), parse("double", `[19.99, -0.1]`)},
		{parse("decimal(38,4)", `["-1.5000"]`), fixed[int32]("decimal32(3,1)", -15)},
		{parse("decimal(9,2)", `["-128.00", "127.00"]`), parse("int8", `[-128, 127]`)},
		{fixed[uint64]("uint64", math.MaxUint64), parse("decimal(21,1)", `["18446744073709551615.0"]`)},
		{fixed[int64]("timestamp[ns, tz=Asia/Tokyo]", -2e9), fixed[int64]("timestamp[s, tz=UTC]", -2)},
		{fixed[int64]("timestamp[s]", -86400), fixed[int32]("date", -1)},
		{fixed[int32]("date", 1), fixed[int64]("timestamp[ms]", 86_400_000)},
		{fixed[int64]("time64[ns]", 3e9), fixed[int32]("time32[s]", 3)},
		{fixed("month_day_nano_interval", arrow.MonthDayNanoInterval{Days: 1, Nanoseconds: -1e9}), fixed[int64]("duration[s]", 86399)},
		{parse("int8", `[1, 0, null]`), parse("bool", `[true, false, null]`)},
		{parse("bool", `[true, false, null]`), parse("int8", `[1, 0, null]`)},
		{parse("binary", `["YWI=", null]`), parse("string", `["ab", null]`)},
		{parse("string", `[null, null]`), parse(pair, `[null, null]`)},
		{parse(arrow.ListOf(number.Int64), `[[1, 2], null, [3, null]]`), parse(pair, `[[1, 2], null, [3, null]]`)},
		{parse(pair, `[null, [1, 2]]`), parse(arrow.LargeListOf(number.Float32), `[null, [1, 2]]`)},
		{parse(entries, `[[{"key": "a", "value": 1}]]`), parse(arrow.MapOf(text, number.Int8), `[[{"key": "a", "value": 1}]]`)},
		{
			parse(testgen.Struct("B", text, "a", number.Float64), `[{"B": "x", "a": 1}, null]`),
			parse(testgen.Struct("a", number.Int8, "b", text, "c", text), `[{"a": 1, "b": "x"}, null]`),
		},
	} {
		tb := tableOf(t, batch("x", vec.Slice(c[1], 0, 0)), batch("x", c[0]))
		require.Equal(t, rows(c[1]), tb.rows(), "%s to %s", c[0].DataType(), c[1].DataType())
	}
}

func TestLossesNameTheRowAndValue(t *testing.T) {
	for _, c := range []struct {
		sent arrow.Array
		to   any
		want string
	}{
		{parse("double", `[1, 2.5]`), "int64", `column "x", row 3: 2.5 does not fit the table's int64`},
		{fixed("double", math.NaN()), "int64", "NaN does not fit"},
		{fixed[float64]("double", 1<<63), "int64", "does not fit"},
		{fixed[int64]("int64", 1<<53+1), "double", "9007199254740993 does not fit"},
		{fixed[int64]("int64", math.MaxInt64), "double", "does not fit"},
		{fixed[uint64]("uint64", math.MaxUint64), "int64", "18446744073709551615 does not fit"},
		{parse("int8", `[2]`), "bool", "2 does not fit"},
		{parse("int8", `[-1]`), "uint64", "-1 does not fit"},
		{parse("double", `[0.1]`), "float32", "0.1 does not fit"},
		{parse("double", `[0.125]`), "decimal(9,2)", "0.125 does not fit"},
		{parse("decimal(9,2)", `["-100.00"]`), "decimal(4,2)", "-100.00 does not fit"},
		{parse("decimal(38,20)", `["0.12345678901234567891"]`), "double", "does not fit"},
		{fixed[int64]("timestamp[ns]", 1), "timestamp[us]", "1970-01-01 00:00:00.000000001 does not fit"},
		{fixed[int64]("timestamp[s]", 1e10), "timestamp[ns]", "2286-11-20 17:46:40 does not fit"},
		{fixed[int64]("timestamp[s]", 1), "date64", "does not fit"},
		{fixed[int64]("timestamp[s]", 0), "timestamptz", "tz_localize"},
		{fixed[int64]("timestamptz", 0), "date", "ambiguous"},
		{fixed("month_day_nano_interval", arrow.MonthDayNanoInterval{Months: 1}), "duration", "does not fit"},
		{parse("string", `[null, "7"]`), "int64", `row 3: "7" has the type utf8, but the table's is int64`},
		{parse("binary", `["/w=="]`), "string", `"\xff" is not UTF-8`},
		{parse(arrow.ListOf(number.Int8), `[[1, 2], [3]]`), pair, "row 3: the list has 1 items"},
		{parse(entries, `[[], [{"value": 1}]]`), arrow.MapOf(text, number.Int64), "row 3: a map cannot have a null key"},
		{parse(entries, `[[{"key": "a"}, {"key": "b", "value": 300}], []]`), arrow.MapOf(text, number.Int8), `column "x.value", row 2: 300`},
		{parse(testgen.Struct("naem", text), `[{"naem": "a"}]`), testgen.Struct("name", text), `no field "naem"; did you mean "name"?`},
		{fixed[int32]("decimal32(2,1)", 99, -100), "decimal32(2,1)", "row 3: -10.0 has more digits"},
		{fixed[int64]("decimal(18,0)", 0, 1), "decimal(18,0)", "18446744073709551616 has more digits"},
		{fixed[int64]("date64", 1), "date64", "not a whole day"},
		{stringsOf(nil, "\xc3", "\xa9"), "string", `row 2: "\xc3" is not UTF-8`},
	} {
		tb := tableOf(t, batch("x", parse(c.to, `[]`)))
		err := tb.put(batch("x", vec.Nulls(c.sent.DataType(), 2)), batch("x", c.sent))
		require.ErrorIs(t, err, fault.ErrInvalid, c.want)
		require.ErrorContains(t, err, c.want)
	}
}

func stringsOf(validity []byte, values ...string) arrow.Array {
	offsets := []int32{0}
	for i, value := range values {
		offsets = append(offsets, offsets[i]+int32(len(value)))
	}
	return array.MakeFromData(vec.NewData(text, len(values), validity, [][]byte{vec.Raw(offsets), []byte(strings.Join(values, ""))}))
}

func TestWhatNullsHideIsNotJudged(t *testing.T) {
	firstOnly := []byte{0b01}
	for _, c := range [][2]arrow.Array{
		{stringsOf(nil, "a", "\xff"), parse("string", `["a", null]`)},
		{fixed("double", 1, 0.5), parse("int8", `[1, null]`)},
		{fixed[int32]("decimal32(1,0)", 1, 100), parse("int8", `[1, null]`)},
		{coded(false, `["a"]`, `[0, 9]`), parse("string", `["a", null]`)},
	} {
		d, want := c[0].Data(), c[1]
		hidden := vec.NewData(d.DataType(), 2, firstOnly, [][]byte{vec.Buffer(d, 1), vec.Buffer(d, 2)}[:len(d.Buffers())-1])
		hidden.SetDictionary(d.Dictionary())
		require.Equal(t, rows(want), tableOf(t, batch("x", vec.Slice(want, 0, 0)), batch("x", array.MakeFromData(hidden))).rows())

		required := arrow.Field{Name: "f", Type: want.DataType()}
		for to, parent := range map[arrow.DataType]arrow.ArrayData{
			arrow.StructOf(required):                vec.NewData(testgen.Struct("f", d.DataType()), 2, firstOnly, nil, d),
			arrow.FixedSizeListOfField(1, required): vec.NewData(arrow.FixedSizeListOf(1, d.DataType()), 2, firstOnly, nil, d),
			arrow.ListOfField(required):             vec.NewData(arrow.ListOf(d.DataType()), 2, firstOnly, [][]byte{vec.Raw([]int32{0, 1, 2})}, d),
		} {
			got := tableOf(t, batch("x", parse(to, `[]`)), batch("x", array.MakeFromData(parent))).rows()
			require.Contains(t, got[0], rows(want)[0])
			require.Equal(t, "null", got[1])
		}
	}
}

func TestSmallBatchesThatStandForGigabytesAreRefused(t *testing.T) {
	const n = 1 << 12
	long := stringsOf(nil, strings.Repeat("x", 1<<20))
	views := make([][4]int32, n)
	for i := range views {
		views[i][0] = 1 << 20
	}
	indices := vec.NewFixed(number.Int8, nil, make([]int8, n))
	for _, a := range []arrow.Array{
		array.MakeFromData(vec.NewData(arrow.BinaryTypes.StringView, n, nil, [][]byte{vec.Raw(views), vec.Buffer(long.Data(), 2)})),
		array.NewDictionaryArray(&arrow.DictionaryType{IndexType: number.Int8, ValueType: text}, indices, long),
		array.MakeFromData(vec.NewData(arrow.LargeListOf(arrow.Null), 1, nil, [][]byte{vec.Raw([]int64{0, 1 << 32})}, array.NewNull(1<<32).Data())),
		array.NewNull(1 << 40),
	} {
		require.ErrorIs(t, new(table).put(batch("x", a)), fault.ErrExhausted, a.DataType())
	}
	tb := tableOf(t, batch("x", parse("int64", `[]`)))
	tb.options.MaxBytes = 1000
	require.ErrorIs(t, tb.put(batch("x", array.NewNull(200))), fault.ErrExhausted)
}

func TestShortBuffersAreRefused(t *testing.T) {
	for _, d := range []arrow.ArrayData{
		vec.NewData(arrow.FixedWidthTypes.Boolean, 9, nil, [][]byte{{1}}),
		vec.NewData(&arrow.FixedSizeBinaryType{ByteWidth: 3}, 2, nil, [][]byte{make([]byte, 5)}),
		vec.NewData(arrow.BinaryTypes.BinaryView, 2, nil, [][]byte{make([]byte, 16)}),
		vec.NewData(arrow.ListOf(text), 2, nil, [][]byte{make([]byte, 8)}, stringsOf(nil).Data()),
		vec.NewData(testgen.Struct("a", text), 2, nil, nil, stringsOf(nil, "a").Data()),
		vec.NewData(arrow.FixedSizeListOf(2, text), 1, nil, nil, stringsOf(nil, "a").Data()),
	} {
		require.ErrorIs(t, new(table).put(batch("x", array.MakeFromData(d))), fault.ErrInvalid, d.DataType())
	}
}
