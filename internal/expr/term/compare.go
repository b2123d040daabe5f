package term

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/vector"
	"flightd/internal/predicate"
	"flightd/internal/value"
)

// Connect binds AND or OR.
func Connect(op predicate.Op, at syntax.Position, operands ...Term) (_ Term, err error) {
	for i := range operands {
		if operands[i], err = operands[i].AsPredicate(); err != nil {
			return Term{}, err
		}
	}
	return fold(&eval.Logic{Op: op, Operands: evaluators(operands)}, BooleanType, at, operands...)
}

// Not binds NOT.
func Not(t Term, at syntax.Position) (Term, error) {
	t, err := t.AsPredicate()
	if err != nil {
		return Term{}, err
	}
	flip := func(v value.Value) (value.Value, error) { return value.Bool(!v.Bool()), nil }
	return fold(&eval.Negation{Unary: eval.Unary{Operand: t.Evaluator, Apply: flip, Position: at, Loop: vector.Not}}, BooleanType, at, t)
}

// InSet returns the predicate that t is in set, which is ifNull where t is NULL.
func InSet(t Term, set predicate.Set, ifNull value.Value, at syntax.Position) (Term, error) {
	return fold(newMembership(t, set, ifNull), BooleanType, at, t)
}

func isNull(t Term, at syntax.Position) (Term, error) {
	return InSet(t, predicate.Set{}, value.Bool(true), at)
}

// isTrue is FALSE where the condition t is NULL.
func isTrue(t Term, at syntax.Position) (Term, error) {
	return InSet(t, predicate.Comparing(predicate.Equal, value.Bool(true), 0), value.Bool(false), at)
}

// OpaqueHint ends the refusal of an operator that does not take nested values.
const OpaqueHint = "lists, maps and structs allow only IS [NOT] NULL"

// align converts two operands so that value.Compare can order them.
func align(a, b Term, at syntax.Position) (_, _ Term, err error) {
	if a, b, err = coerce(a, b); err != nil || a.IsNull() || b.IsNull() || a.Kind() == value.KindNull || b.Kind() == value.KindNull {
		return a, b, err
	}
	x, y := a.Kind(), b.Kind()
	switch {
	case x != value.KindOpaque && b.IsListLiteral():
		return a, b, at.Invalid("cannot compare %s with a list: only IN (?) and list_contains look among its items", a)
	case x == value.KindOpaque || y == value.KindOpaque:
		return a, b, at.Invalid("cannot compare %s with %s: %s", a, b, OpaqueHint)
	case x == value.KindFloat && y.IsNumber():
		b, err = b.asFloat(roundingType(a, b))
	case y == value.KindFloat && x.IsNumber():
		a, err = a.asFloat(roundingType(b, a))
	case x.Family() == y.Family():
		return ShareZone(a, b)
	case x == value.KindBool && y == value.KindInteger, x == value.KindInteger && y == value.KindBool:
	default:
		err = at.Invalid("cannot compare %s with %s%s", a, b, mismatchHint(x, y)+mismatchHint(y, x))
	}
	return a, b, err
}

// roundingType returns the type to which a number rounds when it is compared with a float.
func roundingType(float, number Term) arrow.DataType {
	if _, fixed := number.Constant(); fixed {
		return float.Type
	}
	return FloatTypeOf(float)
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

// Compare binds a comparison, such as a < b.
func Compare(a Term, o predicate.Comparison, b Term, at syntax.Position) (Term, error) {
	left, right := a, b
	a, b, err := align(a, b, at)
	if err != nil || a.IsNull() || b.IsNull() {
		return Null(BooleanType, at), err
	}
	if testsOrder := o != o.Mirror(); testsOrder && (left.Categories != nil || right.Categories != nil) {
		a.Categories, b.Categories = left.Categories, right.Categories
		if a, b, err = byRank(a, b, at); err != nil {
			return Term{}, err
		}
	}
	x, leftFixed := a.Constant()
	y, rightFixed := b.Constant()
	switch {
	case leftFixed == rightFixed:
		return fold(comparisonOf(a, o, b, at), BooleanType, at, a, b)
	case leftFixed:
		a, o, y = b, o.Mirror(), x
	}
	return InSet(a, predicate.Comparing(o, y, value.UnitOf(a.Type).Scale), value.Value{}, at)
}

// comparisonOf compares aligned operands.
func comparisonOf(a Term, o predicate.Comparison, b Term, at syntax.Position) *eval.Comparison {
	holds := func(x, y value.Value) (value.Value, error) {
		return value.Int(int64(o.Holds(value.Compare(x, y)))), nil
	}
	c := &eval.Comparison{Binary: eval.Binary{Left: a.Evaluator, Right: b.Evaluator, Apply: holds, Position: at}, Order: o}
	switch a.Kind() {
	case value.KindNull, value.KindString, value.KindBinary:
	case value.KindFloat:
		c.Loop = vector.CompareFloats(o)
	default:
		c.Loop = vector.CompareExact(o, max(a.Scale(), b.Scale()))
	}
	return c
}

// Is binds IS NOT DISTINCT FROM: coalesce(a = b, a IS NULL AND b IS NULL).
func Is(a, b Term, at syntax.Position) (Term, error) {
	switch {
	case b.IsNull():
		return isNull(a, at)
	case a.IsNull():
		return isNull(b, at)
	case a.Kind() == value.KindInteger && b.Kind() == value.KindBool:
		return a.AsPredicate() // An error: 2 IS TRUE could mean either 2 <> 0 or 2 = 1
	}
	same, err := Compare(a, predicate.Equal, b, at)
	if err != nil {
		return Term{}, err
	}
	_, leftFixed := a.Constant()
	if _, rightFixed := b.Constant(); leftFixed || rightFixed {
		return isTrue(same, at)
	}
	bothNull := &eval.Logic{Op: predicate.And, Operands: []eval.Evaluator{newMembership(a, predicate.Set{}, value.Bool(true)), newMembership(b, predicate.Set{}, value.Bool(true))}}
	return fold(&eval.Coalescence{Operands: []eval.Evaluator{same.Evaluator, bothNull}, Type: BooleanType}, BooleanType, at, same)
}

// Between binds t BETWEEN low AND high.
func Between(t, low, high Term, at syntax.Position) (Term, error) {
	above, err := Compare(t, predicate.Greater|predicate.Equal, low, at)
	if err != nil {
		return Term{}, err
	}
	below, err := Compare(t, predicate.Less|predicate.Equal, high, at)
	if err != nil {
		return Term{}, err
	}
	return Connect(predicate.And, at, above, below)
}

// In binds an OR of equalities, with all the constants in one Set.
func In(t Term, items []Term, at syntax.Position) (Term, error) {
	var exacts, floats []value.Value // floats are compared with t converted to a double
	var alternatives []Term
	_, fixed := t.Constant()
	for _, item := range items {
		left, aligned, err := align(t, item, item.Position)
		if err != nil {
			return Term{}, err
		}
		v, isConstant := aligned.Constant()
		shifted := left.IsInstant() && left.Evaluator != t.Evaluator // t was read in the item's zone
		switch {
		case fixed || !isConstant || v.IsNull() || shifted:
			same, err := Compare(t, predicate.Equal, item, item.Position)
			if err != nil {
				return Term{}, err
			}
			alternatives = append(alternatives, same)
		case aligned.Kind() == value.KindFloat && t.Kind() != value.KindFloat:
			floats = append(floats, v)
		default:
			exacts = append(exacts, v)
		}
	}
	if len(exacts) > 0 {
		set := predicate.Points(exacts, value.UnitOf(t.Type).Scale)
		alternatives = append(alternatives, Term{Evaluator: newMembership(t, set, value.Value{}), Type: BooleanType})
	}
	if len(floats) > 0 {
		float, err := t.asFloat(DoubleType)
		if err != nil {
			return Term{}, err
		}
		alternatives = append(alternatives, Term{Evaluator: newMembership(float, predicate.Points(floats, 0), value.Value{}), Type: BooleanType})
	}
	return Connect(predicate.Or, at, alternatives...)
}

func newMembership(t Term, set predicate.Set, ifNull value.Value) *eval.Membership {
	return &eval.Membership{Operand: t.Evaluator, Type: t.Type, Set: set, IfNull: ifNull}
}
