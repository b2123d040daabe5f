package expr

import (
	"fmt"
	"math"
	"math/big"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// castTo binds a CAST, or a literal such as DATE '2025-01-31'.
func castTo(t term, name string, at place) (term, error) {
	to, err := value.ParseType(name)
	if err != nil {
		return term{}, at.wrap(err)
	}
	// Unless the name gives a unit, a time keeps all its digits, as a literal does.
	switch sized := strings.Contains(name, "("); {
	case classOf(to) == classTimestamp:
		return castToTimestamp(t, to, sized, at)
	case classOf(to) == classTime && !sized:
		to = timeType
	case classOf(to) == classDuration && !sized:
		to = durationType
	}
	return cast(t, vec.Plain(to), at)
}

// castToTimestamp lets a literal with an offset stay an instant. TIMESTAMPTZ names no zone, so
// an instant keeps its own, and a local time has yet to meet one.
func castToTimestamp(t term, to arrow.DataType, sized bool, at place) (term, error) {
	operand, err := t.meeting(to)
	if err != nil {
		return term{}, err
	}
	zone := zoneName(to)
	anyZone := zone != "" && !sized
	if operand.isInstant() && (anyZone || zone == "" && t.untyped) {
		zone = zoneName(operand.typ)
	}
	if !sized {
		to = timestampType
	}
	t, err = cast(operand, withZone(to, zone), at)
	t.local = anyZone && !operand.isInstant()
	return t, err
}

// cast converts as CAST does. Where no value changes only the type does, so a test still skips.
func cast(t term, to arrow.DataType, at place) (_ term, err error) {
	from, target := t.class(), classOf(to)
	if t.scientific && target == classString && t.spelling == "" {
		if t, err = t.asFloat(doubleType); err != nil {
			return term{}, err
		}
	} else if t.spelling != "" && target == classString {
		return constantTerm(TextValue(t.spelling), to, at), nil
	}
	if zoneName(to) != "" {
		t, err = t.inZoneOf(to)
	} else if target.family() == classTimestamp || target == classTime {
		t, err = t.localTime()
	}
	if err != nil {
		return term{}, err
	}
	// Only a stored number is sure to be within the range of its type.
	_, stored := t.scalar.(*input)
	switch {
	case vec.CanWiden(t.typ, to) && (stored || !from.isNumber()), isFinerTime(t.typ, to):
		return term{scalar: t.scalar, typ: to, place: at}, nil
	case from.family() == classTimestamp && target == classDate:
		return derive(&truncation{mapping{t.scalar, fit(to), at}}, to, at, t)
	}
	convert := conversion(t.typ, to)
	if from == classString && target == classTimestamp {
		return derive(&parsing{mapping{t.scalar, convert, at}}, to, at, t)
	}
	if convert == nil {
		return term{}, at.invalid("cannot convert %s to %s", t, typeName(to))
	}
	return t.mapped(to, at, convert)
}

// isFinerTime reports whether to holds times of from's kind, in a unit that is no coarser.
func isFinerTime(from, to arrow.DataType) bool {
	_, hasUnit := to.(arrow.TemporalWithUnit)
	return hasUnit && classOf(from).family() == classOf(to) && unitOf(from).scale <= unitOf(to).scale
}

// conversion returns nil for types that do not convert.
func conversion(from, to arrow.DataType) unaryFunc {
	source, target := classOf(from), classOf(to)
	switch {
	case source == classOpaque || target == classOpaque || target == classNull:
		return nil
	case target == classString:
		return func(v Value) (Value, error) { return TextValue(v.sqlText(from)), nil }
	case source == classString:
		finish := fit(to)
		return func(v Value) (Value, error) {
			v, err := parseAs(to, v.text)
			if err != nil {
				return Value{}, err
			}
			return finish(v)
		}
	case source == classTimestamp && target == classTime:
		finish := fit(to)
		return func(v Value) (Value, error) { return finish(subtractExact(v, day.round(v, down))) }
	case source.family() == target.family(), source == classBool && target.isNumber(), source.isNumber() && target == classBool:
		return fit(to)
	}
	return nil
}

// fit returns the function that rounds a value to a type, and checks a number's range.
func fit(to arrow.DataType) unaryFunc {
	scale := unitOf(to).scale
	switch classOf(to) {
	case classBool:
		return func(v Value) (Value, error) { return boolean(v.bits != 0), nil }
	case classFloat:
		return func(v Value) (Value, error) {
			f := roundFloat(v.Float(), bitWidth(to))
			if math.IsInf(f, 0) && (v.isExact() || !math.IsInf(v.Float(), 0)) {
				return Value{}, overflow(v, doubleType, to)
			}
			return FloatValue(f), nil
		}
	case classInteger, classDecimal:
		limits := limitsOf(to)
		return func(v Value) (Value, error) {
			if rounded := roundNumber(v, to, scale); !rounded.IsNull() && limits.hold(rounded) {
				return rounded, nil
			}
			return Value{}, overflow(v, doubleType, to)
		}
	case classDate:
		return func(v Value) (Value, error) { return day.round(v, down), nil }
	case classBinary:
		return func(v Value) (Value, error) {
			if to.ID() == arrow.FIXED_SIZE_BINARY && len(v.text) != vec.Width(to) {
				return Value{}, fmt.Errorf("%s takes exactly %d bytes, not %d", to, vec.Width(to), len(v.text))
			}
			return v, nil
		}
	}
	return func(v Value) (Value, error) { return v.rescale(min(v.scale, scale), nearest), nil }
}

// roundNumber rounds as DuckDB does: halves go away from zero, but from a float to an integer
// they go to the even one. It returns NULL for NaN and the infinities.
func roundNumber(v Value, to arrow.DataType, scale int32) Value {
	if v.isExact() {
		return v.rescale(scale, nearest)
	}
	f := math.Round(v.Float() * math.Pow10(int(scale)))
	if classOf(to) == classInteger {
		f = math.RoundToEven(v.Float())
	}
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return Value{}
	case math.Abs(f) < 0x1p63:
		return exact(int64(f), scale)
	}
	n, _ := big.NewFloat(f).Int(nil)
	return exactBig(n, scale)
}

func overflow(v Value, from, to arrow.DataType) error {
	return fmt.Errorf("overflow: %.80s does not fit %s", v.sqlText(from), to)
}
