package eval

import (
	"flightd/internal/expr/vector"
	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Lower returns the condition that e is TRUE. That tests bare columns directly, so that
// statistics can judge it, and keeps an evaluator only for the rest.
func Lower(e Evaluator) *predicate.Condition { return lower(e, accepted{yes: true}) }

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
func lower(s Evaluator, w accepted) *predicate.Condition {
	switch s := s.(type) {
	case *Constant:
		return predicate.Constant(w.has(s.Value))
	case *Negation:
		return lower(s.Operand, accepted{w.no, w.yes, w.null})
	case *Input:
		return predicate.NewWithin(s.Input, w.of(predicate.Comparing(predicate.Greater, value.Bool(false), 0)), w.null)
	case *Membership:
		set, null := w.of(s.Set), w.has(s.IfNull)
		if value.KindOf(s.Type) == value.KindBool {
			return lower(s.Operand, accepted{set.Has(value.Bool(true)), set.Has(value.Bool(false)), null})
		}
		if c := lowerTest(s.Operand, set, null); c != nil {
			return c
		}
	case *Logic:
		// De Morgan's laws. a AND b is TRUE if both are, and FALSE if either is. The same holds
		// for "TRUE or NULL" and for "FALSE or NULL", so w.null passes down unchanged.
		if w.yes != w.no {
			terms := make([]*predicate.Condition, len(s.Operands))
			for i, operand := range s.Operands {
				terms[i] = lower(operand, w)
			}
			if w.yes {
				return predicate.Join(s.Op, terms)
			}
			return predicate.Join(s.Op.Dual(), terms)
		}
	case *Comparison:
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
func lowerTest(s Evaluator, set predicate.Set, null bool) *predicate.Condition {
	switch s := s.(type) {
	case *Input:
		return predicate.NewWithin(s.Input, set, null)
	case monotonicLike:
		return lowerTest(s.base().Operand, s.ordering().Preimage(set), null)
	case *Explained:
		return lowerTest(s.Same, set, null)
	case *Ranking:
		return s.lower(set, null)
	case *Coalescence:
		if fallback, ok := s.Operands[len(s.Operands)-1].(*Constant); ok && len(s.Operands) == 2 && !fallback.Value.IsNull() {
			return lowerTest(s.Operands[0], set, set.Has(fallback.Value))
		}
	}
	return nil
}

// compareColumns returns a fast selector for a comparison of two bare columns, or nil.
func compareColumns(c *Comparison, w accepted) predicate.Selector {
	left, isLeft := c.Left.(*Input)
	right, isRight := c.Right.(*Input)
	if !isLeft || !isRight || w.null || w.yes == w.no {
		return nil
	}
	passing := c.Order
	if w.no {
		passing ^= predicate.Less | predicate.Equal | predicate.Greater
	}
	return predicate.CompareColumns(left.Input, passing, right.Input)
}

// selector returns the predicate.Selector of the rows for which a condition's result is accepted.
func selector(condition Evaluator, w accepted) func([]vec.Column, []int32) ([]int32, error) {
	p, passes := NewProgram(condition), [4]int{vec.Bit(w.no), vec.Bit(w.yes), vec.Bit(w.null), vec.Bit(w.null)}
	return func(columns []vec.Column, rows []int32) ([]int32, error) {
		f, n := p.start(columns), 0
		defer f.close()
		err := f.each(condition, rows, func(chunk []int32, v vector.Vector) error {
			v = f.Booleans(v)
			kept := n
			for i, row := range chunk {
				result := v.Ints[i] & 1
				if v.Nulls != nil {
					result |= int64(v.Nulls[i]) << 1
				}
				rows[kept] = row
				kept += passes[result&3]
			}
			n = kept
			return nil
		})
		return rows[:n], err
	}
}
