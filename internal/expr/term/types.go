package term

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/function"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// The types of computed values. A time is not limited to the range of its type until it is stored.
var (
	BooleanType   = arrow.FixedWidthTypes.Boolean
	IntegerType   = arrow.PrimitiveTypes.Int64
	floatType     = arrow.PrimitiveTypes.Float32
	DoubleType    = arrow.PrimitiveTypes.Float64
	StringType    = arrow.BinaryTypes.String
	BinaryType    = arrow.BinaryTypes.Binary
	DateType      = arrow.FixedWidthTypes.Date32
	DurationType  = arrow.FixedWidthTypes.Duration_ns
	TimestampType = &arrow.TimestampType{Unit: arrow.Nanosecond}
	instantType   = WithZone(TimestampType, "UTC")
)

// The precisions of the two widths of decimals.
const (
	MaxDigits     = 38
	maxWideDigits = 76
)

// integerDigits returns the digits before the point that an exact type of numbers needs.
func integerDigits(t arrow.DataType) int32 {
	if decimal, ok := t.(arrow.DecimalType); ok {
		return decimal.GetPrecision() - decimal.GetScale()
	}
	_, greatest := value.StoredRange(t)
	return int32(len(greatest.Format(IntegerType)))
}

// decimalFor returns the decimal type of a result with so many digits before and after the point.
// Its precision is cut to 38, or to 76 beside a wider decimal.
func decimalFor(whole, scale int32, operands ...Term) arrow.DataType {
	most := int32(MaxDigits)
	for _, t := range operands {
		if integerDigits(t.Type)+t.Scale() > MaxDigits {
			most = maxWideDigits
		}
	}
	return DecimalType(max(min(whole+scale, most), scale), scale)
}

// ArithmeticType returns the type of a op b, for exact numbers.
func ArithmeticType(a Term, op string, b Term) arrow.DataType {
	x, y := integerDigits(a.Type), integerDigits(b.Type)
	switch integers := a.Kind() == value.KindInteger && b.Kind() == value.KindInteger; {
	case integers && (a.Type.ID() == arrow.UINT64 || b.Type.ID() == arrow.UINT64):
		return DecimalType(MaxDigits, 0)
	case integers:
		return IntegerType
	case op == "*":
		return decimalFor(x+y, a.Scale()+b.Scale(), a, b)
	}
	return decimalFor(max(x, y)+int32(vec.Bit(op != "%")), max(a.Scale(), b.Scale()), a, b)
}

// commonType returns a type for the values of terms of one family, which are not nested.
func commonType(terms []Term) arrow.DataType {
	if typ := FloatTypeOf(terms...); typ != nil {
		return typ
	}
	// A literal takes the type of the others, if it fits that.
	if typed := slices.DeleteFunc(slices.Clone(terms), func(t Term) bool { return t.literal }); len(typed) > 0 {
		typ := widestType(typed)
		if !slices.ContainsFunc(terms, func(t Term) bool { return t.literal && !t.fits(typ) }) {
			return typ
		}
	}
	return widestType(terms)
}

// fits reports whether a constant is a value of a type of its own kind.
func (t Term) fits(typ arrow.DataType) bool {
	v, _ := t.Constant()
	return t.Kind() == value.KindOf(typ) && value.RangeOf(typ).Contains(v) && IsMultiple(v, value.UnitOf(typ))
}

func widestType(terms []Term) arrow.DataType {
	widest := terms[0]
	if !slices.ContainsFunc(terms, func(t Term) bool { return !arrow.TypeEqual(t.Type, widest.Type) }) {
		return widest.Type
	} else if widest.Kind().IsNumber() {
		return widestNumberType(terms)
	} else if widest.Kind() == value.KindBinary {
		return BinaryType
	}
	for _, t := range terms[1:] {
		if t.Kind() == widest.Kind() && t.Scale() > widest.Scale() || t.Kind() == value.KindTimestamp && widest.Kind() == value.KindDate {
			widest = t
		}
	}
	return widest.Type
}

// integerTypes are in the order in which widestNumberType tries them.
var integerTypes = []arrow.DataType{
	arrow.PrimitiveTypes.Uint8, arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Uint16, arrow.PrimitiveTypes.Int16,
	arrow.PrimitiveTypes.Uint32, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Uint64, arrow.PrimitiveTypes.Int64,
}

func widestNumberType(terms []Term) arrow.DataType {
	var whole, scale int32
	for _, t := range terms {
		whole, scale = max(whole, integerDigits(t.Type)), max(scale, t.Scale())
	}
	if slices.ContainsFunc(terms, func(t Term) bool { return t.Kind() == value.KindDecimal }) {
		return decimalFor(whole, scale, terms...)
	}
	for _, typ := range integerTypes {
		if !slices.ContainsFunc(terms, func(t Term) bool { return !vec.CanWiden(t.Type, typ) }) {
			return typ
		}
	}
	return DecimalType(MaxDigits, 0)
}

// computedTime returns a type of timestamps, times or durations in the unit of a computed value
// with so many digits after the point: microseconds, unless it needs nanoseconds.
func computedTime(t arrow.DataType, scale int32) arrow.DataType {
	unit := max(arrow.Microsecond, arrow.TimeUnit((min(scale, function.NanoScale)+2)/3))
	switch value.KindOf(t) {
	case value.KindTime:
		return &arrow.Time64Type{Unit: unit}
	case value.KindDuration:
		return &arrow.DurationType{Unit: unit}
	}
	return &arrow.TimestampType{Unit: unit, TimeZone: value.ZoneName(t)}
}

// IsMultiple reports whether v is a whole number of units.
func IsMultiple(v value.Value, unit value.Unit) bool {
	return value.Compare(v, unit.Round(v, value.Floor)) == 0
}

// DecimalType returns the narrowest type of decimals with this precision.
func DecimalType(precision, scale int32) arrow.DataType {
	if precision > MaxDigits {
		return &arrow.Decimal256Type{Precision: precision, Scale: scale}
	}
	return &arrow.Decimal128Type{Precision: precision, Scale: scale}
}

// FloatTypeOf returns the type in which numbers are computed together, or nil if all are exact.
func FloatTypeOf(terms ...Term) (typ arrow.DataType) {
	for _, t := range terms {
		if t.scientific || t.Type.ID() == arrow.FLOAT64 {
			return DoubleType
		} else if t.Kind() == value.KindFloat {
			typ = floatType
		}
	}
	return typ
}
