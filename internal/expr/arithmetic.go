package expr

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
)

var (
	exactOperators = map[string]func(a, b Value) Value{"+": addExact, "-": subtractExact, "*": multiplyExact}
	floatOperators = map[string]func(a, b float64) float64{
		"+": func(a, b float64) float64 { return a + b },
		"-": func(a, b float64) float64 { return a - b },
		"*": func(a, b float64) float64 { return a * b },
		"/": func(a, b float64) float64 { return a / b },
	}
)

func arithmetic(a term, op string, b term, at place) (_ term, err error) {
	if a, err = a.meeting(operandType(b)); err != nil {
		return term{}, err
	}
	if b, err = b.meeting(operandType(a)); err != nil {
		return term{}, err
	}
	switch x, y := a.class(), b.class(); {
	case x == classNull || y == classNull:
		return constantTerm(Value{}, arrow.Null, at), nil
	case !x.isNumber() || !y.isNumber():
		return timeArithmetic(a, op, b, at)
	}
	if typ := floatTypeOf(a, b); typ != nil {
		return floatArithmetic(a, op, b, typ, at)
	}
	if op == "/" {
		return floatArithmetic(a, op, b, doubleType, at)
	}
	typ := exactTypeOf(a, b)
	if decimal, ok := typ.(arrow.DecimalType); ok && op == "*" {
		scale := unitOf(a.typ).scale + unitOf(b.typ).scale
		if scale > maxWideDigits {
			return term{}, at.invalid("overflow: the product has %d digits after the point, and the limit is %d; CAST an operand to DOUBLE", scale, maxWideDigits)
		}
		typ = decimalType(max(decimal.GetPrecision(), scale), scale)
	}
	operate, limits := exactOperators[op], limitsOf(typ)
	return paired(a, b, typ, at, func(x, y Value) (Value, error) {
		if v := operate(x, y); limits.hold(v) {
			return v, nil
		}
		return Value{}, fmt.Errorf("overflow: %s %s %s does not fit %s", x.decimalText(), op, y.decimalText(), typ)
	})
}

// operandType returns the type that a string literal takes in arithmetic with t.
func operandType(t term) arrow.DataType {
	switch t.class() {
	case classString:
		return arrow.Null
	case classDate, classTimestamp:
		return durationType
	}
	return t.typ
}

// exactTypeOf returns the type in which exact numbers are added: int64 if they are all
// integers that fit it, or else the widest decimal of their kind.
func exactTypeOf(terms ...term) arrow.DataType {
	var precision, scale int32
	for _, t := range terms {
		if decimal, ok := t.typ.(arrow.DecimalType); ok {
			precision, scale = max(precision, decimal.GetPrecision(), maxDigits), max(scale, decimal.GetScale())
		} else if t.typ.ID() == arrow.UINT64 {
			precision = max(precision, maxDigits)
		}
	}
	switch {
	case precision == 0:
		return integerType
	case precision > maxDigits:
		precision = maxWideDigits
	}
	return decimalType(precision, scale)
}

// limits are the least and the greatest value of an exact type.
type limits struct {
	least, greatest Value
	anySmall        bool // every formSmall of the type's scale fits
}

func limitsOf(t arrow.DataType) *limits {
	least, greatest := storedRange(t)
	one := unitOf(t).value(1)
	anySmall := t.ID() == arrow.INT64 || least.form == formBig
	return &limits{multiplyExact(least, one), multiplyExact(greatest, one), anySmall}
}

func (l *limits) hold(v Value) bool {
	return l.anySmall && v.form == formSmall && v.scale == l.least.scale || Compare(v, l.least) >= 0 && Compare(v, l.greatest) <= 0
}

// floatArithmetic follows IEEE 754, but a division by zero gives NULL.
func floatArithmetic(a term, op string, b term, typ arrow.DataType, at place) (term, error) {
	operate, width, divides := floatOperators[op], bitWidth(typ), op == "/"
	return paired(a, b, typ, at, func(x, y Value) (Value, error) {
		left, right := roundFloat(x.Float(), width), roundFloat(y.Float(), width)
		if divides && right == 0 {
			return Value{}, nil
		}
		return FloatValue(roundFloat(operate(left, right), width)), nil
	})
}

// timeArithmetic is plain arithmetic on seconds, except that an integer beside a date counts days.
func timeArithmetic(a term, op string, b term, at place) (term, error) {
	if op == "+" && b.class().family() == classTimestamp || op == "*" && b.class() == classDuration {
		a, b = b, a
	}
	a, b, err := shareZone(a, b)
	if err != nil {
		return term{}, err
	}
	x, y, sum := a.class(), b.class(), op == "+" || op == "-"
	operate := exactOperators[op]
	apply := func(p, q Value) (Value, error) { return operate(p, q), nil }
	var typ arrow.DataType
	switch {
	case sum && x == classDate && y == classInteger:
		typ = a.typ
		apply = func(p, q Value) (Value, error) { return operate(p, multiplyExact(q, day.value(1))), nil }
	case op == "-" && x == classDate && y == classDate:
		typ = integerType
		apply = func(p, q Value) (Value, error) { return subtractExact(day.count(p, down), day.count(q, down)), nil }
	case sum && x.family() == classTimestamp && y == classDuration:
		typ = withZone(timestampType, zoneName(a.typ))
	case op == "-" && x.family() == classTimestamp && y.family() == classTimestamp,
		sum && x == classDuration && y == classDuration,
		op == "*" && x == classDuration && y == classInteger:
		typ = durationType
	default:
		return term{}, at.invalid("cannot apply %s to %s and %s", op, a, b)
	}
	t, err := paired(a, b, typ, at, func(p, q Value) (Value, error) {
		v, err := apply(p, q)
		if v.form == formBig && v.rescale(0, down).form == formBig {
			return Value{}, errTimeOverflow
		}
		return v, err
	})
	t.local = a.local
	return t, err
}

var errTimeOverflow = errors.New("overflow: the time is out of range")

func negate(t term, at place) (term, error) {
	if c := t.class(); !c.isNumber() && c != classDuration && c != classNull && !t.untyped {
		return term{}, at.invalid("cannot negate %s", t)
	}
	return arithmetic(constantTerm(exact(-1, 0), integerType, at), "*", t, at)
}
