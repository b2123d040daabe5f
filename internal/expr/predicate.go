package expr

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
)

func connect(op Op, at place, operands ...term) (_ term, err error) {
	for i := range operands {
		if operands[i], err = operands[i].asPredicate(); err != nil {
			return term{}, err
		}
	}
	return derive(&logic{op, scalars(operands)}, booleanType, at, operands...)
}

func not(t term, at place) (term, error) {
	t, err := t.asPredicate()
	if err != nil {
		return term{}, err
	}
	flip := func(v value.Value) (value.Value, error) { return value.Bool(!v.Bool()), nil }
	return derive(&negation{mapping{t.scalar, flip, at}}, booleanType, at, t)
}

// test returns the predicate that t is in set, which is ifNull where t is NULL.
func test(t term, set Set, ifNull value.Value, at place) (term, error) {
	return derive(&membership{t, set, ifNull}, booleanType, at, t)
}

func isNull(t term, at place) (term, error) { return test(t, Set{}, value.Bool(true), at) }

const opaqueHint = "lists, maps and structs allow only IS [NOT] NULL"

// align returns two operands in forms that Compare orders.
func align(a, b term, at place) (_, _ term, err error) {
	if a, b, err = meet(a, b); err != nil || a.isNull() || b.isNull() {
		return a, b, err
	}
	x, y := a.kind(), b.kind()
	switch {
	case x == value.KindOpaque || y == value.KindOpaque:
		return a, b, at.invalid("cannot compare %s with %s: %s", a, b, opaqueHint)
	case x == value.KindFloat && y.IsNumber():
		b, err = b.asFloat(roundingType(a, b))
	case y == value.KindFloat && x.IsNumber():
		a, err = a.asFloat(roundingType(b, a))
	case x.Family() == y.Family():
		return shareZone(a, b)
	case x == value.KindBool && y == value.KindInteger, x == value.KindInteger && y == value.KindBool:
	default:
		err = at.invalid("cannot compare %s with %s%s", a, b, mismatchHint(x, y)+mismatchHint(y, x))
	}
	return a, b, err
}

// roundingType returns the type to which a number rounds when it is compared with a float.
func roundingType(float, number term) arrow.DataType {
	if _, fixed := number.constant(); fixed {
		return float.typ
	}
	return floatTypeOf(float)
}

func mismatchHint(c, other value.Kind) string {
	if !other.IsNumber() {
		return ""
	}
	return map[value.Kind]string{
		value.KindString:    ": put a string in single quotes, or use CAST",
		value.KindDate:      ": write a date as '2025-01-31'",
		value.KindTimestamp: ": write a timestamp as '2025-01-31 12:00:00'",
		value.KindTime:      ": write a time as '12:00:00'",
		value.KindDuration:  ": write a duration with its unit, as '90 seconds'",
	}[c]
}

func compare(a term, o order, b term, at place) (term, error) {
	left, right := a.categories, b.categories
	a, b, err := align(a, b, at)
	if err != nil || a.isNull() || b.isNull() {
		return constantTerm(value.Value{}, booleanType, at), err
	}
	if testsOrder := o != o.mirror(); testsOrder && (left != nil || right != nil) {
		if a, b, err = byRank(a, b, left, right, at); err != nil {
			return term{}, err
		}
	}
	x, leftFixed := a.constant()
	y, rightFixed := b.constant()
	switch {
	case leftFixed == rightFixed:
		holds := func(x, y value.Value) (value.Value, error) { return value.Int(int64(o.bit(value.Compare(x, y)))), nil }
		return derive(&comparison{pairing{a.scalar, b.scalar, holds, at}, o}, booleanType, at, a, b)
	case leftFixed:
		a, o, y = b, o.mirror(), x
	}
	return test(a, ordered(o, y, value.UnitOf(a.typ).Scale), value.Value{}, at)
}

// is binds IS NOT DISTINCT FROM: coalesce(a = b, a IS NULL AND b IS NULL).
func is(a, b term, at place) (term, error) {
	switch {
	case b.isNull():
		return isNull(a, at)
	case a.isNull():
		return isNull(b, at)
	case a.kind() == value.KindInteger && b.kind() == value.KindBool:
		return a.asPredicate() // refuses it, as 2 IS TRUE could mean either 2 <> 0 or 2 = 1
	}
	same, err := compare(a, equal, b, at)
	if err != nil {
		return term{}, err
	}
	_, leftFixed := a.constant()
	if _, rightFixed := b.constant(); leftFixed || rightFixed {
		return test(same, ordered(equal, value.Bool(true), 0), value.Bool(false), at)
	}
	bothNull := &logic{And, []scalar{&membership{a, Set{}, value.Bool(true)}, &membership{b, Set{}, value.Bool(true)}}}
	return derive(&coalescence{[]scalar{same.scalar, bothNull}}, booleanType, at, same)
}

func between(t, low, high term, at place) (term, error) {
	above, err := compare(t, greater|equal, low, at)
	if err != nil {
		return term{}, err
	}
	below, err := compare(t, less|equal, high, at)
	if err != nil {
		return term{}, err
	}
	return connect(And, at, above, below)
}

// in binds an OR of equalities, with all the constants in one Set.
func in(t term, items []term, at place) (term, error) {
	var exacts, floats []value.Value // the latter need an exact t as a float
	var alternatives []term
	_, fixed := t.constant()
	for _, item := range items {
		left, aligned, err := align(t, item, item.place)
		if err != nil {
			return term{}, err
		}
		v, isConstant := aligned.constant()
		shifted := left.isInstant() && left.scalar != t.scalar // t was read in the item's zone
		switch {
		case fixed || !isConstant || v.IsNull() || shifted:
			same, err := compare(t, equal, item, item.place)
			if err != nil {
				return term{}, err
			}
			alternatives = append(alternatives, same)
		case aligned.kind() == value.KindFloat && t.kind() != value.KindFloat:
			floats = append(floats, v)
		default:
			exacts = append(exacts, v)
		}
	}
	if len(exacts) > 0 {
		set := points(exacts, value.UnitOf(t.typ).Scale)
		alternatives = append(alternatives, term{scalar: &membership{t, set, value.Value{}}, typ: booleanType})
	}
	if len(floats) > 0 {
		float, err := t.asFloat(doubleType)
		if err != nil {
			return term{}, err
		}
		alternatives = append(alternatives, term{scalar: &membership{float, points(floats, 0), value.Value{}}, typ: booleanType})
	}
	return connect(Or, at, alternatives...)
}
