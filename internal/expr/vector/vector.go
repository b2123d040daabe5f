// Package vector holds the values of an expression for a chunk of rows, and the typed loops over them.
//
// A loop works on int64 or float64 values and reports no errors. Where a result does not fit, it
// returns false, and the caller computes that chunk exactly, one value.Value at a time.
package vector

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/simd"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Form says which fields of a Vector hold its values.
type Form uint8

// The forms. Any value that is not nested can be Boxed, whatever other form suits it.
const (
	Boxed    Form = iota // Values
	Constant             // Values[0], for every row
	Exact                // Ints / 10^Scale: booleans, integers, decimals, and times in seconds
	Float                // Floats
	Nested               // the rows of Array that Rows names
)

// Vector is one value for each of some rows. It is never changed once made, so vectors share slices.
type Vector struct {
	Form  Form
	Scale int32
	Len   int

	Values []value.Value
	Ints   []int64
	Floats []float64
	Array  arrow.Array
	Rows   []int32
	// Nulls is 1 for each null of an Exact, Float or Nested vector, and may be nil if it has none.
	// A null's place in Ints, Floats or Rows holds any number.
	Nulls []uint8
}

// OfValues returns a Boxed vector.
func OfValues(values []value.Value) Vector {
	return Vector{Form: Boxed, Len: len(values), Values: values}
}

// OfInts returns an Exact vector.
func OfInts(ints []int64, scale int32, nulls []uint8) Vector {
	return Vector{Form: Exact, Len: len(ints), Ints: ints, Scale: scale, Nulls: nulls}
}

// OfFloats returns a Float vector.
func OfFloats(floats []float64, nulls []uint8) Vector {
	return Vector{Form: Float, Len: len(floats), Floats: floats, Nulls: nulls}
}

// Repeat returns n times the same value.
func (s *Scratch) Repeat(v value.Value, n int) Vector {
	values := s.NewValues(1)
	values[0] = v
	return Vector{Form: Constant, Len: n, Values: values}
}

// IsNull reports whether row i is null.
func (v *Vector) IsNull(i int) bool {
	switch v.Form {
	case Boxed:
		return v.Values[i].IsNull()
	case Constant:
		return v.Values[0].IsNull()
	}
	return v.Nulls != nil && v.Nulls[i] != 0
}

// Nulls returns 1 for each null of a vector of any form, or nil if it is known to have none.
func (s *Scratch) Nulls(v Vector) []uint8 {
	switch {
	case v.Form == Constant && v.IsNull(0):
		return fill(s.NewFlags(v.Len), 1)
	case v.Form != Boxed:
		return v.Nulls
	}
	nulls, count := s.NewFlags(v.Len), 0
	for i := range v.Values {
		null := vec.Bit(v.Values[i].IsNull())
		nulls[i] = uint8(null)
		count += null
	}
	if count == 0 {
		return nil
	}
	return nulls
}

// Values boxes a vector. A nested value reads as TRUE, as in value.View.
func (s *Scratch) Values(v Vector) []value.Value {
	if v.Form == Boxed {
		return v.Values
	}
	out := s.NewValues(v.Len)
	switch v.Form {
	case Constant:
		fill(out, v.Values[0])
	case Exact:
		for i, n := range v.Ints {
			out[i] = value.Decimal(n, v.Scale)
		}
	case Float:
		for i, f := range v.Floats {
			out[i] = value.Float(f)
		}
	default:
		fill(out, value.Bool(true))
	}
	for i, null := range v.Nulls {
		if null != 0 {
			out[i] = value.Value{}
		}
	}
	return out
}

// Exact returns exact values as an Exact vector of this scale. It returns false if one needs more
// digits after the point, or more than 64 bits.
func (s *Scratch) Exact(v Vector, scale int32) (Vector, bool) {
	switch {
	case v.Form == Exact && v.Scale == scale:
		return v, true
	case v.Form == Exact && v.Scale < scale:
		if int(scale-v.Scale) >= len(powersOfTen) {
			return Vector{}, false
		}
		ints, ok := s.times(v.Ints, powersOfTen[scale-v.Scale])
		return OfInts(ints, scale, v.Nulls), ok
	case v.Form == Constant:
		n, ok := digits(v.Values[0], scale)
		return OfInts(fill(s.NewInts(v.Len), n), scale, s.Nulls(v)), ok
	}
	ints := s.NewInts(v.Len)
	for i, boxed := range s.Values(v) {
		var ok bool
		if ints[i], ok = digits(boxed, scale); !ok {
			return Vector{}, false
		}
	}
	return OfInts(ints, scale, s.Nulls(v)), true
}

// digits returns v * 10^scale, if that is an int64. It gives 0 for NULL.
func digits(v value.Value, scale int32) (int64, bool) {
	if v.IsNull() {
		return 0, true
	} else if v.Scale() == scale {
		return v.Digits()
	}
	rescaled := v.Rescale(scale, value.Floor)
	n, ok := rescaled.Digits()
	return n, ok && (v.Scale() < scale || value.Compare(v, rescaled) == 0)
}

// Booleans returns the results of a condition as an Exact vector of 0 and 1, with any number for a null.
func (s *Scratch) Booleans(v Vector) Vector {
	v, _ = s.Exact(v, 0) // A boolean always fits.
	return v
}

// Floats returns numbers as a Float vector, each as value.Value.Float gives it.
func (s *Scratch) Floats(v Vector) Vector {
	if v.Form == Float {
		return v
	}
	out := s.NewFloats(v.Len)
	switch {
	case v.Form == Constant:
		fill(out, v.Values[0].Float())
	case v.Form == Exact && v.Scale == 0:
		simd.Convert(out, v.Ints)
	case v.Form == Exact && int(v.Scale) < len(powersOfTen) && within(v.Ints, -1<<53, 1<<53):
		// The quotient of two floats that are exact is rounded correctly.
		divisor := float64(powersOfTen[v.Scale])
		for i, n := range v.Ints {
			out[i] = float64(n) / divisor
		}
	default:
		for i, boxed := range s.Values(v) {
			out[i] = boxed.Float()
		}
	}
	return OfFloats(out, s.Nulls(v))
}

// Take returns the given rows of v.
func (s *Scratch) Take(v Vector, rows []int32) Vector {
	switch v.Len = len(rows); v.Form {
	case Boxed:
		v.Values = gather(s.NewValues(v.Len), v.Values, rows)
	case Exact:
		v.Ints = gather(s.NewInts(v.Len), v.Ints, rows)
	case Float:
		v.Floats = gather(s.NewFloats(v.Len), v.Floats, rows)
	case Nested:
		v.Rows = gather(s.NewRows(v.Len), v.Rows, rows)
	}
	if v.Nulls != nil {
		v.Nulls = gather(s.NewFlags(v.Len), v.Nulls, rows)
	}
	return v
}

// Either returns the union of two sets of nulls.
func (s *Scratch) Either(a, b []uint8) []uint8 {
	if a == nil {
		return b
	} else if b == nil {
		return a
	}
	out := s.NewFlags(len(a))
	for i, null := range b[:len(a)] {
		out[i] = a[i] | null
	}
	return out
}

var powersOfTen = func() (powers [19]int64) {
	for i := range powers {
		powers[i] = int64(math.Pow10(i))
	}
	return powers
}()

// fill doubles what it has written, as copy is several times faster than a loop.
func fill[T any](out []T, v T) []T {
	if len(out) > 0 {
		out[0] = v
	}
	for done := 1; done < len(out); done *= 2 {
		copy(out[done:], out[:done])
	}
	return out
}

func gather[T any](out, values []T, rows []int32) []T {
	out = out[:len(rows)]
	for i, row := range rows {
		out[i] = values[row]
	}
	return out
}
