package predicate

import (
	"math"
	"slices"

	"flightd/internal/value"
)

// Monotonic is a function of numbers or times that never decreases, except perhaps at its Jumps.
type Monotonic struct {
	// Apply may fail, but only for arguments that are too large or too small.
	Apply func(value.Value) (value.Value, error)
	// Float is set if the argument is a float. Otherwise it is exact, with Scale digits after the point.
	Float bool
	Scale int32
	// Jumps, if set, returns in order the whole seconds, after from and up to to, at which a function of time may
	// fall back, as local time does in autumn.
	// INVARIANT: it recovers within recovery seconds. If x + recovery <= y, then f(x) <= f(y).
	Jumps func(from, to int64) []int64
}

// recovery allows for adding a month: January 28 and 31 both become February 28.
const recovery = 5 * 24 * 60 * 60

// Preimage returns the arguments whose results are in s. For each cut it searches for the arguments at
// which the result passes the cut: one, or a few near a jump.
func (m *Monotonic) Preimage(s Set) Set {
	var flips []value.Value
	// In a long list, such as one of dates, most cuts are as far from their arguments as some cut just before.
	shifts := make([]value.Value, 0, 8)
	for _, cut := range s.cuts {
		reached := func(x value.Value) bool { return m.reaches(x, cut) }
		start, found := m.position(cut), value.Value{}
		finds := func(shift value.Value) bool {
			found = value.Add(start, shift)
			return reached(found) && !reached(m.before(found))
		}
		if !slices.ContainsFunc(shifts, finds) {
			found = m.search(start, reached)
			shifts = slices.Insert(shifts[:min(len(shifts), cap(shifts)-1)], 0, value.Subtract(found, start))
		}
		flips = append(flips, m.crossings(found, reached)...)
	}
	slices.SortFunc(flips, value.Compare)
	arguments := Set{start: s.start}
	for _, flip := range flips {
		arguments.flip(m.argument(flip))
	}
	return arguments
}

// The search is over exact numbers. A float's position among them is its value.FloatKey.
var (
	firstFloat, lastFloat = value.FloatKey(math.Inf(-1)), value.FloatKey(math.NaN())
	lastExact, _          = value.ParseNumber("1e77") // past every type's range
	firstExact            = value.Subtract(value.Int(0), lastExact)
)

// position returns the position of a result if it could be an argument too, or else zero.
func (m *Monotonic) position(v value.Value) value.Value {
	switch {
	case m.Float && !v.IsText():
		return value.Int(value.FloatKey(v.Float()))
	case v.IsExact() && v.FitsInt64():
		return v.Rescale(m.Scale, value.Ceiling)
	}
	return value.Decimal(0, m.Scale)
}

func (m *Monotonic) before(position value.Value) value.Value {
	return value.Add(position, value.Decimal(-1, m.Scale))
}

// argument reverses position.
func (m *Monotonic) argument(position value.Value) value.Value {
	if !m.Float {
		return position
	}
	key := position.Seconds()
	v := value.Float(math.Copysign(math.Float64frombits(uint64(max(key, -key))), float64(key)))
	if key > lastFloat {
		_, v = v.Edges(0)
	}
	return v
}

// reaches reports whether the result at a position is at least cut. Past the ends of the function's
// domain, results count as infinite, so every search ends.
func (m *Monotonic) reaches(position, cut value.Value) bool {
	key, inside := position.Digits()
	if m.Float {
		inside = inside && firstFloat <= key && key <= lastFloat
	} else if !inside {
		inside = value.Compare(position, firstExact) >= 0 && value.Compare(position, lastExact) <= 0
	}
	if inside {
		if result, err := m.Apply(m.argument(position)); err == nil {
			return value.Compare(result, cut) >= 0
		}
	}
	return value.Compare(position, value.Int(0)) > 0
}

// search returns a position at which reached is true, and just before which it is false. It doubles its
// step away from the start until the answer changes, and then halves the step again.
func (m *Monotonic) search(start value.Value, reached func(value.Value) bool) value.Value {
	above, step := reached(start), value.Decimal(1, m.Scale)
	if above {
		step = value.Decimal(-1, m.Scale)
	}
	steps := []value.Value{step}
	for reached(value.Add(start, step)) == above {
		step = value.Add(step, step)
		steps = append(steps, step)
	}
	for _, step := range slices.Backward(steps[:len(steps)-1]) {
		if next := value.Add(start, step); reached(next) == above {
			start = next
		}
	}
	if above {
		return start
	}
	return value.Add(start, steps[0])
}

// crossings returns all the positions at which reached changes, given one. The others are within recovery of it.
func (m *Monotonic) crossings(found value.Value, reached func(value.Value) bool) (changes []value.Value) {
	if m.Jumps == nil {
		return []value.Value{found}
	}
	reach := value.Int(recovery)
	stretches := m.stretches(value.Subtract(found, reach), value.Add(found, reach))
	if len(stretches) == 1 {
		return []value.Value{found}
	}
	before := false
	for _, stretch := range stretches {
		first, last := reached(stretch.first), reached(stretch.last)
		if first != before {
			changes = append(changes, stretch.first)
		}
		if before = last; first != last {
			changes = append(changes, m.search(stretch.first, func(x value.Value) bool { return value.Compare(x, stretch.last) > 0 || reached(x) }))
		}
	}
	return changes
}

// stretch is a range of arguments, both ends included, over which a function never decreases.
type stretch struct{ first, last value.Value }

// stretches cuts a range at the jumps.
func (m *Monotonic) stretches(first, last value.Value) (all []stretch) {
	if math.Abs(first.Float()) < 0x1p62 {
		for _, jump := range m.Jumps(first.Seconds(), last.Seconds()) {
			next := value.Int(jump).Rescale(m.Scale, value.Floor)
			all, first = append(all, stretch{first, m.before(next)}), next
		}
	}
	return append(all, stretch{first, last})
}

// Image returns the least and the greatest result for the arguments from least to greatest.
func (m *Monotonic) Image(least, greatest value.Value) (low, high value.Value, err error) {
	stretches := []stretch{{least, greatest}}
	if m.Jumps != nil {
		// Only a jump near an end can give a result beyond the result at that end.
		reach := value.Int(recovery)
		stretches = append(m.stretches(least, slices.MinFunc([]value.Value{value.Add(least, reach), greatest}, value.Compare)),
			m.stretches(slices.MaxFunc([]value.Value{value.Subtract(greatest, reach), least}, value.Compare), greatest)...)
	}
	var results []value.Value
	for _, stretch := range stretches {
		for _, end := range []value.Value{stretch.first, stretch.last} {
			result, err := m.Apply(end)
			if err != nil {
				return low, high, err
			}
			results = append(results, result)
		}
	}
	slices.SortStableFunc(results, value.Compare) // -0.0 stays before 0.0.
	return results[0], results[len(results)-1], nil
}
