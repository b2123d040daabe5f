package testgen

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/x448/float16"

	"flightd/internal/vec"
)

// Array returns n random rows of a plain type, rich in nulls, repeats and extremes. Null slots
// hide values, and at any level the array may be a slice of a larger one.
func Array(rng *rand.Rand, t arrow.DataType, n int) arrow.Array {
	nullShare := pick(rng, 0, 0, 0, 0.05, 0.2, 0.2, 0.2, 0.5, 0.9, 1)
	if rng.IntN(3) > 0 {
		return array.MakeFromData(generate(rng, t, n, nullShare))
	}
	before := 1 + rng.IntN(11)
	whole := array.MakeFromData(generate(rng, t, before+n+rng.IntN(4), nullShare))
	return vec.Slice(whole, before, before+n)
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func generate(rng *rand.Rand, t arrow.DataType, n int, nullShare float64) arrow.ArrayData {
	var buffers [][]byte
	var children []arrow.ArrayData
	switch t := t.(type) {
	case *arrow.NullType:
	case *arrow.BooleanType:
		buffers = [][]byte{bitmap(rng, n, 0.5)}
	case arrow.FixedWidthDataType:
		var values []byte
		for range n {
			values = append(values, fixedValue(rng, t)[:t.Bytes()]...)
		}
		buffers = [][]byte{values}
	case *arrow.StructType:
		for _, field := range t.Fields() {
			children = append(children, Array(rng, field.Type, n).Data())
		}
	case *arrow.FixedSizeListType:
		children = append(children, Array(rng, t.Elem(), n*int(t.Len())).Data())
	case arrow.ListLikeType:
		offsets := make([]int32, n+1)
		for i := range n {
			offsets[i+1] = offsets[i] + rng.Int32N(4)
		}
		buffers = [][]byte{vec.Raw(offsets)}
		children = append(children, items(rng, t, int(offsets[n])))
	default:
		offsets, values := make([]int32, n+1), []byte{}
		for i := range n {
			values = append(values, text(rng, t)...)
			offsets[i+1] = int32(len(values))
		}
		buffers = [][]byte{vec.Raw(offsets), values}
	}
	return vec.NewData(t, n, bitmap(rng, n, nullShare), buffers, children...)
}

func items(rng *rand.Rand, t arrow.ListLikeType, n int) arrow.ArrayData {
	if m, ok := t.(*arrow.MapType); ok {
		return vec.NewData(m.Elem(), n, nil, nil, generate(rng, m.KeyType(), n, 0), Array(rng, m.ItemType(), n).Data())
	}
	return Array(rng, t.Elem(), n).Data()
}

func bitmap(rng *rand.Rand, n int, clearShare float64) []byte {
	bits := vec.NewBitmap(n)
	for i := range n {
		bitutil.SetBitTo(bits, i, rng.Float64() >= clearShare)
	}
	return bits
}

// fixedValue returns a value's little-endian bytes, and perhaps more.
func fixedValue(rng *rand.Rand, t arrow.FixedWidthDataType) []byte {
	const millisPerDay = 86_400_000
	word := func(v int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(v)) }
	switch t := t.(type) {
	case arrow.DecimalType:
		return decimal(rng, t)
	case *arrow.Float16Type:
		return word(int64(float16.Fromfloat32(float32(float(rng, 65504, 0x1p-24)))))
	case *arrow.Float32Type:
		return word(int64(math.Float32bits(float32(float(rng, math.MaxFloat32, math.SmallestNonzeroFloat32)))))
	case *arrow.Float64Type:
		return word(int64(math.Float64bits(float(rng, math.MaxFloat64, math.SmallestNonzeroFloat64))))
	case *arrow.Date64Type:
		return word(integer(rng, 32) * millisPerDay)
	case *arrow.Time32Type, *arrow.Time64Type:
		day := int64(24 * time.Hour / t.(arrow.TemporalWithUnit).TimeUnit().Multiplier())
		return word(pick(rng, 0, day-1, rng.Int64N(8), rng.Int64N(day)))
	}
	if t.Bytes() <= 8 {
		return word(integer(rng, t.BitWidth()))
	}
	var value []byte
	for len(value) < t.Bytes() {
		value = append(value, word(integer(rng, 64))...)
	}
	return value
}

func integer(rng *rand.Rand, bits int) int64 {
	least := int64(-1) << (bits - 1)
	extreme := pick(rng, least, least+1, ^least, ^least-1, -1, 0)
	small := rng.Int64N(12) - 3
	return pick(rng, small, small, small, rng.Int64N(100), extreme, int64(rng.Uint64())>>(64-bits))
}

func float(rng *rand.Rand, greatest, tiniest float64) float64 {
	extreme := pick(rng, math.NaN(), math.Inf(1), 0, greatest, tiniest) * pick(rng, 1.0, -1.0)
	small := float64(rng.IntN(12)-3) / 2
	return pick(rng, small, small, extreme, rng.NormFloat64()*1000)
}

func decimal(rng *rand.Rand, t arrow.DecimalType) []byte {
	digits := make([]byte, 1+rng.Int32N(t.GetPrecision()))
	for i := range digits {
		digits[i] = '0' + byte(rng.IntN(10))
	}
	small := strconv.Itoa(rng.IntN(8))
	unsigned := pick(rng, small, small, string(digits), strings.Repeat("9", int(t.GetPrecision())))
	value, _ := new(big.Int).SetString(pick(rng, "", "", "-")+unsigned, 10)
	return vec.Raw([]decimal256.Num{decimal256.FromBigInt(value)})
}

func text(rng *rand.Rand, t arrow.DataType) string {
	short := pick(rng, "", "a", "A", "ab", "b", "kz", "kñ", "m", "it's", "50%_", "a\x00", "日本", "\U0010FFFF")
	switch rng.IntN(10) {
	case 0:
		return strings.Repeat("https://example.org/", 5) + short
	case 1:
		return strings.Repeat(pick(rng, "x", "Ｗ", "\U0010FFFF"), rng.IntN(90)) + short
	case 2, 3:
		return short + strconv.Itoa(rng.IntN(1000))
	case 4:
		if t.ID() == arrow.BINARY {
			return strings.Repeat(pick(rng, "\x00", "\xff"), rng.IntN(80))
		}
	}
	return short
}
