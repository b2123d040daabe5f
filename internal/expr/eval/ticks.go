package eval

import (
	"errors"
	"math"

	"flightd/internal/expr/function"
	"flightd/internal/expr/vector"
	"flightd/internal/value"
)

// The functions of the calendar take whole ticks: seconds at scale 0, or else their fractions.
// This file applies them to values and to vectors.

// MaxTicks leaves room in an int64 for the sum of a few times.
const MaxTicks = 1 << 61

// TicksOf rounds a time down to ticks.
func TicksOf(v value.Value, scale int32) (int64, error) {
	if n, ok := v.Rescale(scale, value.Floor).Digits(); ok && -MaxTicks <= n && n <= MaxTicks {
		return n, nil
	}
	return 0, ErrTimeOverflow
}

// OnTicks returns both forms of a function from ticks at one scale to digits at another.
func OnTicks(from, to int32, f func(int64) int64) (UnaryFunc, vector.Loop) {
	apply := func(v value.Value) (value.Value, error) {
		n, err := TicksOf(v, from)
		return value.Decimal(f(n), to), err
	}
	return apply, func(s *vector.Scratch, v vector.Vector) (vector.Vector, bool) {
		ticks, ok := loadTicks(s, v, from)
		if !ok {
			return v, false
		}
		for i, n := range ticks.Ints {
			ticks.Ints[i] = f(n)
		}
		ticks.Scale = to
		return ticks, true
	}
}

// ShiftedBy returns both forms of the function that adds seconds to a time. How many depends on its whole seconds.
func ShiftedBy(seconds func(int64) int64) (UnaryFunc, vector.Loop) {
	apply := func(v value.Value) (value.Value, error) {
		n, err := TicksOf(v, 0)
		return value.Add(v, value.Int(seconds(n))), err
	}
	_, shifts := OnTicks(0, 0, seconds)
	return apply, func(s *vector.Scratch, v vector.Vector) (vector.Vector, bool) {
		by, ok := shifts(s, v)
		if !ok {
			return v, false
		}
		return vector.ExactArithmetic("+", scaleOf(v), 0)(s, v, by)
	}
}

// scaleOf returns a scale that holds every time of a vector.
func scaleOf(times vector.Vector) int32 {
	if times.Form == vector.Exact {
		return times.Scale
	}
	return function.NanoScale
}

// loadTicks is TicksOf for a vector. The result is new, and has 0 for each null.
func loadTicks(s *vector.Scratch, times vector.Vector, scale int32) (vector.Vector, bool) {
	times, ok := s.Exact(times, max(scale, scaleOf(times)))
	if !ok {
		return times, false
	}
	ticks, divisor := s.NewInts(times.Len), function.NewDivisor(int64(math.Pow10(int(times.Scale-scale))))
	var bits int64
	for i, n := range times.Ints {
		n = divisor.Floor(n)
		ticks[i], bits = n, bits|(n^n>>63)
	}
	for i, null := range times.Nulls {
		ticks[i] &= int64(null) - 1
	}
	return vector.OfInts(ticks, scale, times.Nulls), bits < MaxTicks
}

// ErrTimeOverflow is the error for a computed time that does not fit an int64.
var ErrTimeOverflow = errors.New("overflow: the time is out of range")
