package expr

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// integerDigits returns the digits before the point that an exact type of numbers needs.
func integerDigits(t arrow.DataType) int32 {
	if decimal, ok := t.(arrow.DecimalType); ok {
		return decimal.GetPrecision() - decimal.GetScale()
	}
	_, greatest := value.StoredRange(t)
	return int32(len(greatest.Format(integerType)))
}

// decimalFor returns the decimal type of a result with so many digits before and after the point.
// Its precision is cut to 38, or to 76 beside a wider decimal.
func decimalFor(whole, scale int32, operands ...term) arrow.DataType {
	most := int32(maxDigits)
	for _, t := range operands {
		if integerDigits(t.typ)+t.scale() > maxDigits {
			most = maxWideDigits
		}
	}
	return decimalType(max(min(whole+scale, most), scale), scale)
}

// arithmeticType returns the type of a op b, for exact numbers.
func arithmeticType(a term, op string, b term) arrow.DataType {
	x, y := integerDigits(a.typ), integerDigits(b.typ)
	switch integers := a.kind() == value.KindInteger && b.kind() == value.KindInteger; {
	case integers && (a.typ.ID() == arrow.UINT64 || b.typ.ID() == arrow.UINT64):
		return decimalType(maxDigits, 0)
	case integers:
		return integerType
	case op == "*":
		return decimalFor(x+y, a.scale()+b.scale(), a, b)
	}
	return decimalFor(max(x, y)+int32(vec.Bit(op != "%")), max(a.scale(), b.scale()), a, b)
}

// commonType returns a type for the values of terms of one family, which are not nested.
func commonType(terms []term) arrow.DataType {
	if typ := floatTypeOf(terms...); typ != nil {
		return typ
	}
	// A literal takes the type of the others, if it fits that.
	if typed := slices.DeleteFunc(slices.Clone(terms), func(t term) bool { return t.literal }); len(typed) > 0 {
		typ := widestType(typed)
		if !slices.ContainsFunc(terms, func(t term) bool { return t.literal && !t.fits(typ) }) {
			return typ
		}
	}
	return widestType(terms)
}

// fits reports whether a constant is a value of a type of its own kind.
func (t term) fits(typ arrow.DataType) bool {
	v, _ := t.constant()
	return t.kind() == value.KindOf(typ) && value.RangeOf(typ).Contains(v) && value.Compare(v, value.UnitOf(typ).Round(v, value.Floor)) == 0
}

func widestType(terms []term) arrow.DataType {
	widest := terms[0]
	if !slices.ContainsFunc(terms, func(t term) bool { return !arrow.TypeEqual(t.typ, widest.typ) }) {
		return widest.typ
	} else if widest.kind().IsNumber() {
		return widestNumberType(terms)
	} else if widest.kind() == value.KindBinary {
		return binaryType
	}
	for _, t := range terms[1:] {
		if t.kind() == widest.kind() && t.scale() > widest.scale() || t.kind() == value.KindTimestamp && widest.kind() == value.KindDate {
			widest = t
		}
	}
	return widest.typ
}

// integerTypes are in the order in which widestNumberType tries them.
var integerTypes = []arrow.DataType{
	arrow.PrimitiveTypes.Uint8, arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Uint16, arrow.PrimitiveTypes.Int16,
	arrow.PrimitiveTypes.Uint32, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Uint64, arrow.PrimitiveTypes.Int64,
}

func widestNumberType(terms []term) arrow.DataType {
	var whole, scale int32
	for _, t := range terms {
		whole, scale = max(whole, integerDigits(t.typ)), max(scale, t.scale())
	}
	if slices.ContainsFunc(terms, func(t term) bool { return t.kind() == value.KindDecimal }) {
		return decimalFor(whole, scale, terms...)
	}
	for _, typ := range integerTypes {
		if !slices.ContainsFunc(terms, func(t term) bool { return !vec.CanWiden(t.typ, typ) }) {
			return typ
		}
	}
	return decimalType(maxDigits, 0)
}

// computedTime returns a type of timestamps, times or durations in the unit of a computed value
// with so many digits after the point: microseconds, unless it needs nanoseconds.
func computedTime(t arrow.DataType, scale int32) arrow.DataType {
	unit := max(arrow.Microsecond, arrow.TimeUnit((min(scale, 9)+2)/3))
	switch value.KindOf(t) {
	case value.KindTime:
		return &arrow.Time64Type{Unit: unit}
	case value.KindDuration:
		return &arrow.DurationType{Unit: unit}
	}
	return &arrow.TimestampType{Unit: unit, TimeZone: value.ZoneName(t)}
}

// timeLiteral returns a timestamp, time or duration that was written as text.
func timeLiteral(v value.Value, typ arrow.DataType, at position) term {
	scale := v.Scale()
	if scale > 6 && value.Compare(v, v.Rescale(6, value.Floor)) == 0 {
		v, scale = v.Rescale(6, value.Floor), 6
	}
	t := constantTerm(v, computedTime(typ, scale), at)
	t.literal = true
	return t
}
