package vector

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// Loop computes a function of one operand for all rows. A null gives a null.
type Loop func(s *Scratch, v Vector) (Vector, bool)

// MapInts returns the loop of a function between exact values. f takes a value * 10^from, and
// returns one * 10^to, or false if it cannot. Times count seconds, so a date at scale 0 is a
// multiple of 86,400. f never sees a null.
func MapInts(from, to int32, f func(int64) (int64, bool)) Loop {
	return func(s *Scratch, v Vector) (Vector, bool) {
		v, ok := s.Exact(v, from)
		out := s.NewInts(v.Len)
		for i := 0; i < len(v.Ints) && ok; i++ {
			if out[i] = 0; v.Nulls == nil || v.Nulls[i] == 0 {
				out[i], ok = f(v.Ints[i])
			}
		}
		return OfInts(out, to, v.Nulls), ok
	}
}

// MapFloats returns the loop of a function from numbers to floats. f may be given any float for a null.
func MapFloats(f func(float64) float64) Loop {
	return func(s *Scratch, v Vector) (Vector, bool) {
		v = s.Floats(v)
		out := s.NewFloats(v.Len)
		for i, x := range v.Floats {
			out[i] = f(x)
		}
		return OfFloats(out, v.Nulls), true
	}
}

// Same is the loop that changes nothing.
func Same(_ *Scratch, v Vector) (Vector, bool) { return v, true }

// Not is the loop of NOT.
func Not(s *Scratch, v Vector) (Vector, bool) {
	v = s.Booleans(v)
	out := s.NewInts(v.Len)
	for i, b := range v.Ints {
		out[i] = b ^ 1
	}
	return OfInts(out, 0, v.Nulls), true
}

// Cast returns the loop that rounds numbers to a type of numbers, or times to a type of their kind,
// as value.Rounder does. It fails for a value that the type cannot store. It is nil for other types.
func Cast(from, to arrow.DataType) Loop {
	source, target, scale := value.KindOf(from), value.KindOf(to), value.UnitOf(to).Scale
	switch {
	case source.Family() != target.Family() && (source != value.KindBool || !target.IsNumber()):
		return nil
	case target == value.KindFloat:
		return toFloats(vec.Width(to))
	case !target.IsNumber() && !value.StoredAsInteger(to):
		return nil
	}
	round := rescale(value.UnitOf(from).Scale, scale)
	if source == value.KindFloat {
		round = fromFloats(target, scale)
	} else if target == value.KindDate {
		round = floorToDays(value.UnitOf(from).Scale, scale)
	}
	least, greatest := limits(to)
	return func(s *Scratch, v Vector) (Vector, bool) {
		v, ok := round(s, v)
		return v, ok && (least == math.MinInt64 || v.within(least, greatest))
	}
}

// limits returns the range of an exact type at its scale, cut to that of int64.
func limits(t arrow.DataType) (least, greatest int64) {
	low, high := value.StoredRange(t)
	least, small := low.Digits()
	if !small {
		least = math.MinInt64
	}
	if greatest, small = high.Digits(); !small {
		greatest = math.MaxInt64
	}
	switch {
	case t.ID() == arrow.DATE32:
		return least * secondsPerDay, greatest * secondsPerDay
	case value.KindOf(t) == value.KindTime:
		return 0, secondsPerDay*powersOfTen[value.UnitOf(t).Scale] - 1
	}
	return least, greatest
}

// within reports whether all of an Exact vector, but for its nulls, is in a range.
func (v *Vector) within(least, greatest int64) bool {
	for i, n := range v.Ints {
		if uint64(n-least) > uint64(greatest-least) && !v.IsNull(i) {
			return false
		}
	}
	return true
}

// rescale rounds halves away from zero.
func rescale(from, to int32) Loop {
	if from <= to || int(from-to) >= len(powersOfTen) {
		return func(s *Scratch, v Vector) (Vector, bool) { return s.Exact(v, to) }
	}
	divisor := powersOfTen[from-to]
	return MapInts(from, to, func(n int64) (int64, bool) { return n/divisor + n%divisor*2/divisor, true })
}

func floorToDays(from, to int32) Loop {
	day, result := secondsPerDay*powersOfTen[from], secondsPerDay*powersOfTen[to]
	most := math.MaxInt64 / result
	return MapInts(from, to, func(n int64) (int64, bool) {
		days := n/day + n%day>>63
		return days * result, -most <= days && days <= most
	})
}

func fromFloats(target value.Kind, scale int32) Loop {
	factor := math.Pow10(int(scale))
	return func(s *Scratch, v Vector) (Vector, bool) {
		v = s.Floats(v)
		out := s.NewInts(v.Len)
		for i, f := range v.Floats {
			if target == value.KindInteger {
				f = math.RoundToEven(f)
			} else {
				f = math.Round(f * factor)
			}
			if fits := math.Abs(f) < 0x1p63; !fits && !v.IsNull(i) {
				return Vector{}, false
			}
			out[i] = int64(f)
		}
		return OfInts(out, scale, v.Nulls), true
	}
}

// toFloats leaves infinities to the caller, as they may be numbers past the type's range.
func toFloats(width int) Loop {
	return func(s *Scratch, v Vector) (Vector, bool) {
		if width == 8 && (v.Form == Float || v.Form == Exact) {
			return s.Floats(v), true
		}
		v = s.roundFloats(s.Floats(v), width)
		for i, f := range v.Floats {
			if math.IsInf(f, 0) && !v.IsNull(i) {
				return Vector{}, false
			}
		}
		return v, true
	}
}
