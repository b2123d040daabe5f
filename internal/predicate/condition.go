package predicate

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Op is the kind of a Condition.
type Op uint8

// The kinds of Condition. An And of no terms passes every row, and an Or of none passes no row.
const (
	And Op = iota
	Or
	Within // the value of Leaf is in Set, or is null and Null is set
	Opaque // any other test, which statistics cannot decide
)

// Dual returns Or for And, and And for Or.
func (op Op) Dual() Op { return And + Or - op }

func (op Op) apply(a, b bool) bool { return a && b || op == Or && (a || b) }

// Condition says which rows a filter selects. It has no NOT and no unknown result: a row passes
// or fails. Callers must not change it.
type Condition struct {
	Op    Op
	Terms []*Condition // of an And or an Or
	Leaf  column.Leaf
	Set   Set
	Null  bool

	input   column.Input
	keep    Selector // tests a Within or an Opaque; on an And or an Or, a faster way to test Terms
	mayFail bool     // it contains an Opaque whose evaluation may return an error
}

// Type returns the type of a Within's column.
func (c *Condition) Type() arrow.DataType { return c.input.Type }

// Constant returns the condition that every row passes, or that none does.
func Constant(passes bool) *Condition {
	if passes {
		return &Condition{Op: And}
	}
	return &Condition{Op: Or}
}

// NewWithin returns the condition that a column is in set, or else is null and null is true.
func NewWithin(in column.Input, set Set, null bool) *Condition {
	set = set.FloorsIn(value.UnitOf(in.Type))
	if len(set.cuts) == 0 && set.start == null {
		return Constant(null)
	}
	return &Condition{Op: Within, Leaf: in.Leaf, Set: set, Null: null, input: in}
}

// NewOpaque returns a condition that only keep can test.
func NewOpaque(keep Selector) *Condition { return &Condition{Op: Opaque, keep: keep, mayFail: true} }

// Join returns the And or the Or of terms. The result is flat and has at most one Within for each
// column, so a >= x AND a <= y becomes one range, and a = x OR a = y one list.
func Join(op Op, terms []*Condition) *Condition {
	var flat []*Condition
	for _, t := range terms {
		if t.Op == op {
			flat = append(flat, t.Terms...)
		} else {
			flat = append(flat, t)
		}
	}
	joined := &Condition{Op: op}
	for _, t := range mergeByColumn(op, flat) {
		switch {
		case t.Op == op.Dual() && len(t.Terms) == 0:
			return t
		case t.Op != op:
			joined.Terms = append(joined.Terms, t)
			joined.mayFail = joined.mayFail || t.mayFail
		}
	}
	if len(joined.Terms) == 1 {
		return joined.Terms[0]
	}
	// Tests of single columns go first. They are cheap, and they remove every row that skipping
	// could, so an error in another term never depends on what was skipped.
	slices.SortStableFunc(joined.Terms, func(a, b *Condition) int { return vec.Bit(a.mayFail) - vec.Bit(b.mayFail) })
	return joined
}

// mergeByColumn replaces all the Withins of one column by their And or their Or.
func mergeByColumn(op Op, terms []*Condition) []*Condition {
	type group struct {
		at   int
		sets []Set
		null bool
	}
	var merged []*Condition
	groups := map[column.Leaf]group{}
	for _, t := range terms {
		if t.Op != Within {
			merged = append(merged, t)
		} else if g, seen := groups[t.Leaf]; seen {
			groups[t.Leaf] = group{g.at, append(g.sets, t.Set), op.apply(g.null, t.Null)}
		} else {
			groups[t.Leaf] = group{len(merged), []Set{t.Set}, t.Null}
			merged = append(merged, t)
		}
	}
	for _, g := range groups {
		if len(g.sets) > 1 {
			merged[g.at] = NewWithin(merged[g.at].input, combine(op, g.sets), g.null)
		}
	}
	return merged
}
