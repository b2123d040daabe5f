package conform

import (
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/skip"
)

// A widening rewrites no file: readers give old values the new type. Most widenings stay within a
// kind of type (vec.CanWiden). The others are conversions, such as int64 to float64, which are
// right only if each stored value is exact in the new type.

// WidenColumn returns the column with a wider type. It keeps its encoding: a dictionary stays a
// dictionary. If the result has more Conversions, the caller must check the stored values.
func WidenColumn(c snapshot.Column, to arrow.DataType) (snapshot.Column, error) {
	wider := arrow.Field{Name: c.Field.Name, Type: to}
	if err := checkFields([]arrow.Field{wider}); err != nil {
		return c, err
	}
	from, plain := c.Plain().Type, vec.Plain(to)
	if !canConvert(from, plain) {
		return c, fault.Invalid("column %q cannot change from %s to %s, which is not a wider type; "+
			"overwrite the table with replace_schema instead", c.Field.Name, c.Field.Type, to)
	}
	field := evolution{leaf: func(have, other arrow.DataType) arrow.DataType {
		if arrow.TypeEqual(vec.Plain(have), vec.Plain(other)) {
			return have
		}
		return other
	}}.column(c.Field, wider)
	if !arrow.TypeEqual(vec.Plain(field.Type), plain) {
		return c, fault.Invalid("column %q has an extension type, which cannot be widened; "+
			"overwrite the table with replace_schema instead", c.Field.Name)
	}
	if !vec.CanWiden(from, plain) {
		c.Conversions++
	}
	return withField(c, field)
}

// Widen returns a plain array as a wider plain type, or refuses a value that would change.
func Widen(a arrow.Array, to expr.Field) (arrow.Array, error) {
	if vec.CanWiden(a.DataType(), to.Type) {
		return vec.Widen(a, to.Type), nil
	}
	allowance := &allowance{limit: math.MaxInt64}
	d, err := newFlattener(a.DataType(), allowance).flatten(a.Data(), vec.Bits{})
	if err == nil {
		d, err = allowance.cast(d, to.Type)
	}
	if r, ok := errors.AsType[*refusal](err); ok && r.to != nil {
		return nil, fault.Invalid("column %q holds %s, which %s cannot hold exactly", to.Name+r.path, r.value, r.to)
	} else if err != nil {
		return nil, err
	}
	return array.MakeFromData(d), nil
}

// canConvert reports whether a column of one plain type may become another, if its values fit.
// The old statistics must still bound the values. So a float never becomes a decimal, and only
// float64 takes a decimal's fractions, as expr.Compare rounds them to that.
func canConvert(from, to arrow.DataType) bool {
	return vec.EachLeaf(from, to, func(from, to arrow.DataType) bool {
		switch {
		case vec.CanWiden(from, to):
			return true
		case vec.CanWiden(to, from) || vec.IsFloat(from):
			return false
		case isNumber(from) && vec.IsFloat(to):
			return scaleOf(from) == 0 || to.ID() == arrow.FLOAT64
		case isNumber(from) && arrow.IsDecimal(to.ID()):
			return scaleOf(from) <= scaleOf(to)
		case isNumber(from):
			return scaleOf(from) == 0 && arrow.IsSignedInteger(to.ID())
		case isBytes(from):
			return to.ID() == arrow.BINARY
		}
		isInterval := from.ID() == arrow.INTERVAL_MONTH_DAY_NANO || to.ID() == arrow.INTERVAL_MONTH_DAY_NANO
		return familyOf(from) != notTime && familyOf(from) == familyOf(to) && !isInterval &&
			zoneOf(from) == zoneOf(to) && resolutionOf(to) <= resolutionOf(from)
	})
}

func scaleOf(t arrow.DataType) int32 {
	if decimal, ok := t.(arrow.DecimalType); ok {
		return decimal.GetScale()
	}
	return 0
}

// BoundsFit reports whether statistics alone show that a column's values survive a conversion.
func BoundsFit(stats *skip.Stats, from, to expr.Field) bool {
	nodes := from.Nodes()
	return !slices.ContainsFunc(nodes, func(node expr.Column) bool {
		wider, _ := expr.ColumnOf([]expr.Field{to}, node.Leaf)
		b := stats.Of(node.Leaf)
		switch {
		case b.Nulls == stats.Rows || isBytes(node.Type) || vec.CanWiden(node.Type, wider.Type):
			return false
		case arrow.IsNested(node.Type.ID()): // A struct's fields have bounds of their own, and a list's items none.
			return node.Type.ID() != arrow.STRUCT || !slices.ContainsFunc(nodes, func(c expr.Column) bool { return len(c.Path) > len(node.Path) })
		}
		const margin = 0.999 // Both sides of the test are rounded.
		return max(-b.Min.Float(), b.Max.Float()) > margin*exactBelow(node.Type, wider.Type)
	})
}

// exactBelow returns a magnitude, for times in seconds, below which every value converts exactly.
func exactBelow(from, to arrow.DataType) float64 {
	const float64Digits = 15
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
		choices[0] = &arrow.TimestampType{Unit: t.Unit, TimeZone: zoneOf(have)}
	} else if isNumber(have) {
		decimal := &arrow.Decimal128Type{Precision: 38, Scale: min(38, max(scaleOf(d.DataType()), scaleOf(have)))}
		choices = []arrow.DataType{decimal, arrow.PrimitiveTypes.Float64}
		if vec.IsFloat(d.DataType()) { // The next batch may have fractions where this one has none.
			choices = choices[1:]
		} else if arrow.IsInteger(have.ID()) {
			choices = slices.Insert(choices, 0, arrow.DataType(arrow.PrimitiveTypes.Int64))
		}
	}
	for _, t := range choices {
		if arrow.TypeEqual(have, t) || !canConvert(have, t) {
			continue
		}
		if _, err := (&allowance{limit: math.MaxInt32}).cast(d, t); err == nil {
			return t
		}
	}
	return nil
}
