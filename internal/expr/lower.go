package expr

import (
	"flightd/internal/predicate"
	"flightd/internal/value"
)

// accepted says which of a predicate's results, TRUE, FALSE and NULL, let a row pass. A WHERE
// accepts only TRUE, and NOT swaps yes and no.
type accepted struct{ yes, no, null bool }

func (w accepted) has(v value.Value) bool {
	if v.IsNull() {
		return w.null
	}
	return v.Bool() && w.yes || !v.Bool() && w.no
}

// lower returns the condition that the result of a predicate is accepted.
func lower(s evaluator, w accepted) *predicate.Condition {
	switch s := s.(type) {
	case *constant:
		return predicate.Constant(w.has(s.value))
	case *negation:
		return lower(s.operand, accepted{w.no, w.yes, w.null})
	case *input:
		return predicate.NewWithin(s.Input, w.of(predicate.Comparing(predicate.Greater, value.Bool(false), 0)), w.null)
	case *membership:
		set, null := w.of(s.set), w.has(s.ifNull)
		if value.KindOf(s.operand.typ) == value.KindBool {
			return lower(s.operand.evaluator, accepted{set.Has(value.Bool(true)), set.Has(value.Bool(false)), null})
		}
		if c := lowerTest(s.operand.evaluator, set, null); c != nil {
			return c
		}
	case *logic:
		// De Morgan's laws. a AND b is TRUE if both are, and FALSE if either is. The same holds
		// for "TRUE or NULL" and for "FALSE or NULL", so w.null passes down unchanged.
		if w.yes != w.no {
			terms := make([]*predicate.Condition, len(s.operands))
			for i, operand := range s.operands {
				terms[i] = lower(operand, w)
			}
			if w.yes {
				return predicate.Join(s.op, terms)
			}
			return predicate.Join(s.op.Dual(), terms)
		}
	case *comparison:
		if keep := compareColumns(s, w); keep != nil {
			return predicate.NewOpaque(keep)
		}
	}
	return predicate.NewOpaque(selector(s, w))
}

// of returns the values for which a test of membership in set has an accepted result.
func (w accepted) of(set predicate.Set) predicate.Set {
	if w.yes == w.no {
		set = predicate.Set{}
	}
	if w.no {
		return set.Complement()
	}
	return set
}

// lowerTest rewrites "s is in set" as a test of a bare column, or returns nil if it cannot.
func lowerTest(s evaluator, set predicate.Set, null bool) *predicate.Condition {
	switch s := s.(type) {
	case *input:
		return predicate.NewWithin(s.Input, set, null)
	case monotonicLike:
		return lowerTest(s.base().operand, s.ordering().Preimage(set), null)
	case *explained:
		return lowerTest(s.same, set, null)
	case *ranking:
		return s.lower(set, null)
	case *coalescence:
		if fallback, ok := s.operands[len(s.operands)-1].(*constant); ok && len(s.operands) == 2 && !fallback.value.IsNull() {
			return lowerTest(s.operands[0], set, set.Has(fallback.value))
		}
	}
	return nil
}

// compareColumns returns a fast selector for a comparison of two bare columns, or nil.
func compareColumns(c *comparison, w accepted) predicate.Selector {
	left, isLeft := c.left.(*input)
	right, isRight := c.right.(*input)
	if !isLeft || !isRight || w.null || w.yes == w.no {
		return nil
	}
	passing := c.order
	if w.no {
		passing ^= predicate.Less | predicate.Equal | predicate.Greater
	}
	return predicate.CompareColumns(left.Input, passing, right.Input)
}
