package vec

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/x448/float16"

	"flightd/internal/simd"
)

// Number is a type that Go converts to any other of its kind.
type Number = simd.Number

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
	simd.Convert(out, values)
	return out
}
