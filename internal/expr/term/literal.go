package term

import (
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/function"
	"flightd/internal/expr/syntax"
	"flightd/internal/value"
)

// Constant returns a value of a type.
func Constant(v value.Value, typ arrow.DataType, at syntax.Position) Term {
	return Term{Evaluator: &eval.Constant{Value: v}, Type: typ, Position: at}
}

// Null returns a NULL of a type.
func Null(typ arrow.DataType, at syntax.Position) Term { return Constant(value.Value{}, typ, at) }

// String returns a string literal, which takes the type of the operand that it meets.
func String(text string, at syntax.Position) Term {
	t := Constant(value.Text(text), StringType, at)
	t.Untyped = true
	return t
}

// Number reads a numeric literal.
func Number(text string, at syntax.Position) (Term, error) {
	v, err := value.ParseNumber(text)
	if err != nil {
		return Term{}, at.Wrap(err)
	}
	return numberAsWritten(v, text, at), nil
}

// numberAsWritten gives a number the type that its text implies: 1 is an int32, and 1.0 a decimal(2, 1).
func numberAsWritten(v value.Value, text string, at syntax.Position) Term {
	t := Constant(v, DecimalType(MaxDigits, 0), at)
	n, small := v.Digits()
	switch t.scientific = strings.ContainsAny(text, "eE"); {
	case t.scientific || strings.Contains(text, ".") || !small && len(text) > MaxDigits:
		digits := len(strings.Replace(strings.TrimLeft(text, "+-"), ".", "", 1))
		if t.scientific {
			digits = maxWideDigits
		}
		t.Type = DecimalType(int32(min(digits, maxWideDigits)), v.Scale())
	case small && max(n, -n) <= math.MaxInt32 && n != math.MinInt64:
		t.Type, t.literal = arrow.PrimitiveTypes.Int32, true
	case small:
		t.Type, t.literal = IntegerType, true
	}
	return t
}

// Param returns the literal that a parameter stands for. A list or an object still needs Resolve.
func Param(p value.Param, at syntax.Position) (Term, error) {
	switch p.Kind {
	case value.KindNull:
		return Constant(p.Value, arrow.Null, at), nil
	case value.KindBool:
		return Constant(p.Value, BooleanType, at), nil
	case value.KindString:
		return String(p.Value.Text(), at), nil
	case value.KindDecimal:
		t := numberAsWritten(p.Value, p.Spelling, at)
		t.spelling = p.Spelling
		return t, nil
	}
	terms := make([]Term, len(p.List))
	for i, part := range p.List {
		var err error
		if terms[i], err = Param(part, at); err != nil {
			return Term{}, err
		}
	}
	return OfParts(p.Names, terms, at), nil
}

// timestampTerm reads a string literal whose other operand is a date or a timestamp. With an
// offset it is an instant, and its zone is UTC.
func timestampTerm(text string, other value.Kind, at syntax.Position) (Term, error) {
	local, offset, err := value.ParseTimestamp(text)
	switch {
	case err != nil:
		return Term{}, at.Wrap(err)
	case !offset.IsNull():
		t := TimeLiteral(value.Subtract(local, offset), instantType, at)
		t.offset = offset
		return t, nil
	case other == value.KindDate && IsMultiple(local, value.Day):
		return Constant(local, DateType, at), nil
	}
	return TimeLiteral(local, TimestampType, at), nil
}

// Cell returns the only value of an array as a constant.
func Cell(a arrow.Array, at syntax.Position) Term {
	c := &eval.Constant{Value: value.At(a, 0)}
	if !c.Value.IsNull() && !value.Orderable(a.DataType()) {
		c.Nested = a
	}
	return Term{Evaluator: c, Type: a.DataType(), Position: at}
}

// TimeLiteral returns a timestamp, time or duration that was written as text.
func TimeLiteral(v value.Value, typ arrow.DataType, at syntax.Position) Term {
	scale := v.Scale()
	if micros := v.Rescale(function.MicroScale, value.Floor); scale > function.MicroScale && value.Compare(v, micros) == 0 {
		v, scale = micros, function.MicroScale
	}
	t := Constant(v, computedTime(typ, scale), at)
	t.literal = true
	return t
}
