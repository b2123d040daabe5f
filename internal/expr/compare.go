package expr

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/vector"
	"flightd/internal/predicate"
	"flightd/internal/value"
)

func connect(op predicate.Op, at position, operands ...term) (_ term, err error) {
	for i := range operands {
		if operands[i], err = operands[i].asPredicate(); err != nil {
			return term{}, err
		}
	}
	return fold(&logic{op, evaluators(operands)}, booleanType, at, operands...)
}

func not(t term, at position) (term, error) {
	t, err := t.asPredicate()
	if err != nil {
		return term{}, err
	}
	flip := func(v value.Value) (value.Value, error) { return value.Bool(!v.Bool()), nil }
	return fold(&negation{unary{t.evaluator, flip, at, vector.Not}}, booleanType, at, t)
}

// test returns the predicate that t is in set, which is ifNull where t is NULL.
func test(t term, set predicate.Set, ifNull value.Value, at position) (term, error) {
	return fold(newMembership(t, set, ifNull), booleanType, at, t)
}

func isNull(t term, at position) (term, error) { return test(t, predicate.Set{}, value.Bool(true), at) }

const opaqueHint = "lists, maps and structs allow only IS [NOT] NULL"

// align converts two operands so that value.Compare can order them.
func align(a, b term, at position) (_, _ term, err error) {
	if a, b, err = coerce(a, b); err != nil || a.isNull() || b.isNull() || a.kind() == value.KindNull || b.kind() == value.KindNull {
		return a, b, err
	}
	x, y := a.kind(), b.kind()
	switch {
	case x != value.KindOpaque && b.isListLiteral():
		return a, b, at.invalid("cannot compare %s with a list: only IN (?) and list_contains look among its items", a)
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

func compare(a term, o predicate.Comparison, b term, at position) (term, error) {
	left, right := a, b
	a, b, err := align(a, b, at)
	if err != nil || a.isNull() || b.isNull() {
		return constantTerm(value.Value{}, booleanType, at), err
	}
	if testsOrder := o != o.Mirror(); testsOrder && (left.categories != nil || right.categories != nil) {
		a.categories, b.categories = left.categories, right.categories
		if a, b, err = byRank(a, b, at); err != nil {
			return term{}, err
		}
	}
	x, leftFixed := a.constant()
	y, rightFixed := b.constant()
	switch {
	case leftFixed == rightFixed:
		return fold(comparisonOf(a, o, b, at), booleanType, at, a, b)
	case leftFixed:
		a, o, y = b, o.Mirror(), x
	}
	return test(a, predicate.Comparing(o, y, value.UnitOf(a.typ).Scale), value.Value{}, at)
}

// comparisonOf compares aligned operands.
func comparisonOf(a term, o predicate.Comparison, b term, at position) *comparison {
	holds := func(x, y value.Value) (value.Value, error) {
		return value.Int(int64(o.Holds(value.Compare(x, y)))), nil
	}
	c := &comparison{binary{a.evaluator, b.evaluator, holds, at, nil}, o}
	switch a.kind() {
	case value.KindNull, value.KindString, value.KindBinary:
	case value.KindFloat:
		c.loop = vector.CompareFloats(o)
	default:
		c.loop = vector.CompareExact(o, max(a.scale(), b.scale()))
	}
	return c
}

// is binds IS NOT DISTINCT FROM: coalesce(a = b, a IS NULL AND b IS NULL).
func is(a, b term, at position) (term, error) {
	switch {
	case b.isNull():
		return isNull(a, at)
	case a.isNull():
		return isNull(b, at)
	case a.kind() == value.KindInteger && b.kind() == value.KindBool:
		return a.asPredicate() // An error: 2 IS TRUE could mean either 2 <> 0 or 2 = 1
	}
	same, err := compare(a, predicate.Equal, b, at)
	if err != nil {
		return term{}, err
	}
	_, leftFixed := a.constant()
	if _, rightFixed := b.constant(); leftFixed || rightFixed {
		return test(same, predicate.Comparing(predicate.Equal, value.Bool(true), 0), value.Bool(false), at)
	}
	bothNull := &logic{predicate.And, []evaluator{newMembership(a, predicate.Set{}, value.Bool(true)), newMembership(b, predicate.Set{}, value.Bool(true))}}
	return fold(&coalescence{[]evaluator{same.evaluator, bothNull}, booleanType}, booleanType, at, same)
}

func between(t, low, high term, at position) (term, error) {
	above, err := compare(t, predicate.Greater|predicate.Equal, low, at)
	if err != nil {
		return term{}, err
	}
	below, err := compare(t, predicate.Less|predicate.Equal, high, at)
	if err != nil {
		return term{}, err
	}
	return connect(predicate.And, at, above, below)
}

// in binds an OR of equalities, with all the constants in one Set.
func in(t term, items []term, at position) (term, error) {
	var exacts, floats []value.Value // floats are compared with t converted to a double
	var alternatives []term
	_, fixed := t.constant()
	for _, item := range items {
		left, aligned, err := align(t, item, item.position)
		if err != nil {
			return term{}, err
		}
		v, isConstant := aligned.constant()
		shifted := left.isInstant() && left.evaluator != t.evaluator // t was read in the item's zone
		switch {
		case fixed || !isConstant || v.IsNull() || shifted:
			same, err := compare(t, predicate.Equal, item, item.position)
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
		set := predicate.Points(exacts, value.UnitOf(t.typ).Scale)
		alternatives = append(alternatives, term{evaluator: newMembership(t, set, value.Value{}), typ: booleanType})
	}
	if len(floats) > 0 {
		float, err := t.asFloat(doubleType)
		if err != nil {
			return term{}, err
		}
		alternatives = append(alternatives, term{evaluator: newMembership(float, predicate.Points(floats, 0), value.Value{}), typ: booleanType})
	}
	return connect(predicate.Or, at, alternatives...)
}

var orders = map[string]predicate.Comparison{
	"=": predicate.Equal, "<>": predicate.Less | predicate.Greater, "<": predicate.Less, "<=": predicate.Less | predicate.Equal, ">": predicate.Greater, ">=": predicate.Greater | predicate.Equal,
}
