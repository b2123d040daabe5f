package predicate

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
)

// Set is a set of the non-null values of one type. It is stored as its cuts: the values at which
// membership changes. For integers, x = 5 has the cuts 5 and 6, and x <> 5 has the same cuts with
// start set. The zero Set is empty.
type Set struct {
	start bool          // whether values below the first cut are members
	cuts  []value.Value // INVARIANT: strictly ascending. A cut belongs to the range that it starts
}

// Range returns the values that are >= from and < to.
func Range(from, to value.Value) Set { return Set{cuts: []value.Value{from, to}} }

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

// Between reports whether the range from least to greatest, both included, may contain members,
// and whether it may contain other values. A NULL leaves its end of the range open.
func (s *Set) Between(least, greatest value.Value) (members, others bool) {
	rank := s.rank(least)
	if rank < len(s.cuts) && (greatest.IsNull() || value.Compare(s.cuts[rank], greatest) <= 0) {
		return true, true
	}
	// With no cut in between, every value is like the least.
	members = s.memberAt(rank)
	return members, !members
}

// Complement returns the non-null values that are not in s.
func (s Set) Complement() Set { return Set{!s.start, s.cuts} }

// flip adds a cut that is not below the last. Two flips at one point cancel.
func (s *Set) flip(cut value.Value) {
	if last := len(s.cuts) - 1; last >= 0 && value.Compare(s.cuts[last], cut) == 0 {
		s.cuts = s.cuts[:last]
	} else {
		s.cuts = append(s.cuts, cut)
	}
}

// FloorsIn returns the values that are members once they are rounded down to the unit:
// floor(x) >= cut just when x >= ceiling(cut). For multiples of the unit, it is the same set.
func (s Set) FloorsIn(u value.Unit) Set {
	if len(s.cuts) == 0 || !s.cuts[0].IsExact() {
		return s
	}
	rounded := Set{s.start, make([]value.Value, 0, len(s.cuts))}
	for _, cut := range s.cuts {
		rounded.flip(u.Round(cut, value.Ceiling))
	}
	return rounded
}

// Comparison is an operator, as the set of results of value.Compare that satisfy it: <= is Less|Equal.
type Comparison uint8

// The results of value.Compare.
const (
	Less Comparison = 1 << iota
	Equal
	Greater
)

// Holds returns 1 if a result of value.Compare satisfies o, or else 0.
func (o Comparison) Holds(result int) int { return int(o) >> uint(result+1) & 1 }

// Mirror returns the operator for swapped operands, such as > for <.
func (o Comparison) Mirror() Comparison { return o&Equal | o&Less<<2 | o&Greater>>2 }

// Comparing returns the values x for which "x o v" holds, in a type with the given scale.
func Comparing(o Comparison, v value.Value, scale int32) Set {
	from, above := v.Edges(scale)
	s := Set{start: o.Holds(-1) == 1}
	if o.Holds(-1) != o.Holds(0) {
		s.flip(from)
	}
	if o.Holds(0) != o.Holds(1) {
		s.flip(above)
	}
	return s
}

// Points returns the set of these values in a type with the given scale. It sorts values.
func Points(values []value.Value, scale int32) Set {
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

// Members lists the values of a type that are in the set, unless they are more than most.
func (s Set) Members(t arrow.DataType, most int) (values []value.Value, ok bool) {
	// A range of floats or strings has few members only if it joins neighbours, such as "a" and "a\x00".
	const mostNeighbours = 8
	if value.KindOf(t) == value.KindBool {
		return slices.DeleteFunc([]value.Value{value.Bool(false), value.Bool(true)}, func(v value.Value) bool { return !s.Has(v) }), true
	}
	if s.start || len(s.cuts)%2 == 1 || len(s.cuts) > 2*most {
		return nil, false
	}
	u := value.UnitOf(t)
	for cuts := range slices.Chunk(s.cuts, 2) {
		v, end, limit := cuts[0], cuts[1], most
		if !v.IsExact() {
			limit = min(most, len(values)+mostNeighbours)
		} else if end.Float()-v.Float() > float64(2*most)*u.Value(1).Float()+math.Abs(v.Float())/(1<<50) {
			return nil, false // This only saves counting them, so it allows for the rounding of floats.
		}
		for value.Compare(v, end) < 0 {
			if values = append(values, v); len(values) > limit {
				return nil, false
			} else if _, v = v.Edges(u.Scale); v.IsExact() {
				v = u.Round(v, value.Ceiling)
			}
		}
	}
	return values, true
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

// Hull returns the smallest range that holds every member, with NULL for an open end.
func (s *Set) Hull() (from, to value.Value) {
	if len(s.cuts) > 0 && !s.start {
		from = s.cuts[0]
	}
	if len(s.cuts) > 0 && !s.memberAt(len(s.cuts)) {
		to = s.cuts[len(s.cuts)-1]
	}
	return from, to
}
