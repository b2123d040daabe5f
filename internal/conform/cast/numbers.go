package cast

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/x448/float16"

	"flightd/internal/vec"
)

// IsNumber reports whether t is an integer, a float or a decimal.
func IsNumber(t arrow.DataType) bool {
	return arrow.IsInteger(t.ID()) || vec.IsFloat(t) || arrow.IsDecimal(t.ID())
}

// castNumbers returns the values of one number type as another's.
func castNumbers(d arrow.ArrayData, to arrow.DataType) ([]byte, error) {
	var values []byte
	var bad int
	switch from, valid := d.DataType(), vec.Validity(d); {
	case arrow.IsDecimal(from.ID()) || arrow.IsDecimal(to.ID()):
		values, bad = castDecimals(d, to)
	case vec.IsFloat(from):
		values, bad = narrow(vec.Numbers[float64](d), valid, to)
	case from.ID() == arrow.UINT64:
		values, bad = narrow(vec.Values[uint64](d), valid, to)
	default:
		values, bad = narrow(vec.Numbers[int64](d), valid, to)
	}
	if bad >= 0 {
		return nil, lossy(d, bad, to)
	}
	return values, nil
}

func castFromBools(d arrow.ArrayData, to arrow.DataType) ([]byte, error) {
	flags, bits := make([]bool, d.Len()), vec.Bits{Bytes: vec.Buffer(d, 1), Offset: d.Offset()}
	for row := range flags {
		flags[row] = bits.Has(row)
	}
	return castNumbers(vec.NewFixed(arrow.PrimitiveTypes.Uint8, nil, flags).Data(), to)
}

// castToBools takes the integers 0 and 1.
func castToBools(d arrow.ArrayData) ([]byte, error) {
	bits, valid := vec.NewBitmap(d.Len()), vec.Validity(d)
	for row, v := range vec.Numbers[uint64](d) {
		if v > 1 && valid.Has(row) {
			return nil, lossy(d, row, arrow.FixedWidthTypes.Boolean)
		}
		bitutil.SetBitTo(bits, row, v == 1)
	}
	return bits, nil
}

// narrow converts to an integer or float type. It also returns the first row that changes, or -1.
func narrow[From int64 | uint64 | float64](values []From, valid vec.Bits, to arrow.DataType) ([]byte, int) {
	switch to.ID() {
	case arrow.INT8:
		return exactly[int8](values, valid)
	case arrow.INT16:
		return exactly[int16](values, valid)
	case arrow.INT32:
		return exactly[int32](values, valid)
	case arrow.INT64:
		return exactly[int64](values, valid)
	case arrow.UINT8:
		return exactly[uint8](values, valid)
	case arrow.UINT16:
		return exactly[uint16](values, valid)
	case arrow.UINT32:
		return exactly[uint32](values, valid)
	case arrow.UINT64:
		return exactly[uint64](values, valid)
	case arrow.FLOAT32:
		return exactly[float32](values, valid)
	case arrow.FLOAT64:
		return exactly[float64](values, valid)
	}
	halves := make([]float16.Float16, len(values))
	for row, v := range values {
		halves[row] = float16.Fromfloat32(float32(v))
		if !equalNumbers(v, halves[row].Float32()) && valid.Has(row) {
			return nil, row
		}
	}
	return vec.Raw(halves), -1
}

func exactly[To, From vec.Number](values []From, valid vec.Bits) ([]byte, int) {
	out := make([]To, len(values))
	for row, v := range values {
		out[row] = To(v)
		if !equalNumbers(v, out[row]) && valid.Has(row) {
			return nil, row
		}
	}
	return vec.Raw(out), -1
}

// equalNumbers reports whether two numbers are exactly equal, or both NaN.
func equalNumbers[A, B vec.Number](a A, b B) bool {
	// Some processors convert 2^63 and 2^64 to the greatest integer, which rounds back to them.
	// That integer is odd, and those floats are even.
	if float64(a) >= 1<<63 && isOdd(a) != isOdd(b) {
		return false
	}
	return A(b) == a && B(a) == b && (a < 0) == (b < 0) || math.IsNaN(float64(a)) && math.IsNaN(float64(b))
}

// isOdd is always false for a float, whose division is exact.
func isOdd[T vec.Number](v T) bool { return v-v/2*2 == 1 }
