package predicate

import (
	"iter"

	"flightd/internal/value"
)

// Ranges yields at most so many ascending ranges that hold all the members. Each includes its first value and not its
// second, and NULL is an open end. Where the set has more ranges, neighbours are joined in groups of even size.
func (s *Set) Ranges(most int) iter.Seq2[value.Value, value.Value] {
	// Range i runs from cut first+2i to the next.
	first := 0
	if s.start {
		first = -1
	}
	cut := func(i int) value.Value {
		if i < 0 || i >= len(s.cuts) {
			return value.Value{}
		}
		return s.cuts[i]
	}
	count := (len(s.cuts) - first + 1) / 2
	most = min(most, count)
	return func(yield func(from, to value.Value) bool) {
		for i := 0; i < most && yield(cut(first+2*(i*count/most)), cut(first+2*((i+1)*count/most)-1)); i++ {
		}
	}
}

// TestsEquality reports whether a Within looks like = or IN. It judges by the first and the last range, so that it
// costs the same for any list.
func (c *Condition) TestsEquality() bool {
	cuts := c.Set.cuts
	if c.Set.start || len(cuts) == 0 || len(cuts)%2 == 1 {
		return false
	}
	single := func(cuts []value.Value) bool {
		_, ok := Set{cuts: cuts}.Members(c.Type(), 1)
		return ok
	}
	return single(cuts[:2]) || len(cuts) > 2 && single(cuts[len(cuts)-2:])
}
