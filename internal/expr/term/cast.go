package term

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform/cast"
	"flightd/internal/expr/eval"
	"flightd/internal/expr/function"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/vector"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// CastTo binds a CAST, or a literal such as DATE '2025-01-31'.
func CastTo(t Term, name string, at syntax.Position) (Term, error) {
	to, err := value.ParseType(name)
	if err != nil {
		return Term{}, at.Wrap(err)
	}
	// Unless the name gives a unit, a time keeps all its digits, as a literal does.
	switch sized := strings.Contains(name, "("); {
	case value.NamesJSON(name):
		return castToJSON(t, at)
	case value.KindOf(to) == value.KindTimestamp:
		return castToTimestamp(t, to, sized, at)
	case (value.KindOf(to) == value.KindTime || value.KindOf(to) == value.KindDuration) && !sized:
		if t, err = t.CoerceTo(to); err != nil {
			return Term{}, err
		}
		to = computedTime(to, t.timeDigits())
	}
	return Cast(t, vec.Plain(to), at)
}

// castToJSON checks the text of a value, and leaves it as it is.
func castToJSON(t Term, at syntax.Position) (Term, error) {
	t, err := Cast(t, StringType, at)
	if err != nil {
		return Term{}, err
	}
	return t.Apply(StringType, at, func(v value.Value) (value.Value, error) { return v, cast.CheckJSON([]byte(v.Text())) })
}

// timeDigits returns how many digits after the point t may have as a time. Text may have nine.
func (t Term) timeDigits() int32 {
	if t.Kind() == value.KindString && !t.IsNull() {
		return function.NanoScale
	}
	return t.Scale()
}

// TryCastTo binds TRY_CAST, which gives NULL for a value that does not convert.
func TryCastTo(t Term, name string, at syntax.Position) (Term, error) {
	return leniently(t, func(t Term) (Term, error) {
		t, err := CastTo(t, name, at)
		if err != nil || !strings.Contains(name, "(") && t.Kind() != value.KindDate {
			return t, err
		}
		return Storable(t, t.Type)
	})
}

// leniently returns a conversion of t that gives NULL in place of its errors. Those of t itself remain.
func leniently(t Term, convert func(Term) (Term, error)) (Term, error) {
	if _, fixed := t.Constant(); fixed {
		if converted, err := convert(t); err == nil {
			return converted, nil
		}
		return convert(Null(t.Type, t.Position)) // It fails if the types do not convert.
	}
	// A conversion is a chain of new unary evaluators. It ends at this one, which changes nothing.
	start := &eval.Unary{Operand: t.Evaluator, Apply: func(v value.Value) (value.Value, error) { return v, nil }, Position: t.Position, Loop: vector.Same}
	t.Evaluator = start
	t, err := convert(t)
	if err == nil {
		eval.MakeLenient(t.Evaluator, start)
	}
	return t, err
}

// reparse parses the same strings as timestamps of another type.
func reparse(p *eval.Parsing, to arrow.DataType, at syntax.Position) (Term, error) {
	text, convert := Term{Evaluator: p.Operand, Type: StringType}, func(t Term) (Term, error) { return Cast(t, to, at) }
	if p.Lenient {
		return leniently(text, convert)
	}
	return convert(text)
}

// Storable is Cast for a value that goes into an array. Within an expression a time has no
// limit, but here it must be in the range of its type.
func Storable(t Term, to arrow.DataType) (Term, error) {
	t, err := Cast(t, to, t.Position)
	if _, hasUnit := to.(arrow.TemporalWithUnit); err != nil || !hasUnit && value.KindOf(to) != value.KindDate {
		return t, err
	} else if in, stored := t.Evaluator.(*eval.Input); stored && arrow.TypeEqual(in.Type, to) {
		return t, nil
	}
	limits, ofDay := value.RangeOf(to), value.KindOf(to) == value.KindTime
	return t.ApplyLoop(to, t.Position, func(v value.Value) (value.Value, error) {
		if !limits.Contains(v) || ofDay && value.Compare(v, value.Day.Value(1)) >= 0 {
			return value.Value{}, Overflow(v, to, to)
		}
		return v, nil
	}, vector.Cast(to, to))
}

// castToTimestamp binds a cast to a timestamp type; sized means that its name gave a unit.
// A literal with an offset stays an instant. TIMESTAMPTZ names no zone, so an instant keeps its
// zone, and a local time takes that of the operand it is later combined with.
func castToTimestamp(t Term, to arrow.DataType, sized bool, at syntax.Position) (Term, error) {
	operand, err := t.CoerceTo(to)
	if err != nil {
		return Term{}, err
	}
	zone := value.ZoneName(to)
	anyZone := zone != "" && !sized
	if operand.IsInstant() && (anyZone || zone == "" && t.Untyped) {
		zone = value.ZoneName(operand.Type)
	}
	if !sized {
		to = computedTime(to, operand.timeDigits())
	}
	t, err = Cast(operand, WithZone(to, zone), at)
	t.Local = anyZone && !operand.IsInstant()
	if !sized && zone != "" {
		t.offset = operand.offset
	}
	return t, err
}

// Cast converts as CAST does. A cast that changes no value, such as int32 to int64, keeps the
// evaluator, so that a test of the result can still skip files.
func Cast(t Term, to arrow.DataType, at syntax.Position) (_ Term, err error) {
	from, target := t.Kind(), value.KindOf(to)
	if t.scientific && target == value.KindString && t.spelling == "" {
		if t, err = t.asFloat(DoubleType); err != nil {
			return Term{}, err
		}
	} else if t.spelling != "" && target == value.KindString {
		return Constant(value.Text(t.spelling), to, at), nil
	}
	if value.ZoneName(to) != "" {
		t, err = t.InZoneOf(to)
	} else if target == value.KindDate && !t.offset.IsNull() {
		t, err = t.asWritten()
	} else if target.Family() == value.KindTimestamp || target == value.KindTime {
		t, err = t.LocalTime()
	}
	if err != nil {
		return Term{}, err
	}
	// A computed number may be outside its type's range, so it is checked even when the type widens.
	_, stored := t.Evaluator.(*eval.Input)
	switch {
	case from == value.KindOpaque:
		return castNested(t, to, at)
	case vec.CanWiden(t.Type, to) && (stored || !from.IsNumber()), isFinerTime(t.Type, to):
		return Term{Evaluator: t.Evaluator, Type: to, Position: at}, nil
	case from.Family() == value.KindTimestamp && target.Family() == value.KindTimestamp:
		return t.ApplyMonotonic(to, at, fit(to), vector.Cast(t.Type, to), nil)
	}
	convert := conversion(t.Type, to)
	if from == value.KindString && target == value.KindTimestamp {
		return fold(&eval.Parsing{Unary: t.unary(at, convert)}, to, at, t)
	}
	if convert == nil {
		return Term{}, at.Invalid("cannot convert %s to %s", t, typeName(to))
	}
	return t.ApplyLoop(to, at, convert, vector.Cast(t.Type, to))
}

// isFinerTime reports whether to holds times of from's kind, in a unit that is no coarser.
func isFinerTime(from, to arrow.DataType) bool {
	_, hasUnit := to.(arrow.TemporalWithUnit)
	return hasUnit && value.KindOf(from).Family() == value.KindOf(to) && value.UnitOf(from).Scale <= value.UnitOf(to).Scale
}

// conversion returns nil for types that do not convert.
func conversion(from, to arrow.DataType) eval.UnaryFunc {
	source, target := value.KindOf(from), value.KindOf(to)
	switch {
	case source == value.KindOpaque || target == value.KindOpaque || target == value.KindNull:
		return nil
	case target == value.KindString:
		return func(v value.Value) (value.Value, error) { return value.Text(v.Format(from)), nil }
	case source == value.KindString:
		finish := fit(to)
		return func(v value.Value) (value.Value, error) {
			v, err := value.Parse(to, v.Text())
			if err != nil {
				return value.Value{}, err
			}
			return finish(v)
		}
	case source == value.KindTimestamp && target == value.KindTime:
		finish := fit(to)
		return func(v value.Value) (value.Value, error) {
			return finish(value.Subtract(v, value.Day.Round(v, value.Floor)))
		}
	case source.Family() == target.Family(), source == value.KindBool && target.IsNumber(), source.IsNumber() && target == value.KindBool:
		return fit(to)
	}
	return nil
}

// fit returns the function that rounds a value to a type, and checks a number's range.
func fit(to arrow.DataType) eval.UnaryFunc {
	scale := value.UnitOf(to).Scale
	switch value.KindOf(to) {
	case value.KindBool:
		return func(v value.Value) (value.Value, error) { return value.Bool(v.Bool()), nil }
	case value.KindFloat, value.KindInteger, value.KindDecimal:
		round := value.Rounder(to)
		return func(v value.Value) (value.Value, error) {
			if rounded := round(v); !rounded.IsNull() {
				return rounded, nil
			}
			return value.Value{}, Overflow(v, DoubleType, to)
		}
	case value.KindDate:
		return func(v value.Value) (value.Value, error) { return value.Day.Round(v, value.Floor), nil }
	case value.KindBinary:
		return func(v value.Value) (value.Value, error) {
			if to.ID() == arrow.FIXED_SIZE_BINARY && len(v.Text()) != vec.Width(to) {
				return value.Value{}, fmt.Errorf("%s takes exactly %d bytes, not %d", to, vec.Width(to), len(v.Text()))
			}
			return v, nil
		}
	}
	return func(v value.Value) (value.Value, error) { return v.Rescale(min(v.Scale(), scale), value.Nearest), nil }
}

// Overflow returns the error for a value that does not fit a type.
func Overflow(v value.Value, from, to arrow.DataType) error {
	return fmt.Errorf("overflow: %.80s does not fit %s", v.Format(from), to)
}
