package skip

import (
	"math"

	"flightd/internal/expr"
)

// Verdict is what statistics tell of the rows that a filter selects.
type Verdict uint8

// The verdicts. Only None and All are promises.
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
type Judge struct{ condition *expr.Condition }

// NewJudge returns the judge of f. A nil filter selects all rows.
func NewJudge(f *expr.Filter) *Judge { return &Judge{f.Condition()} }

// Verdict judges the rows that s describes. It also holds for any part of them.
func (j *Judge) Verdict(s *Stats) Verdict { return judge(j.condition, s) }

// judge needs no third truth value: a Condition has no NOT, and says itself whether nulls pass.
func judge(c *expr.Condition, s *Stats) Verdict {
	switch c.Op {
	case expr.Within:
		return judgeWithin(c, s)
	case expr.And:
		// A term that no row passes empties an And. All rows pass it if they pass each term.
		return judgeTerms(c.Terms, s, None, All)
	case expr.Or:
		// A term that all rows pass fills an Or. No row passes it if none passes any term.
		return judgeTerms(c.Terms, s, All, None)
	}
	return Maybe
}

// A longer list of terms is usually one of keys. Rows that may have one key do not all have
// another, so judging stops at the first Maybe.
const longList = 64

func judgeTerms(terms []*expr.Condition, s *Stats, decisive, unanimous Verdict) Verdict {
	for _, term := range terms {
		switch judge(term, s) {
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

var nan = expr.FloatValue(math.NaN())

// judgeWithin splits the rows into nulls, NaNs and the rest, and asks of each part that has
// rows whether one may pass and whether one may fail.
func judgeWithin(c *expr.Condition, s *Stats) Verdict {
	b := s.find(c.Leaf)
	if b == nil {
		// The column was added, or became a struct, after these rows were written.
		b = &Bounds{Nulls: s.Rows}
	}
	var passes, fails bool
	if b.ordered(s.Rows) > 0 {
		// Every such value lies between the bounds. Looser ones, as of shortened strings, can only
		// add to what may happen. Bounds of a narrower type are the same numbers, and bounds and
		// filter alike hold -0.0 as 0.0. A type with no order has no bounds, but then the set is
		// empty or full.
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
