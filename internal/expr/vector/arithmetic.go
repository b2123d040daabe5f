package vector

import (
	"math"

	"flightd/internal/predicate"
	"flightd/internal/simd"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// BinaryLoop computes an operator for all rows. A null operand gives a null.
type BinaryLoop func(s *Scratch, a, b Vector) (Vector, bool)

// ExactArithmetic returns the loop of + - * or % for exact operands of scales x and y. A product's
// scale is their sum, and any other result's the larger. A remainder by zero is null.
func ExactArithmetic(op string, x, y int32) BinaryLoop {
	scale := x + y
	if op != "*" {
		scale = max(x, y)
		x, y = scale, scale
	}
	loop := map[string]func(out, a, b []int64) bool{"+": simd.Add, "-": simd.Subtract, "*": simd.Multiply, "%": remainder}[op]
	return func(s *Scratch, a, b Vector) (Vector, bool) {
		a, leftFits := s.Exact(a, x)
		b, rightFits := s.Exact(b, y)
		if !leftFits || !rightFits {
			return Vector{}, false
		}
		out := OfInts(s.NewInts(a.Len), scale, s.Either(a.Nulls, b.Nulls))
		if op == "%" {
			out.Nulls = s.Either(out.Nulls, zeros(s, b.Ints))
		}
		return out, loop(out.Ints, a.Ints, b.Ints)
	}
}

func remainder(out, a, b []int64) bool {
	for i, x := range a {
		out[i] = x % (b[i] | int64(vec.Bit(b[i] == 0)))
	}
	return true
}

// times multiplies by a positive number.
func (s *Scratch) times(ints []int64, factor int64) ([]int64, bool) {
	out := s.NewInts(len(ints))[:len(ints)]
	return out, simd.Multiply(out, ints, fill(s.NewInts(len(ints)), factor))
}

func within(ints []int64, least, greatest int64) bool {
	for _, n := range ints {
		if uint64(n-least) > uint64(greatest-least) {
			return false
		}
	}
	return true
}

// zeros returns 1 for each zero, or nil if there is none.
func zeros[T int64 | float64](s *Scratch, numbers []T) []uint8 {
	flags, count := s.NewFlags(len(numbers)), 0
	for i, n := range numbers {
		zero := vec.Bit(n == 0)
		flags[i] = uint8(zero)
		count += zero
	}
	if count == 0 {
		return nil
	}
	return flags
}

// FloatArithmetic returns the loop of + - * / or % in floats of width bytes. It follows IEEE 754,
// but a division by zero is null. The loop never fails.
func FloatArithmetic(op string, width int) BinaryLoop {
	return func(s *Scratch, a, b Vector) (Vector, bool) {
		a, b = s.roundFloats(s.Floats(a), width), s.roundFloats(s.Floats(b), width)
		out, y, nulls := s.NewFloats(a.Len)[:len(a.Floats)], b.Floats[:len(a.Floats)], s.Either(a.Nulls, b.Nulls)
		switch op {
		case "+":
			for i, x := range a.Floats {
				out[i] = x + y[i]
			}
		case "-":
			for i, x := range a.Floats {
				out[i] = x - y[i]
			}
		case "*":
			for i, x := range a.Floats {
				out[i] = x * y[i]
			}
		case "/":
			for i, x := range a.Floats {
				out[i] = x / y[i]
			}
		default:
			for i, x := range a.Floats {
				out[i] = math.Mod(x, y[i])
			}
		}
		if op == "/" || op == "%" {
			nulls = s.Either(nulls, zeros(s, y))
		}
		return s.roundFloats(OfFloats(out, nulls), width), true
	}
}

func (s *Scratch) roundFloats(v Vector, width int) Vector {
	if width == 8 {
		return v
	}
	out := s.NewFloats(v.Len)
	for i, f := range v.Floats {
		if out[i] = float64(float32(f)); width == 2 {
			out[i] = value.RoundFloat(f, width)
		}
	}
	return OfFloats(out, v.Nulls)
}

// CompareExact returns the loop of a comparison between exact operands of up to this scale.
func CompareExact(o predicate.Comparison, scale int32) BinaryLoop {
	return func(s *Scratch, a, b Vector) (Vector, bool) {
		a, leftFits := s.Exact(a, scale)
		b, rightFits := s.Exact(b, scale)
		if !leftFits || !rightFits {
			return Vector{}, false
		}
		return s.compare(a, o, b), true
	}
}

// CompareFloats returns the loop of a comparison between floats, in the order of value.Compare.
func CompareFloats(o predicate.Comparison) BinaryLoop {
	return func(s *Scratch, a, b Vector) (Vector, bool) {
		return s.compare(s.FloatKeys(a), o, s.FloatKeys(b)), true
	}
}

func (s *Scratch) compare(a Vector, o predicate.Comparison, b Vector) Vector {
	out, y := s.NewInts(a.Len)[:len(a.Ints)], b.Ints[:len(a.Ints)]
	for i, x := range a.Ints {
		out[i] = int64(o.Holds(vec.Bit(x > y[i]) - vec.Bit(x < y[i])))
	}
	return OfInts(out, 0, s.Either(a.Nulls, b.Nulls))
}

// FloatKeys returns the value.FloatKey of each number.
func (s *Scratch) FloatKeys(v Vector) Vector {
	v = s.Floats(v)
	keys := s.NewInts(v.Len)
	for i, f := range v.Floats {
		keys[i] = value.FloatKey(f)
	}
	return OfInts(keys, 0, v.Nulls)
}
