package term

import (
	"cmp"
	"fmt"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/syntax"
	"flightd/internal/value"
)

const plainOrderHint = "to compare plain values instead, put each categorical column in a CAST, as in CAST(c AS VARCHAR)"

// widestCategories returns the categories that order all the terms, or nil if none has any.
func widestCategories(at syntax.Position, terms ...Term) (widest *eval.Categories, _ error) {
	for _, t := range terms {
		x, y := widest, t.Categories
		if y == nil || y == x {
			continue
		} else if y.Index(); x == nil || y.List.Len() > x.List.Len() {
			x, y = y, x
		}
		if widest = x; y != nil && !x.Includes(y) {
			return nil, at.Invalid("%s and %s have no common order; %s", x, y, plainOrderHint)
		}
	}
	return widest, nil
}

// sharedCategories returns the categories of a CASE's results, if every one is NULL or among those of the others.
func sharedCategories(results []Term) (shared *eval.Categories) {
	for _, t := range results {
		shared = cmp.Or(shared, t.Categories)
	}
	if shared == nil {
		return nil
	}
	known := shared.Copy()
	for _, t := range results {
		v, fixed := t.Constant()
		if _, member := known.Rank(v); t.Categories != shared && !t.IsNull() && (!fixed || !member) {
			return nil
		}
	}
	return shared
}

// byRank replaces the operands of <, <=, > or >= by their ranks. At least one has categories.
func byRank(a, b Term, at syntax.Position) (_, _ Term, _ error) {
	c, err := widestCategories(at, a, b)
	if err == nil {
		a, err = ToRanks(c, a)
	}
	if err == nil {
		b, err = ToRanks(c, b)
	}
	return a, b, err
}

// fromRanks reverses ToRanks.
func fromRanks(c *eval.Categories, rank Term) (Term, error) {
	t, err := rank.Apply(c.List.DataType(), rank.Position, func(v value.Value) (value.Value, error) {
		i, _ := v.Digits()
		return c.Values[i], nil
	})
	t.Categories = c
	return t, err
}

// ToRanks replaces each value of t by its rank in c.
func ToRanks(c *eval.Categories, t Term) (Term, error) {
	find := func(v value.Value) (value.Value, error) {
		rank, found := c.Rank(v)
		if !found {
			return value.Value{}, fmt.Errorf("%s is not a category of %s, so it has no place in its order; %s", v.Describe(t.Type), c, plainOrderHint)
		}
		return value.Int(int64(rank)), nil
	}
	return fold(&eval.Ranking{Unary: t.unary(t.Position, find), Categories: c}, IntegerType, t.Position, t)
}
