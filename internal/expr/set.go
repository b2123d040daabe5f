package expr

import (
	"slices"

	"flightd/internal/value"
)

// Set is a set of the non-null values of one type, as the points at which membership flips.
// Every comparison with constants is one: x = 5 is the cuts 5 and 6, and x <> 5 is the same
// cuts with the other start.
type Set struct {
	start bool          // whether values below the first cut are members
	cuts  []value.Value // INVARIANT: strictly ascending. A cut's own value lies after the flip
}

// rank counts the cuts that are at or below v.
func (s *Set) rank(v value.Value) int {
	low, high := 0, len(s.cuts)
	for low < high {
		if middle := (low + high) / 2; value.Compare(s.cuts[middle], v) <= 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

func (s *Set) memberAt(rank int) bool { return s.start != (rank%2 == 1) }

// Has reports whether v, which is not NULL, is a member.
func (s *Set) Has(v value.Value) bool { return s.memberAt(s.rank(v)) }

// Between reports whether members, and whether other values, may lie from least to greatest,
// both included. A NULL is no bound.
func (s *Set) Between(least, greatest value.Value) (members, others bool) {
	rank := s.rank(least)
	if rank < len(s.cuts) && (greatest.IsNull() || value.Compare(s.cuts[rank], greatest) <= 0) {
		return true, true
	}
	// With no cut in between, every value is like the least.
	members = s.memberAt(rank)
	return members, !members
}

func (s Set) complement() Set { return Set{!s.start, s.cuts} }

// flip adds a cut that is not below the last. Two flips at one point cancel.
func (s *Set) flip(cut value.Value) {
	if last := len(s.cuts) - 1; last >= 0 && value.Compare(s.cuts[last], cut) == 0 {
		s.cuts = s.cuts[:last]
	} else {
		s.cuts = append(s.cuts, cut)
	}
}

// floorsIn returns the values that are members once they are rounded down to the unit:
// floor(x) >= cut just when x >= ceiling(cut). For multiples of the unit, it is the same set.
func (s Set) floorsIn(u value.Unit) Set {
	if len(s.cuts) == 0 || !s.cuts[0].IsExact() {
		return s
	}
	rounded := Set{s.start, make([]value.Value, 0, len(s.cuts))}
	for _, cut := range s.cuts {
		rounded.flip(u.Round(cut, value.Ceiling))
	}
	return rounded
}

// order is a set of the results of Compare, such as less|equal.
type order uint8

const (
	less order = 1 << iota
	equal
	greater
)

var orders = map[string]order{
	"=": equal, "<>": less | greater, "<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

func (o order) bit(comparison int) int { return int(o) >> uint(comparison+1) & 1 }

// mirror returns the order that holds when the operands change places.
func (o order) mirror() order { return o&equal | o&less<<2 | o&greater>>2 }

// ordered returns the values that stand in this order to v.
func ordered(o order, v value.Value, scale int32) Set {
	from, above := v.Edges(scale)
	s := Set{start: o.bit(-1) == 1}
	if o.bit(-1) != o.bit(0) {
		s.flip(from)
	}
	if o.bit(0) != o.bit(1) {
		s.flip(above)
	}
	return s
}

// points returns the set of these values, which it reorders.
func points(values []value.Value, scale int32) Set {
	slices.SortFunc(values, value.Compare)
	s := Set{cuts: make([]value.Value, 0, 2*len(values))}
	for i, v := range values {
		if i == 0 || value.Compare(values[i-1], v) != 0 {
			from, above := v.Edges(scale)
			s.flip(from)
			s.flip(above)
		}
	}
	return s
}

// combine returns the intersection (And) or the union (Or) of one or more sets, by merge sort.
func combine(op Op, sets []Set) Set {
	if len(sets) == 1 {
		return sets[0]
	}
	a, b := combine(op, sets[:len(sets)/2]), combine(op, sets[len(sets)/2:])
	s := Set{op.apply(a.start, b.start), make([]value.Value, 0, len(a.cuts)+len(b.cuts))}
	for len(a.cuts) > 0 || len(b.cuts) > 0 {
		if len(a.cuts) == 0 || len(b.cuts) > 0 && value.Compare(b.cuts[0], a.cuts[0]) < 0 {
			a, b = b, a
		}
		if a.start = !a.start; op.apply(a.start, b.start) != s.memberAt(len(s.cuts)) {
			s.flip(a.cuts[0])
		}
		a.cuts = a.cuts[1:]
	}
	return s
}

// Hull returns where the members begin and where they end, with NULL for no end.
func (s *Set) Hull() (from, to value.Value) {
	if len(s.cuts) > 0 && !s.start {
		from = s.cuts[0]
	}
	if len(s.cuts) > 0 && !s.memberAt(len(s.cuts)) {
		to = s.cuts[len(s.cuts)-1]
	}
	return from, to
}
