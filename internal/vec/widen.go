package vec

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/x448/float16"
)

// Widen returns a as the type to. It requires CanWiden, and returns a itself for an equal type.
func Widen(a arrow.Array, to arrow.DataType) arrow.Array {
	if arrow.TypeEqual(a.DataType(), to) {
		return a
	}
	return settle(array.MakeFromData(widen(a.Data(), to)))
}

func widen(d arrow.ArrayData, to arrow.DataType) arrow.ArrayData {
	from := d.DataType()
	var values []byte
	switch {
	case arrow.TypeEqual(from, to):
		return SliceData(d, 0, d.Len())
	case from.ID() == arrow.NULL:
		return nullData(to, d.Len())
	case arrow.IsDecimal(to.ID()):
		values = rescale(d, to.(arrow.DecimalType))
	case to.ID() == arrow.FLOAT32:
		values = Raw(Numbers[float32](d))
	case to.ID() == arrow.FLOAT64:
		values = Raw(Numbers[float64](d))
	case !arrow.IsInteger(to.ID()):
		children := make([]arrow.ArrayData, len(d.Children()))
		for i, field := range to.(arrow.NestedType).Fields() {
			children[i] = widen(d.Children()[i], field.Type)
		}
		return array.NewData(to, d.Len(), d.Buffers(), children, d.NullN(), d.Offset())
	case Width(to) == 2: // A value that fits has the same bits, signed or not.
		values = Raw(Numbers[int16](d))
	case Width(to) == 4:
		values = Raw(Numbers[int32](d))
	default:
		values = Raw(Numbers[int64](d))
	}
	return NewData(to, d.Len(), Validity(d).Aligned(d.Len()), [][]byte{values})
}

// Number is a type that Go converts to any other of its kind.
type Number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// Numbers copies an array of integers, floats or times as Go converts them, with no checks.
func Numbers[T Number](d arrow.ArrayData) []T {
	switch d.DataType().ID() {
	case arrow.INT8:
		return Convert[T](Values[int8](d))
	case arrow.INT16:
		return Convert[T](Values[int16](d))
	case arrow.UINT8:
		return Convert[T](Values[uint8](d))
	case arrow.UINT16:
		return Convert[T](Values[uint16](d))
	case arrow.UINT32:
		return Convert[T](Values[uint32](d))
	case arrow.UINT64:
		return Convert[T](Values[uint64](d))
	case arrow.FLOAT16:
		out := make([]T, d.Len())
		for i, half := range Values[float16.Float16](d) {
			out[i] = T(half.Float32())
		}
		return out
	case arrow.FLOAT32:
		return Convert[T](Values[float32](d))
	case arrow.FLOAT64:
		return Convert[T](Values[float64](d))
	}
	if Width(d.DataType()) == 4 {
		return Convert[T](Values[int32](d))
	}
	return Convert[T](Values[int64](d))
}

// Convert copies values as Go converts them, with no checks.
func Convert[To, From Number](values []From) []To {
	out := make([]To, len(values))
	for i, v := range values {
		out[i] = To(v)
	}
	return out
}

// rescale multiplies in 256-bit two's complement, which is exact for a result that fits.
func rescale(d arrow.ArrayData, to arrow.DecimalType) []byte {
	from := d.DataType().(arrow.DecimalType)
	in, inWidth, outWidth := FixedBytes(d), Width(from), Width(to)
	digits := to.GetScale() - from.GetScale()
	if digits == 0 && inWidth == outWidth {
		return in
	}
	var factors []uint64
	for i := range digits {
		if i%19 == 0 { // 10^19 is the greatest power of ten in 64 bits.
			factors = append(factors, 1)
		}
		factors[len(factors)-1] *= 10
	}
	out := make([]byte, d.Len()*outWidth)
	for row := range d.Len() {
		value := in[row*inWidth:][:inWidth]
		sign := uint64(int8(value[inWidth-1]) >> 7)
		words := [4]uint64{sign, sign, sign, sign}
		copy(Raw(words[:]), value)
		for _, factor := range factors {
			var carry uint64
			for i, word := range words {
				high, low := bits.Mul64(word, factor)
				words[i], carry = bits.Add64(low, carry, 0)
				carry += high
			}
		}
		copy(out[row*outWidth:][:outWidth], Raw(words[:]))
	}
	return out
}
