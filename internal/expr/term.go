package expr

import (
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/syntax"
	"flightd/internal/expr/vector"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// position locates part of an expression in its source, for errors.
type position struct {
	source string
	offset int
}

func (p position) wrap(err error) error { return syntax.ErrorAt(p.source, p.offset, err) }

func (p position) invalid(format string, args ...any) error {
	return p.wrap(fmt.Errorf(format, args...))
}

// The types of computed values. A time is not limited to the range of its type until it is stored.
var (
	booleanType   = arrow.FixedWidthTypes.Boolean
	integerType   = arrow.PrimitiveTypes.Int64
	floatType     = arrow.PrimitiveTypes.Float32
	doubleType    = arrow.PrimitiveTypes.Float64
	stringType    = arrow.BinaryTypes.String
	binaryType    = arrow.BinaryTypes.Binary
	dateType      = arrow.FixedWidthTypes.Date32
	durationType  = arrow.FixedWidthTypes.Duration_ns
	timestampType = &arrow.TimestampType{Unit: arrow.Nanosecond}
	instantType   = withZone(timestampType, "UTC")
)

const (
	maxDigits     = 38
	maxWideDigits = 76
)

func decimalType(precision, scale int32) arrow.DataType {
	if precision > maxDigits {
		return &arrow.Decimal256Type{Precision: precision, Scale: scale}
	}
	return &arrow.Decimal128Type{Precision: precision, Scale: scale}
}

// term is a bound expression.
// INVARIANT: unless it is a constant, its exact values have no digits past the scale of typ.
type term struct {
	evaluator
	typ      arrow.DataType
	position position
	// spelling is the text of a numeric parameter, used if the other operand is a string.
	spelling string
	// untyped marks a string literal, which takes the type of the other operand.
	untyped bool
	// literal marks an integer or a time that was written out. Among alternatives, it takes their type if it fits that.
	literal bool
	// scientific marks a literal with an exponent: it is exact in comparisons, and a double elsewhere.
	scientific bool
	// local marks a TIMESTAMPTZ of a local time. It takes the other operand's zone, or else UTC.
	local bool
	// offset is the offset from UTC that an instant was written with, or NULL.
	offset value.Value
	// categories orders the values, if they are ordered categories.
	categories *categories
	// parts is set for a list or a struct that was written out.
	parts *parts
}

func constantTerm(v value.Value, typ arrow.DataType, at position) term {
	return term{evaluator: &constant{value: v}, typ: typ, position: at}
}

func stringTerm(text string, at position) term {
	t := constantTerm(value.Text(text), stringType, at)
	t.untyped = true
	return t
}

func numberTerm(text string, at position) (term, error) {
	v, err := value.ParseNumber(text)
	if err != nil {
		return term{}, at.wrap(err)
	}
	return numberAsWritten(v, text, at), nil
}

// numberAsWritten gives a number the type that its text implies: 1 is an int32, and 1.0 a decimal(2, 1).
func numberAsWritten(v value.Value, text string, at position) term {
	t := constantTerm(v, decimalType(maxDigits, 0), at)
	n, small := v.Digits()
	switch t.scientific = strings.ContainsAny(text, "eE"); {
	case t.scientific || strings.Contains(text, ".") || !small && len(text) > maxDigits:
		digits := len(strings.Replace(strings.TrimLeft(text, "+-"), ".", "", 1))
		if t.scientific {
			digits = maxWideDigits
		}
		t.typ = decimalType(int32(min(digits, maxWideDigits)), v.Scale())
	case small && max(n, -n) <= math.MaxInt32 && n != math.MinInt64:
		t.typ, t.literal = arrow.PrimitiveTypes.Int32, true
	case small:
		t.typ, t.literal = integerType, true
	}
	return t
}

// paramTerm returns the literal that a parameter stands for. A list or an object still needs resolve.
func paramTerm(p value.Param, at position) (term, error) {
	switch p.Kind {
	case value.KindNull:
		return constantTerm(p.Value, arrow.Null, at), nil
	case value.KindBool:
		return constantTerm(p.Value, booleanType, at), nil
	case value.KindString:
		return stringTerm(p.Value.Text(), at), nil
	case value.KindDecimal:
		t := numberAsWritten(p.Value, p.Spelling, at)
		t.spelling = p.Spelling
		return t, nil
	}
	terms := make([]term, len(p.List))
	for i, part := range p.List {
		var err error
		if terms[i], err = paramTerm(part, at); err != nil {
			return term{}, err
		}
	}
	return literalTerm(p.Names, terms, at), nil
}

// timestampTerm reads a string literal whose other operand is a date or a timestamp. With an
// offset it is an instant, and its zone is UTC.
func timestampTerm(text string, other value.Kind, at position) (term, error) {
	local, offset, err := value.ParseTimestamp(text)
	switch {
	case err != nil:
		return term{}, at.wrap(err)
	case !offset.IsNull():
		t := timeLiteral(value.Subtract(local, offset), instantType, at)
		t.offset = offset
		return t, nil
	case other == value.KindDate && value.Compare(local, value.Day.Round(local, value.Floor)) == 0:
		return constantTerm(local, dateType, at), nil
	}
	return timeLiteral(local, timestampType, at), nil
}

// fold returns the term that s computes from operands. If all are constants, it computes it now.
func fold(s evaluator, typ arrow.DataType, at position, operands ...term) (term, error) {
	for _, operand := range operands {
		if _, ok := operand.constant(); !ok {
			return term{evaluator: s, typ: typ, position: at}, nil
		}
	}
	f := newFrame(nil)
	defer f.close()
	v, err := s.eval(f, f.firstRows(1))
	if err != nil {
		return constantTerm(value.Value{}, typ, at), err
	}
	c := &constant{value: f.Values(v)[0]}
	if v.Form == vector.Nested && !v.IsNull(0) {
		c.nested = vec.Slice(v.Array, int(v.Rows[0]), int(v.Rows[0])+1)
	}
	return term{evaluator: c, typ: typ, position: at}, nil
}

func (t term) apply(typ arrow.DataType, at position, apply unaryFunc) (term, error) {
	return t.applyLoop(typ, at, apply, nil)
}

// applyLoop is apply with a loop that gives the same results faster, such as vector.MapInts makes.
func (t term) applyLoop(typ arrow.DataType, at position, apply unaryFunc, loop vector.Loop) (term, error) {
	return fold(&unary{t.evaluator, apply, at, loop}, typ, at, t)
}

func applyBinary(a, b term, typ arrow.DataType, at position, apply binaryFunc) (term, error) {
	return applyBinaryLoop(a, b, typ, at, apply, nil)
}

func applyBinaryLoop(a, b term, typ arrow.DataType, at position, apply binaryFunc, loop vector.BinaryLoop) (term, error) {
	return fold(&binary{a.evaluator, b.evaluator, apply, at, loop}, typ, at, a, b)
}

// applyAll applies a function of any number of values. The function must not keep its slice.
func applyAll(args []term, typ arrow.DataType, at position, apply naryFunc) (term, error) {
	return fold(&nary{evaluators(args), apply, at}, typ, at, args...)
}

func evaluators(terms []term) []evaluator {
	all := make([]evaluator, len(terms))
	for i, t := range terms {
		all[i] = t.evaluator
	}
	return all
}

func (t term) constant() (value.Value, bool) {
	if c, ok := t.evaluator.(*constant); ok {
		return c.value, true
	}
	return value.Value{}, false
}

func (t term) kind() value.Kind { return value.KindOf(t.typ) }

// ownType returns the type of t's values in a result.
func (t term) ownType() arrow.DataType {
	if t.scientific || t.typ != nil && t.scale() > maxWideDigits {
		return doubleType
	}
	return t.typ
}

func (t term) scale() int32 { return value.UnitOf(t.typ).Scale }

func (t term) isNull() bool {
	v, ok := t.constant()
	return ok && v.IsNull()
}

// String names t in messages.
func (t term) String() string {
	if in, ok := t.evaluator.(*input); ok {
		return fmt.Sprintf("column %q (%s)", in.Name, typeName(t.typ))
	}
	if t.isListLiteral() {
		return "a list"
	} else if t.parts != nil {
		return "a struct"
	}
	return "a value of type " + typeName(t.typ)
}

func typeName(t arrow.DataType) string {
	if t.ID() == arrow.STRING {
		return "string"
	}
	return t.String()
}

// coerceTo gives a literal the type of the other operand, so that '2025-01-31' compared with a date
// is a date. Other terms are unchanged.
func (t term) coerceTo(other arrow.DataType) (term, error) {
	c := value.KindOf(other)
	if t.spelling != "" && c == value.KindString {
		return stringTerm(t.spelling, t.position), nil
	}
	if !t.untyped || c == value.KindString || c == value.KindNull || c == value.KindOpaque {
		return t, nil
	}
	text, _ := t.constant()
	if c == value.KindInteger || c == value.KindDecimal || c == value.KindFloat && !value.IsFloatWord(text.Text()) {
		return numberTerm(strings.TrimSpace(text.Text()), t.position)
	}
	if c.Family() == value.KindTimestamp {
		return timestampTerm(strings.TrimSpace(text.Text()), c, t.position)
	}
	v, err := value.Parse(other, text.Text())
	if err != nil {
		return term{}, t.position.wrap(err)
	}
	switch {
	case c == value.KindTime || c == value.KindDuration:
		return timeLiteral(v, other, t.position), nil
	case other.ID() == arrow.FIXED_SIZE_BINARY && len(v.Text()) != vec.Width(other):
		other = binaryType
	}
	return constantTerm(v, other, t.position), nil
}

// coerce applies coerceTo to both operands of an operator.
func coerce(a, b term) (_, _ term, err error) {
	if a.untyped {
		a, err = a.coerceTo(b.typ)
		return a, b, err
	}
	if b, err = b.coerceTo(a.typ); err == nil {
		a, err = a.coerceTo(b.typ)
	}
	return a, b, err
}

// asFloat returns a number as a float of this type. A float is never narrowed. A number past
// the type's range stays finite, so that it still orders below infinity.
func (t term) asFloat(typ arrow.DataType) (term, error) {
	if t.kind() == value.KindFloat {
		return t, nil
	}
	width := vec.Width(typ)
	return t.applyLoop(typ, t.position, func(v value.Value) (value.Value, error) {
		f := v.Float()
		if rounded := value.RoundFloat(f, width); !math.IsInf(rounded, 0) {
			return value.Float(rounded), nil
		}
		return value.Float(max(-math.MaxFloat64, min(f, math.MaxFloat64))), nil
	}, vector.Cast(t.typ, typ))
}

// floatTypeOf returns the type in which numbers are computed together, or nil if all are exact.
func floatTypeOf(terms ...term) (typ arrow.DataType) {
	for _, t := range terms {
		if t.scientific || t.typ.ID() == arrow.FLOAT64 {
			return doubleType
		} else if t.kind() == value.KindFloat {
			typ = floatType
		}
	}
	return typ
}

func (t term) asPredicate() (term, error) {
	t, err := t.coerceTo(booleanType)
	if err == nil && t.kind() != value.KindBool && t.kind() != value.KindNull {
		err = t.position.invalid("expected a condition, such as a comparison, but this is %s", t)
	}
	return t, err
}
