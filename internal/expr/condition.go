package expr

import (
	"slices"

	"flightd/internal/value"
)

// Op is the kind of a Condition.
type Op uint8

// The kinds of Condition. An And of no terms passes every row, and an Or of none passes no row.
const (
	And Op = iota
	Or
	Within // the value of Leaf is in Set, or is null and Null is set
	Opaque // only evaluation can tell
)

func (op Op) dual() Op { return And + Or - op }

func (op Op) apply(a, b bool) bool { return a && b || op == Or && (a || b) }

// Condition says which rows a filter selects. A row passes or it does not: NOT and the third
// truth value are gone. Callers must not change it.
type Condition struct {
	Op    Op
	Terms []*Condition // of an And or an Or
	Leaf  Leaf
	Set   Set
	Null  bool

	input   *input
	keep    keeper // of a Within or an Opaque, or one that is faster than Terms
	mayFail bool   // it holds an Opaque
}

func settled(passes bool) *Condition {
	if passes {
		return &Condition{Op: And}
	}
	return &Condition{Op: Or}
}

func within(in *input, set Set, null bool) *Condition {
	set = set.floorsIn(value.UnitOf(in.Type))
	if len(set.cuts) == 0 && set.start == null {
		return settled(null)
	}
	return &Condition{Op: Within, Leaf: in.Leaf, Set: set, Null: null, input: in}
}

func opaque(keep keeper) *Condition { return &Condition{Op: Opaque, keep: keep, mayFail: true} }

// wanted says which of a predicate's three results let a row pass.
type wanted struct{ yes, no, null bool }

func (w wanted) has(v value.Value) bool {
	if v.IsNull() {
		return w.null
	}
	return v.Bool() && w.yes || !v.Bool() && w.no
}

// lower returns the condition that the result of a predicate is among the wanted ones.
func lower(s scalar, w wanted) *Condition {
	switch s := s.(type) {
	case *constant:
		return settled(w.has(s.value))
	case *negation:
		return lower(s.operand, wanted{w.no, w.yes, w.null})
	case *input:
		return within(s, w.of(Set{cuts: []value.Value{value.Bool(true)}}), w.null)
	case *membership:
		set, null := w.of(s.set), w.has(s.ifNull)
		if value.KindOf(s.operand.typ) == value.KindBool {
			return lower(s.operand.scalar, wanted{set.Has(value.Bool(true)), set.Has(value.Bool(false)), null})
		}
		if c := lowerTest(s.operand.scalar, set, null); c != nil {
			return c
		}
	case *logic:
		// With FALSE < NULL < TRUE, AND is the least operand and OR the greatest. So AND is above
		// a threshold if all its operands are, and below it if any is; and OR the other way round.
		if w.yes != w.no {
			terms := make([]*Condition, len(s.operands))
			for i, operand := range s.operands {
				terms[i] = lower(operand, w)
			}
			if w.yes {
				return join(s.op, terms)
			}
			return join(s.op.dual(), terms)
		}
	case *comparison:
		if keep := columnsKeeper(s, w); keep != nil {
			return opaque(keep)
		}
	}
	return opaque(scalarKeeper(s, w))
}

// of returns the values for which a test of membership in set has a wanted result.
func (w wanted) of(set Set) Set {
	switch {
	case w.yes == w.no:
		return Set{start: w.yes}
	case w.no:
		return set.complement()
	}
	return set
}

// lowerTest turns a test of s into one of a column, or returns nil.
func lowerTest(s scalar, set Set, null bool) *Condition {
	switch s := s.(type) {
	case *input:
		return within(s, set, null)
	case *truncation:
		return lowerTest(s.operand, set.floorsIn(value.Day), null)
	case *localization:
		return lowerTest(s.operand, set.instants(s.zone), null)
	case *ranking:
		return s.lower(set, null)
	case *coalescence:
		if fallback, ok := s.operands[len(s.operands)-1].(*constant); ok && len(s.operands) == 2 && !fallback.value.IsNull() {
			return lowerTest(s.operands[0], set, set.Has(fallback.value))
		}
	}
	return nil
}

// join returns the And or the Or of terms. It is flat and has at most one Within per column,
// which makes one range of a >= x AND a <= y, and one list of a = x OR a = y.
func join(op Op, terms []*Condition) *Condition {
	var flat []*Condition
	for _, t := range terms {
		if t.Op == op {
			flat = append(flat, t.Terms...)
		} else {
			flat = append(flat, t)
		}
	}
	joined := &Condition{Op: op}
	for _, t := range fuse(op, flat) {
		switch {
		case t.Op == op.dual() && len(t.Terms) == 0:
			return t
		case t.Op != op:
			joined.Terms = append(joined.Terms, t)
			joined.mayFail = joined.mayFail || t.mayFail
		}
	}
	if len(joined.Terms) == 1 {
		return joined.Terms[0]
	}
	// The cheap terms go first. They also keep the others from failing on rows that skipping hides.
	slices.SortStableFunc(joined.Terms, func(a, b *Condition) int { return bit(a.mayFail) - bit(b.mayFail) })
	return joined
}

func fuse(op Op, terms []*Condition) []*Condition {
	type group struct {
		at   int
		sets []Set
		null bool
	}
	var fused []*Condition
	groups := map[Leaf]group{}
	for _, t := range terms {
		if t.Op != Within {
			fused = append(fused, t)
		} else if g, seen := groups[t.Leaf]; seen {
			groups[t.Leaf] = group{g.at, append(g.sets, t.Set), op.apply(g.null, t.Null)}
		} else {
			groups[t.Leaf] = group{len(fused), []Set{t.Set}, t.Null}
			fused = append(fused, t)
		}
	}
	for _, g := range groups {
		if len(g.sets) > 1 {
			fused[g.at] = within(fused[g.at].input, combine(op, g.sets), g.null)
		}
	}
	return fused
}
