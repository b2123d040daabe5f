package term

import (
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/vector"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Term is a bound expression.
// INVARIANT: unless it is a constant, its exact values have no digits past the scale of Type.
type Term struct {
	eval.Evaluator
	Type     arrow.DataType
	Position syntax.Position
	// spelling is the text of a numeric parameter, used if the other operand is a string.
	spelling string
	// Untyped marks a string literal, which takes the type of the other operand.
	Untyped bool
	// literal marks an integer or a time that was written out. Among alternatives, it takes their type if it fits that.
	literal bool
	// scientific marks a literal with an exponent: it is exact in comparisons, and a double elsewhere.
	scientific bool
	// Local marks a TIMESTAMPTZ of a local time. It takes the other operand's zone, or else UTC.
	Local bool
	// offset is the offset from UTC that an instant was written with, or NULL.
	offset value.Value
	// Categories orders the values, if they are ordered categories.
	Categories *eval.Categories
	// parts is set for a list or a struct that was written out.
	parts *parts
}

// Constant returns the value of t, if that is the same in every row.
func (t Term) Constant() (value.Value, bool) {
	if c, ok := t.Evaluator.(*eval.Constant); ok {
		return c.Value, true
	}
	return value.Value{}, false
}

// Kind returns the kind of t's type.
func (t Term) Kind() value.Kind { return value.KindOf(t.Type) }

// OwnType returns the type of t's values in a result.
func (t Term) OwnType() arrow.DataType {
	if t.scientific || t.Type != nil && t.Scale() > maxWideDigits {
		return DoubleType
	}
	return t.Type
}

// Scale returns the digits after the point of t's type.
func (t Term) Scale() int32 { return value.UnitOf(t.Type).Scale }

// IsNull reports whether t is the constant NULL.
func (t Term) IsNull() bool {
	v, ok := t.Constant()
	return ok && v.IsNull()
}

// String names t in messages.
func (t Term) String() string {
	if in, ok := t.Evaluator.(*eval.Input); ok {
		return fmt.Sprintf("column %q (%s)", in.Name, typeName(t.Type))
	}
	if t.IsListLiteral() {
		return "a list"
	} else if t.parts != nil {
		return "a struct"
	}
	return "a value of type " + typeName(t.Type)
}

func typeName(t arrow.DataType) string {
	if t.ID() == arrow.STRING {
		return "string"
	} else if t == vec.UUID {
		return "uuid"
	}
	return t.String()
}

// CoerceTo gives a literal the type of the other operand, so that '2025-01-31' compared with a date
// is a date. Other terms are unchanged.
func (t Term) CoerceTo(other arrow.DataType) (Term, error) {
	c := value.KindOf(other)
	if t.spelling != "" && c == value.KindString {
		return String(t.spelling, t.Position), nil
	}
	if !t.Untyped || c == value.KindString || c == value.KindNull || c == value.KindOpaque {
		return t, nil
	}
	text, _ := t.Constant()
	if c == value.KindInteger || c == value.KindDecimal || c == value.KindFloat && !value.IsFloatWord(text.Text()) {
		return Number(strings.TrimSpace(text.Text()), t.Position)
	}
	if c.Family() == value.KindTimestamp {
		return timestampTerm(strings.TrimSpace(text.Text()), c, t.Position)
	}
	v, err := value.Parse(other, text.Text())
	if err != nil {
		return Term{}, t.Position.Wrap(err)
	}
	switch {
	case c == value.KindTime || c == value.KindDuration:
		return TimeLiteral(v, other, t.Position), nil
	case other.ID() == arrow.FIXED_SIZE_BINARY && len(v.Text()) != vec.Width(other):
		other = BinaryType
	}
	return Constant(v, other, t.Position), nil
}

// coerce applies CoerceTo to both operands of an operator.
func coerce(a, b Term) (_, _ Term, err error) {
	if a.Untyped {
		a, err = a.CoerceTo(b.Type)
		return a, b, err
	}
	if b, err = b.CoerceTo(a.Type); err == nil {
		a, err = a.CoerceTo(b.Type)
	}
	return a, b, err
}

// asFloat returns a number as a float of this type. A float is never narrowed. A number past
// the type's range stays finite, so that it still orders below infinity.
func (t Term) asFloat(typ arrow.DataType) (Term, error) {
	if t.Kind() == value.KindFloat {
		return t, nil
	}
	width := vec.Width(typ)
	return t.ApplyLoop(typ, t.Position, func(v value.Value) (value.Value, error) {
		f := v.Float()
		if rounded := value.RoundFloat(f, width); !math.IsInf(rounded, 0) {
			return value.Float(rounded), nil
		}
		return value.Float(max(-math.MaxFloat64, min(f, math.MaxFloat64))), nil
	}, vector.Cast(t.Type, typ))
}

// AsPredicate returns t as a condition, or an error if it is none.
func (t Term) AsPredicate() (Term, error) {
	t, err := t.CoerceTo(BooleanType)
	if err == nil && t.Kind() != value.KindBool && t.Kind() != value.KindNull {
		err = t.Position.Invalid("expected a condition, such as a comparison, but this is %s", t)
	}
	return t, err
}
