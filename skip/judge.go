package skip

import (
	"math"

	"flightd/internal/predicate"
	"flightd/internal/value"
)

// Verdict is what statistics tell of the rows that a filter selects.
type Verdict uint8

// The verdicts. None and All are certain.
const (
	Maybe Verdict = iota // the rows must be read
	None                 // the filter is TRUE for no row
	All                  // the filter is TRUE for every row
)

func (v Verdict) String() string { return [...]string{"Maybe", "None", "All"}[v] }

// Judge gives verdicts on one filter. It is safe for concurrent use.
//
// The statistics may be older than the filter's schema, but not newer: a filter must be bound
// again after one of its columns is widened.
type Judge struct{ condition *predicate.Condition }

// NewJudge returns the judge of f. A nil filter selects all rows.
func NewJudge(f *predicate.Filter) *Judge { return &Judge{f.Condition()} }

// Verdict judges the rows that s describes. It also holds for any part of them.
func (j *Judge) Verdict(s *Stats) Verdict { return judge(j.condition, s, nil) }

// VerdictGiven is Verdict for a caller that knows of some Within terms that no row passes them, as from an index.
func (j *Judge) VerdictGiven(s *Stats, fails func(*predicate.Condition) bool) Verdict {
	return judge(j.condition, s, fails)
}

// Residual returns what is left to test of a filter, in the rows that s describes. Most row groups on the edge of a box
// cross only one of its sides, so the other columns need not even be read.
func Residual(f *predicate.Filter, s *Stats) *predicate.Filter {
	if c := f.Condition(); c.Op != predicate.And || len(c.Terms) > longList {
		return f
	}
	return f.Without(func(term *predicate.Condition) bool { return judge(term, s, nil) == All })
}

// judge needs no three-valued logic, because a Condition has no NOT and states whether nulls pass.
func judge(c *predicate.Condition, s *Stats, fails func(*predicate.Condition) bool) Verdict {
	switch c.Op {
	case predicate.Within:
		if fails != nil && fails(c) {
			return None
		}
		return judgeWithin(c, s)
	case predicate.And:
		// No row passes if some term is None. All rows pass if every term is All.
		return judgeTerms(c.Terms, s, fails, None, All)
	case predicate.Or:
		// All rows pass if some term is All. No row passes if every term is None.
		return judgeTerms(c.Terms, s, fails, All, None)
	}
	return Maybe
}

// Beyond longList terms, judging stops at the first Maybe. Such a list is usually one of keys, where
// a later term cannot decide: if some row may have this key, not all rows have another.
const longList = 64

func judgeTerms(terms []*predicate.Condition, s *Stats, fails func(*predicate.Condition) bool, decisive, unanimous Verdict) Verdict {
	for _, term := range terms {
		switch judge(term, s, fails) {
		case decisive:
			return decisive
		case Maybe:
			if len(terms) > longList {
				return Maybe
			}
			unanimous = Maybe
		}
	}
	return unanimous
}

var nan = value.Float(math.NaN())

// judgeWithin splits the rows into nulls, NaNs and the rest, and asks of each part that has
// rows whether one may pass and whether one may fail.
func judgeWithin(c *predicate.Condition, s *Stats) Verdict {
	b := s.find(c.Leaf)
	if b == nil {
		// The column was added, or became a struct, after these rows were written.
		b = &Bounds{Nulls: s.Rows}
	}
	var passes, fails bool
	if b.ordered(s.Rows) > 0 {
		// Every such value lies between the bounds. Looser bounds, as of shortened strings, can only
		// turn a verdict into Maybe. Bounds written before a column was widened are the same
		// numbers, and -0.0 is 0.0 in both bounds and filter. A type with no order has no bounds,
		// but allows only IS [NOT] NULL, whose set is empty or full.
		passes, fails = c.Set.Between(b.Min, b.Max)
	}
	if b.Nulls > 0 {
		passes, fails = passes || c.Null, fails || !c.Null
	}
	if b.NaNs > 0 {
		// All NaNs are one value, which the bounds leave out.
		member := c.Set.Has(nan)
		passes, fails = passes || member, fails || !member
	}
	switch {
	case !passes:
		return None
	case !fails:
		return All
	}
	return Maybe
}
