package cast

import (
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// A widening rewrites no file: readers give old values the new type. Most widenings stay within a
// kind of type (vec.CanWiden). The others are conversions, such as int64 to float64, which are
// right only if each stored value is exact in the new type.

// Widen returns a column's plain array as a wider plain type, or refuses a value that would change.
func Widen(a arrow.Array, to arrow.DataType, column string) (arrow.Array, error) {
	if arrow.TypeEqual(a.DataType(), to) {
		return a, nil
	}
	d, memory := a.Data(), &MemoryLimit{Max: math.MaxInt64}
	var err error
	if vec.CanWiden(a.DataType(), to) { // No value can fail, so none need be checked.
		d, err = convert(d, to, memory)
	} else {
		d, err = New(arrow.Field{Type: a.DataType()}, to, memory).Cast(d)
	}
	if r, ok := errors.AsType[*rowError](err); ok && r.to != nil {
		return nil, fault.Invalid("column %q holds %s, which %s cannot hold exactly", column+r.path, r.value, r.to)
	} else if err != nil {
		return nil, err
	}
	return vec.NewArray(d), nil
}

// CanConvert reports whether a column of one plain type may become another, if its values fit.
// The old statistics must still bound the values. So a float never becomes a decimal, and only
// float64 takes a decimal's fractions, as comparisons round them to that.
func CanConvert(from, to arrow.DataType) bool {
	return vec.EachLeaf(from, to, func(from, to arrow.DataType) bool {
		switch {
		case vec.CanWiden(from, to):
			return true
		case vec.CanWiden(to, from) || vec.IsFloat(from):
			return false
		case IsNumber(from) && vec.IsFloat(to):
			return scaleOf(from) == 0 || to.ID() == arrow.FLOAT64
		case IsNumber(from) && arrow.IsDecimal(to.ID()):
			return scaleOf(from) <= scaleOf(to)
		case IsNumber(from):
			return scaleOf(from) == 0 && arrow.IsSignedInteger(to.ID())
		case isBytes(from):
			return to.ID() == arrow.BINARY
		}
		isInterval := from.ID() == arrow.INTERVAL_MONTH_DAY_NANO || to.ID() == arrow.INTERVAL_MONTH_DAY_NANO
		return timeFamily(from) != value.KindNull && timeFamily(from) == timeFamily(to) && !isInterval &&
			value.ZoneName(from) == value.ZoneName(to) && resolutionOf(to) <= resolutionOf(from)
	})
}

// ExactBelow returns a magnitude, for times in seconds, below which every value converts exactly.
func ExactBelow(from, to arrow.DataType) float64 {
	const float64Digits = 15
	if isBytes(from) {
		return math.Inf(1)
	}
	bits := 8 * vec.Width(to)
	switch {
	case vec.IsFloat(to) && scaleOf(from) > 0:
		return math.Pow10(float64Digits - int(scaleOf(from)))
	case vec.IsFloat(to):
		return map[int]float64{16: 1 << 11, 32: 1 << 24, 64: 1 << 53}[bits]
	case arrow.IsDecimal(to.ID()):
		return math.Pow10(int(to.(arrow.DecimalType).GetPrecision() - scaleOf(to)))
	case arrow.IsInteger(to.ID()):
		return math.Ldexp(1, bits-1)
	}
	return math.Ldexp(unitOf(to).Seconds(), bits-1)
}

// widerFor returns a type that have can widen to and that holds d's values, or nil.
func widerFor(d arrow.ArrayData, have arrow.DataType) arrow.DataType {
	choices := []arrow.DataType{d.DataType(), arrow.BinaryTypes.Binary}
	if t, ok := d.DataType().(*arrow.TimestampType); ok {
		choices[0] = &arrow.TimestampType{Unit: t.Unit, TimeZone: value.ZoneName(have)}
	} else if IsNumber(have) {
		decimal := &arrow.Decimal128Type{Precision: 38, Scale: min(38, max(scaleOf(d.DataType()), scaleOf(have)))}
		choices = []arrow.DataType{decimal, arrow.PrimitiveTypes.Float64}
		if vec.IsFloat(d.DataType()) { // The next batch may have fractions where this one has none.
			choices = choices[1:]
		} else if arrow.IsInteger(have.ID()) {
			choices = slices.Insert(choices, 0, arrow.PrimitiveTypes.Int64)
		}
	}
	for _, t := range choices {
		if arrow.TypeEqual(have, t) || !CanConvert(have, t) {
			continue
		}
		if _, err := convert(d, t, &MemoryLimit{Max: math.MaxInt32}); err == nil {
			return t
		}
	}
	return nil
}
