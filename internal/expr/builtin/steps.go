package builtin

import (
	"math"
	"slices"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/function"
	"flightd/internal/expr/vector"
)

// steps is a function of whole seconds that is constant within each step of local time, as year is within a day.
// Rows that are stored together are usually close in time, so it is computed once for each step that they span.
type steps struct {
	f func(int64) int64
	// A step starts at origin plus a multiple of width, in the zone's local time.
	width, origin int64
	zone          function.Clock
}

// stepsOf returns f, a function of a part, as steps. The periods of longer parts start at midnights.
func stepsOf(part function.Part, zone function.Clock, f func(int64) int64) steps {
	if part.OfClock() {
		return steps{f, part.Seconds, 0, zone}
	}
	return steps{f, function.Day, 0, zone}
}

// forms is OnTicks, with a loop that is faster if the scales are 0.
func (st steps) forms(from, to int32) (eval.UnaryFunc, vector.Loop) {
	apply, byRow := eval.OnTicks(from, to, st.f)
	if from != 0 {
		return apply, byRow
	}
	return apply, func(s *vector.Scratch, v vector.Vector) (vector.Vector, bool) {
		if out, ok := st.lookUp(s, v); ok {
			return out, true
		}
		return byRow(s, v)
	}
}

// lookUp returns false if the times span too many steps, or a change of clocks.
func (st steps) lookUp(s *vector.Scratch, times vector.Vector) (vector.Vector, bool) {
	const mostTicks = eval.MaxTicks / 1_000_000_000
	if times.Form != vector.Exact || st.width > mostTicks {
		return times, false
	}
	ticks, perSecond := withoutNulls(s, times), int64(math.Pow10(int(times.Scale)))
	least, greatest := ticks[0], ticks[0]
	for _, n := range ticks {
		least, greatest = min(least, n), max(greatest, n)
	}
	first, last := function.FloorDiv(least, perSecond), function.FloorDiv(greatest, perSecond)
	if least < -eval.MaxTicks || greatest > eval.MaxTicks || (last-first)/st.width > int64(len(ticks)/2) {
		return times, false
	}
	origin := st.origin
	if st.zone.Shifts() {
		if last-first > 366*function.Day || st.zone.Changes(first, last) != nil {
			return times, false
		}
		origin -= st.zone.Offset(first)
	}
	start := function.FloorDiv(first-origin, st.width)*st.width + origin
	table := s.NewInts(int((last-start)/st.width) + 1)
	for i := range table {
		table[i] = st.f(max(first, start+int64(i)*st.width))
	}
	out, divisor := s.NewInts(len(ticks)), function.NewDivisor(st.width*perSecond)
	for i, n := range ticks {
		out[i] = table[divisor.Floor(n-start*perSecond)]
	}
	return vector.OfInts(out, 0, times.Nulls), true
}

// withoutNulls returns the digits of a vector, with those of some other row in place of each null.
func withoutNulls(s *vector.Scratch, v vector.Vector) []int64 {
	valid := slices.Index(v.Nulls, 0)
	if valid < 0 {
		return v.Ints
	}
	out, other := s.NewInts(v.Len), v.Ints[valid]
	for i, n := range v.Ints {
		out[i] = n ^ (n^other)&-int64(v.Nulls[i])
	}
	return out
}
