package expr

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/vector"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// castTo binds a CAST, or a literal such as DATE '2025-01-31'.
func castTo(t term, name string, at position) (term, error) {
	to, err := value.ParseType(name)
	if err != nil {
		return term{}, at.wrap(err)
	}
	// Unless the name gives a unit, a time keeps all its digits, as a literal does.
	switch sized := strings.Contains(name, "("); {
	case value.KindOf(to) == value.KindTimestamp:
		return castToTimestamp(t, to, sized, at)
	case (value.KindOf(to) == value.KindTime || value.KindOf(to) == value.KindDuration) && !sized:
		if t, err = t.coerceTo(to); err != nil {
			return term{}, err
		}
		to = computedTime(to, t.timeDigits())
	}
	return castTerm(t, vec.Plain(to), at)
}

// timeDigits returns how many digits after the point t may have as a time. Text may have nine.
func (t term) timeDigits() int32 {
	if t.kind() == value.KindString && !t.isNull() {
		return nanoScale
	}
	return t.scale()
}

// tryCastTo binds TRY_CAST, which gives NULL for a value that does not convert.
func tryCastTo(t term, name string, at position) (term, error) {
	return leniently(t, func(t term) (term, error) {
		t, err := castTo(t, name, at)
		if err != nil || !strings.Contains(name, "(") && t.kind() != value.KindDate {
			return t, err
		}
		return storable(t, t.typ)
	})
}

// leniently returns a conversion of t that gives NULL in place of its errors. Those of t itself remain.
func leniently(t term, convert func(term) (term, error)) (term, error) {
	if _, fixed := t.constant(); fixed {
		if converted, err := convert(t); err == nil {
			return converted, nil
		}
		return convert(constantTerm(value.Value{}, t.typ, t.position)) // It fails if the types do not convert.
	}
	// A conversion is a chain of new unary evaluators. It ends at this one, which changes nothing.
	start := &unary{t.evaluator, func(v value.Value) (value.Value, error) { return v, nil }, t.position, vector.Same}
	t.evaluator = start
	t, err := convert(t)
	for e := t.evaluator; err == nil && e != evaluator(start); {
		if p, ok := e.(*parsing); ok {
			p.lenient = true
		}
		step := e.(unaryLike).base()
		strict := step.apply
		step.apply = func(v value.Value) (value.Value, error) {
			if v, err := strict(v); err == nil {
				return v, nil
			}
			return value.Value{}, nil
		}
		e = step.operand
	}
	return t, err
}

// redo parses the same strings as timestamps of another type.
func (p *parsing) redo(to arrow.DataType, at position) (term, error) {
	text, convert := term{evaluator: p.operand, typ: stringType}, func(t term) (term, error) { return castTerm(t, to, at) }
	if p.lenient {
		return leniently(text, convert)
	}
	return convert(text)
}

// storable is castTerm for a value that goes into an array. Within an expression a time has no
// limit, but here it must be in the range of its type.
func storable(t term, to arrow.DataType) (term, error) {
	t, err := castTerm(t, to, t.position)
	if _, hasUnit := to.(arrow.TemporalWithUnit); err != nil || !hasUnit && value.KindOf(to) != value.KindDate {
		return t, err
	} else if in, stored := t.evaluator.(*input); stored && arrow.TypeEqual(in.Type, to) {
		return t, nil
	}
	limits, ofDay := value.RangeOf(to), value.KindOf(to) == value.KindTime
	return t.applyLoop(to, t.position, func(v value.Value) (value.Value, error) {
		if !limits.Contains(v) || ofDay && value.Compare(v, value.Day.Value(1)) >= 0 {
			return value.Value{}, overflow(v, to, to)
		}
		return v, nil
	}, vector.Cast(to, to))
}

// castToTimestamp binds a cast to a timestamp type; sized means that its name gave a unit.
// A literal with an offset stays an instant. TIMESTAMPTZ names no zone, so an instant keeps its
// zone, and a local time takes that of the operand it is later combined with.
func castToTimestamp(t term, to arrow.DataType, sized bool, at position) (term, error) {
	operand, err := t.coerceTo(to)
	if err != nil {
		return term{}, err
	}
	zone := value.ZoneName(to)
	anyZone := zone != "" && !sized
	if operand.isInstant() && (anyZone || zone == "" && t.untyped) {
		zone = value.ZoneName(operand.typ)
	}
	if !sized {
		to = computedTime(to, operand.timeDigits())
	}
	t, err = castTerm(operand, withZone(to, zone), at)
	t.local = anyZone && !operand.isInstant()
	if !sized && zone != "" {
		t.offset = operand.offset
	}
	return t, err
}

// castTerm converts as CAST does. A cast that changes no value, such as int32 to int64, keeps the
// evaluator, so that a test of the result can still skip files.
func castTerm(t term, to arrow.DataType, at position) (_ term, err error) {
	from, target := t.kind(), value.KindOf(to)
	if t.scientific && target == value.KindString && t.spelling == "" {
		if t, err = t.asFloat(doubleType); err != nil {
			return term{}, err
		}
	} else if t.spelling != "" && target == value.KindString {
		return constantTerm(value.Text(t.spelling), to, at), nil
	}
	if value.ZoneName(to) != "" {
		t, err = t.inZoneOf(to)
	} else if target == value.KindDate && !t.offset.IsNull() {
		t, err = t.asWritten()
	} else if target.Family() == value.KindTimestamp || target == value.KindTime {
		t, err = t.localTime()
	}
	if err != nil {
		return term{}, err
	}
	// A computed number may be outside its type's range, so it is checked even when the type widens.
	_, stored := t.evaluator.(*input)
	switch {
	case from == value.KindOpaque:
		return castNested(t, to, at)
	case vec.CanWiden(t.typ, to) && (stored || !from.IsNumber()), isFinerTime(t.typ, to):
		return term{evaluator: t.evaluator, typ: to, position: at}, nil
	case from.Family() == value.KindTimestamp && target.Family() == value.KindTimestamp:
		return t.applyMonotonic(to, at, fit(to), vector.Cast(t.typ, to), nil)
	}
	convert := conversion(t.typ, to)
	if from == value.KindString && target == value.KindTimestamp {
		return fold(&parsing{unary: t.unary(at, convert)}, to, at, t)
	}
	if convert == nil {
		return term{}, at.invalid("cannot convert %s to %s", t, typeName(to))
	}
	return t.applyLoop(to, at, convert, vector.Cast(t.typ, to))
}

// isFinerTime reports whether to holds times of from's kind, in a unit that is no coarser.
func isFinerTime(from, to arrow.DataType) bool {
	_, hasUnit := to.(arrow.TemporalWithUnit)
	return hasUnit && value.KindOf(from).Family() == value.KindOf(to) && value.UnitOf(from).Scale <= value.UnitOf(to).Scale
}

// conversion returns nil for types that do not convert.
func conversion(from, to arrow.DataType) unaryFunc {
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
func fit(to arrow.DataType) unaryFunc {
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
			return value.Value{}, overflow(v, doubleType, to)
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

func overflow(v value.Value, from, to arrow.DataType) error {
	return fmt.Errorf("overflow: %.80s does not fit %s", v.Format(from), to)
}
