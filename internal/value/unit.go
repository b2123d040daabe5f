package value

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// Unit is the amount, step / 10^Scale, that the stored integer 1 stands for in a type.
// Dates, times and durations are all measured in seconds, so that any two units compare.
type Unit struct {
	step  int64
	Scale int32
}

// Day is the unit of date32.
var Day = Unit{24 * 60 * 60, 0}

// UnitOf returns the unit of a type. It is 1 for a type that is no decimal or time.
func UnitOf(t arrow.DataType) Unit {
	switch t := t.(type) {
	case *arrow.Date32Type:
		return Day
	case *arrow.Date64Type:
		return Unit{1, 3}
	case arrow.DecimalType:
		return Unit{1, t.GetScale()}
	case arrow.TemporalWithUnit:
		return Unit{1, 3 * int32(t.TimeUnit())}
	}
	return Unit{1, 0}
}

// Value returns the value that a stored integer stands for.
func (u Unit) Value(stored int64) Value { return Decimal(stored*u.step, u.Scale) }

// Count returns v as a whole number of units.
func (u Unit) Count(v Value, r Rounding) Value {
	v = v.Rescale(u.Scale, r)
	v.scale = 0
	if u.step == 1 {
		return v
	}
	return v.divide(Int(u.step), r)
}

// Round returns v rounded to a multiple of the unit.
func (u Unit) Round(v Value, r Rounding) Value { return Multiply(u.Count(v, r), u.Value(1)) }

// StoredRange returns the least and the greatest integer that an exact type other than bool stores.
func StoredRange(t arrow.DataType) (least, greatest Value) {
	if decimal, ok := t.(arrow.DecimalType); ok {
		greatest = Add(powerOfTen(decimal.GetPrecision()), Int(-1))
		return negate(greatest), greatest
	}
	unused := 64 - 8*vec.Width(t)
	if arrow.IsUnsignedInteger(t.ID()) {
		return Int(0), unsigned(math.MaxUint64 >> unused)
	}
	return Int(math.MinInt64 >> unused), Int(math.MaxInt64 >> unused)
}

// Range is the least and the greatest value of an exact type.
type Range struct {
	least, greatest Value
	anySmall        bool // every formSmall of the type's scale fits
}

// RangeOf returns the range of an exact type other than bool.
func RangeOf(t arrow.DataType) *Range {
	least, greatest := StoredRange(t)
	one := UnitOf(t).Value(1)
	anySmall := t.ID() == arrow.INT64 || least.form == formBig
	return &Range{Multiply(least, one), Multiply(greatest, one), anySmall}
}

// Contains reports whether an exact number is in the range.
func (r *Range) Contains(v Value) bool {
	return r.anySmall && v.form == formSmall && v.scale == r.least.scale || Compare(v, r.least) >= 0 && Compare(v, r.greatest) <= 0
}
