package term

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/function"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/vector"
	"flightd/internal/value"
	"flightd/internal/vec"
)

var (
	exactOperators = map[string]func(a, b value.Value) value.Value{"+": value.Add, "-": value.Subtract, "*": value.Multiply, "%": remainder}
	floatOperators = map[string]func(a, b float64) float64{
		"+": func(a, b float64) float64 { return a + b },
		"-": func(a, b float64) float64 { return a - b },
		"*": func(a, b float64) float64 { return a * b },
		"/": func(a, b float64) float64 { return a / b },
		"%": math.Mod,
	}
)

// plainArithmetic is Arithmetic for operands that are not intervals of months.
func plainArithmetic(a Term, op string, b Term, at syntax.Position) (_ Term, err error) {
	if a, err = a.CoerceTo(operandType(b)); err != nil {
		return Term{}, err
	}
	if b, err = b.CoerceTo(operandType(a)); err != nil {
		return Term{}, err
	}
	switch x, y := a.Kind(), b.Kind(); {
	case x == value.KindNull || y == value.KindNull:
		return Null(arrow.Null, at), nil
	case !x.IsNumber() || !y.IsNumber():
		return timeArithmetic(a, op, b, at)
	}
	if typ := FloatTypeOf(a, b); typ != nil {
		return floatArithmetic(a, op, b, typ, at)
	}
	if op == "/" {
		return floatArithmetic(a, op, b, DoubleType, at)
	}
	if scale := a.Scale() + b.Scale(); op == "*" && scale > maxWideDigits {
		return Term{}, at.Invalid("overflow: the product has %d digits after the point, and the limit is %d; CAST an operand to DOUBLE", scale, maxWideDigits)
	}
	typ := ArithmeticType(a, op, b)
	operate, limits := exactOperators[op], value.RangeOf(typ)
	return applyBinaryLoop(a, b, typ, at, func(x, y value.Value) (value.Value, error) {
		if v := operate(x, y); v.IsNull() || limits.Contains(v) {
			return v, nil
		}
		return value.Value{}, fmt.Errorf("overflow: %s %s %s does not fit %s", x.Format(a.Type), op, y.Format(b.Type), typ)
	}, vector.ExactArithmetic(op, a.Scale(), b.Scale()))
}

// remainder has the sign of a, and is NULL if b is zero.
func remainder(a, b value.Value) value.Value {
	if !b.Bool() {
		return value.Value{}
	}
	scale := max(a.Scale(), b.Scale())
	digits := a.Rescale(scale, value.Floor).Unscaled()
	return value.BigDecimal(digits.Rem(digits, b.Rescale(scale, value.Floor).Unscaled()), scale)
}

// operandType returns the type that a string literal takes in arithmetic with t.
func operandType(t Term) arrow.DataType {
	switch t.Kind() {
	case value.KindString:
		return arrow.Null
	case value.KindDate, value.KindTimestamp:
		return DurationType
	}
	return t.Type
}

// floatArithmetic follows IEEE 754, but a division by zero gives NULL.
func floatArithmetic(a Term, op string, b Term, typ arrow.DataType, at syntax.Position) (Term, error) {
	operate, width, divides := floatOperators[op], vec.Width(typ), op == "/" || op == "%"
	return applyBinaryLoop(a, b, typ, at, func(x, y value.Value) (value.Value, error) {
		left, right := value.RoundFloat(x.Float(), width), value.RoundFloat(y.Float(), width)
		if divides && right == 0 {
			return value.Value{}, nil
		}
		return value.Float(value.RoundFloat(operate(left, right), width)), nil
	}, vector.FloatArithmetic(op, width))
}

// timeArithmetic computes in seconds, except that an integer added to or subtracted from a date counts days.
func timeArithmetic(a Term, op string, b Term, at syntax.Position) (Term, error) {
	if op == "+" && b.Kind().Family() == value.KindTimestamp || op == "*" && b.Kind() == value.KindDuration {
		a, b = b, a
	}
	a, b, err := ShareZone(a, b)
	if err != nil {
		return Term{}, err
	}
	x, y, sum := a.Kind(), b.Kind(), op == "+" || op == "-"
	var typ arrow.DataType
	switch {
	case sum && x == value.KindDate && y == value.KindInteger:
		typ = a.Type
		b, err = daysAsSeconds(b)
	case op == "-" && x == value.KindDate && y == value.KindDate:
		typ = IntegerType
		if a, err = dayNumber(a); err == nil {
			b, err = dayNumber(b)
		}
	case sum && x.Family() == value.KindTimestamp && y == value.KindDuration:
		typ = computedTime(a.Type, max(a.Scale(), b.Scale()))
	case op == "-" && x.Family() == value.KindTimestamp && y.Family() == value.KindTimestamp,
		sum && x == value.KindDuration && y == value.KindDuration,
		op == "*" && x == value.KindDuration && y == value.KindInteger:
		typ = computedTime(DurationType, max(a.Scale(), b.Scale()))
	default:
		return Term{}, at.Invalid("cannot apply %s to %s and %s", op, a, b)
	}
	if err != nil {
		return Term{}, err
	}
	operate := exactOperators[op]
	t, err := applyBinaryLoop(a, b, typ, at, func(p, q value.Value) (value.Value, error) {
		if v := operate(p, q); v.FitsInt64() {
			return v, nil
		}
		return value.Value{}, eval.ErrTimeOverflow
	}, vector.ExactArithmetic(op, a.Scale(), b.Scale()))
	if t.Local = a.Local; t.IsInstant() {
		t.offset = a.offset
	}
	return t, err
}

func daysAsSeconds(days Term) (Term, error) {
	seconds := func(v value.Value) (value.Value, error) { return value.Multiply(v, value.Int(function.Day)), nil }
	return days.ApplyLoop(days.Type, days.Position, seconds, vector.MapInts(0, 0, func(n int64) (int64, bool) {
		return n * function.Day, n == int64(int32(n))
	}))
}

// dayNumber counts the days from 1970 to a date.
func dayNumber(date Term) (Term, error) {
	count := func(v value.Value) (value.Value, error) { return value.Day.Count(v, value.Floor), nil }
	return date.ApplyLoop(IntegerType, date.Position, count, vector.MapInts(0, 0, func(seconds int64) (int64, bool) {
		return seconds / function.Day, seconds%function.Day == 0
	}))
}

// Negate binds -t.
func Negate(t Term, at syntax.Position) (Term, error) {
	if c := t.Kind(); !c.IsNumber() && c != value.KindDuration && c != value.KindNull && !t.Untyped {
		return Term{}, at.Invalid("cannot negate %s", t)
	}
	negated, err := plainArithmetic(Constant(value.Int(-1), IntegerType, at), "*", t, at)
	if err == nil && negated.Kind() == value.KindDecimal && t.Kind() == value.KindDecimal {
		negated.Type = t.Type
	}
	return negated, err
}
