package value

import (
	"math"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// Rounder returns the function that rounds a number to an integer, decimal or float type. It gives
// NULL for a number outside the type's range. SQL's CAST takes its result, and an upload takes it
// only if it is the same number.
func Rounder(to arrow.DataType) func(Value) Value {
	if vec.IsFloat(to) {
		width := vec.Width(to)
		return func(v Value) Value {
			f := RoundFloat(v.Float(), width)
			if math.IsInf(f, 0) && (v.IsExact() || !math.IsInf(v.Float(), 0)) {
				return Value{}
			}
			return Float(f)
		}
	}
	limits, kind, scale := RangeOf(to), KindOf(to), UnitOf(to).Scale
	return func(v Value) Value {
		if rounded := roundExact(v, kind, scale); !rounded.IsNull() && limits.Contains(rounded) {
			return rounded
		}
		return Value{}
	}
}

// roundExact rounds as DuckDB does: halves go away from zero, but from a float to an integer
// they go to the even one. It returns NULL for NaN and the infinities.
func roundExact(v Value, to Kind, scale int32) Value {
	if v.IsExact() {
		return v.Rescale(scale, Nearest)
	}
	f := math.Round(v.Float() * math.Pow10(int(scale)))
	if to == KindInteger {
		f = math.RoundToEven(v.Float())
	}
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return Value{}
	case math.Abs(f) < 0x1p63:
		return Decimal(int64(f), scale)
	}
	n, _ := big.NewFloat(f).Int(nil)
	return BigDecimal(n, scale)
}
