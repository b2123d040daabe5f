package expr

import (
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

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

func arithmetic(a term, op string, b term, at position) (_ term, err error) {
	if a, err = a.coerceTo(operandType(b)); err != nil {
		return term{}, err
	}
	if b, err = b.coerceTo(operandType(a)); err != nil {
		return term{}, err
	}
	switch x, y := a.kind(), b.kind(); {
	case x == value.KindNull || y == value.KindNull:
		return constantTerm(value.Value{}, arrow.Null, at), nil
	case !x.IsNumber() || !y.IsNumber():
		return timeArithmetic(a, op, b, at)
	}
	if typ := floatTypeOf(a, b); typ != nil {
		return floatArithmetic(a, op, b, typ, at)
	}
	if op == "/" {
		return floatArithmetic(a, op, b, doubleType, at)
	}
	if scale := a.scale() + b.scale(); op == "*" && scale > maxWideDigits {
		return term{}, at.invalid("overflow: the product has %d digits after the point, and the limit is %d; CAST an operand to DOUBLE", scale, maxWideDigits)
	}
	typ := arithmeticType(a, op, b)
	operate, limits := exactOperators[op], value.RangeOf(typ)
	return applyBinaryLoop(a, b, typ, at, func(x, y value.Value) (value.Value, error) {
		if v := operate(x, y); v.IsNull() || limits.Contains(v) {
			return v, nil
		}
		return value.Value{}, fmt.Errorf("overflow: %s %s %s does not fit %s", x.Format(a.typ), op, y.Format(b.typ), typ)
	}, vector.ExactArithmetic(op, a.scale(), b.scale()))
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
func operandType(t term) arrow.DataType {
	switch t.kind() {
	case value.KindString:
		return arrow.Null
	case value.KindDate, value.KindTimestamp:
		return durationType
	}
	return t.typ
}

// floatArithmetic follows IEEE 754, but a division by zero gives NULL.
func floatArithmetic(a term, op string, b term, typ arrow.DataType, at position) (term, error) {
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
func timeArithmetic(a term, op string, b term, at position) (term, error) {
	if op == "+" && b.kind().Family() == value.KindTimestamp || op == "*" && b.kind() == value.KindDuration {
		a, b = b, a
	}
	a, b, err := shareZone(a, b)
	if err != nil {
		return term{}, err
	}
	x, y, sum := a.kind(), b.kind(), op == "+" || op == "-"
	var typ arrow.DataType
	switch {
	case sum && x == value.KindDate && y == value.KindInteger:
		typ = a.typ
		b, err = daysAsSeconds(b)
	case op == "-" && x == value.KindDate && y == value.KindDate:
		typ = integerType
		if a, err = dayNumber(a); err == nil {
			b, err = dayNumber(b)
		}
	case sum && x.Family() == value.KindTimestamp && y == value.KindDuration:
		typ = computedTime(a.typ, max(a.scale(), b.scale()))
	case op == "-" && x.Family() == value.KindTimestamp && y.Family() == value.KindTimestamp,
		sum && x == value.KindDuration && y == value.KindDuration,
		op == "*" && x == value.KindDuration && y == value.KindInteger:
		typ = computedTime(durationType, max(a.scale(), b.scale()))
	default:
		return term{}, at.invalid("cannot apply %s to %s and %s", op, a, b)
	}
	if err != nil {
		return term{}, err
	}
	operate := exactOperators[op]
	t, err := applyBinaryLoop(a, b, typ, at, func(p, q value.Value) (value.Value, error) {
		if v := operate(p, q); v.FitsInt64() {
			return v, nil
		}
		return value.Value{}, errTimeOverflow
	}, vector.ExactArithmetic(op, a.scale(), b.scale()))
	if t.local = a.local; t.isInstant() {
		t.offset = a.offset
	}
	return t, err
}

const secondsPerDay = 24 * 60 * 60

func daysAsSeconds(days term) (term, error) {
	seconds := func(v value.Value) (value.Value, error) { return value.Multiply(v, value.Int(secondsPerDay)), nil }
	return days.applyLoop(days.typ, days.position, seconds, vector.MapInts(0, 0, func(n int64) (int64, bool) {
		return n * secondsPerDay, n == int64(int32(n))
	}))
}

// dayNumber counts the days from 1970 to a date.
func dayNumber(date term) (term, error) {
	count := func(v value.Value) (value.Value, error) { return value.Day.Count(v, value.Floor), nil }
	return date.applyLoop(integerType, date.position, count, vector.MapInts(0, 0, func(seconds int64) (int64, bool) {
		return seconds / secondsPerDay, seconds%secondsPerDay == 0
	}))
}

var errTimeOverflow = errors.New("overflow: the time is out of range")

func negate(t term, at position) (term, error) {
	if c := t.kind(); !c.IsNumber() && c != value.KindDuration && c != value.KindNull && !t.untyped {
		return term{}, at.invalid("cannot negate %s", t)
	}
	negated, err := arithmetic(constantTerm(value.Int(-1), integerType, at), "*", t, at)
	if negated.kind() == value.KindDecimal && t.kind() == value.KindDecimal {
		negated.typ = t.typ
	}
	return negated, err
}
