package cast

import (
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// IsNumber reports whether t is an integer, a float or a decimal.
func IsNumber(t arrow.DataType) bool {
	return arrow.IsInteger(t.ID()) || vec.IsFloat(t) || arrow.IsDecimal(t.ID())
}

// castNumbers returns the values of one number type as another's.
func castNumbers(d arrow.ArrayData, to arrow.DataType) ([]byte, error) {
	if decimal, ok := to.(arrow.DecimalType); ok && vec.CanWiden(d.DataType(), to) {
		return widenDecimals(d, decimal), nil
	}
	cast, isNative := nativeCasts[to.ID()]
	if !isNative || arrow.IsDecimal(d.DataType().ID()) {
		cast = castValues
	}
	values, bad := cast(d, to)
	if bad >= 0 {
		return nil, lossy(d, bad, to)
	}
	return values, nil
}

// nativeCasts holds, for each type that Go has, a cast that is far quicker than castValues.
var nativeCasts = map[arrow.Type]func(arrow.ArrayData, arrow.DataType) ([]byte, int){
	arrow.INT8: castNative[int8], arrow.UINT8: castNative[uint8],
	arrow.INT16: castNative[int16], arrow.UINT16: castNative[uint16],
	arrow.INT32: castNative[int32], arrow.UINT32: castNative[uint32],
	arrow.INT64: castNative[int64], arrow.UINT64: castNative[uint64],
	arrow.FLOAT32: castNative[float32], arrow.FLOAT64: castNative[float64],
}

// castNative converts integers and floats. It also returns the first row that changes, or -1.
func castNative[To vec.Number](d arrow.ArrayData, to arrow.DataType) ([]byte, int) {
	switch from, valid := d.DataType(), vec.Validity(d); {
	case vec.CanWiden(from, to):
		return vec.Raw(vec.Numbers[To](d)), -1
	case vec.IsFloat(from):
		return exactly[To](vec.Numbers[float64](d), valid)
	case from.ID() == arrow.UINT64:
		return exactly[To](vec.Values[uint64](d), valid)
	default:
		return exactly[To](vec.Numbers[int64](d), valid)
	}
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

// castValues is castNative for any numbers. It rounds each as SQL's CAST does, and compares.
func castValues(d arrow.ArrayData, to arrow.DataType) ([]byte, int) {
	from := d.DataType()
	a, round, out := array.MakeFromData(d), value.Rounder(to), value.NewBuilder(to, d.Len())
	mixed := vec.IsFloat(from) != vec.IsFloat(to)
	for row := range d.Len() {
		if a.IsNull(row) {
			continue
		}
		v := value.View(a, row)
		if mixed {
			v = asDecimal(v, from)
		}
		if v.IsNull() {
			return nil, row
		}
		rounded := round(v)
		out.Set(row, rounded)
		if mixed {
			rounded = asDecimal(rounded, to)
		}
		if value.Compare(rounded, v) != 0 {
			return nil, row
		}
	}
	return vec.FixedBytes(out.Array().Data()), -1
}

// asDecimal takes a float with a fraction to mean the shortest decimal that rounds to it: 19.99,
// not 19.989999999999998.... That decimal converts back to the same float, so nothing is lost.
// It returns NULL for NaN and the infinities, and a value of any other type as it is.
func asDecimal(v value.Value, t arrow.DataType) value.Value {
	if v.IsExact() || v.IsNull() {
		return v
	}
	f, digits := v.Float(), -1
	if f == math.Trunc(f) {
		digits = 0
	}
	v, _ = value.ParseNumber(strconv.FormatFloat(f, 'f', digits, max(32, 8*vec.Width(t)))) // strconv has no float16.
	return v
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

// scaleOf returns the scale of a decimal, and 0 for any other number.
func scaleOf(t arrow.DataType) int32 { return value.UnitOf(t).Scale }
