// Package form turns values of any type into words or texts that compare as the values do, and back. A type that fits
// 64 bits has words, and any other has texts. So keys, extremes and quantiles each need only two kinds of loop.
package form

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/x448/float16"

	"flightd/internal/simd"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Value is a word or a text.
type Value interface{ int64 | string }

// HasWords reports whether a plain type's values are words, and not texts.
func HasWords(t arrow.DataType) bool {
	return t.ID() == arrow.NULL || t.ID() == arrow.BOOL || vec.IsFloat(t) || value.StoredAsInteger(t)
}

// Read returns a column's values in their form, which may alias it. Those of nulls mean nothing.
func Read[T Value](arena *vec.Arena, c vec.Column) (values []T) {
	switch values := any(&values).(type) {
	case *[]int64:
		*values = Words(arena, c)
	case *[]string:
		*values = textsOf(arena, c)
	}
	return values
}

// Build is the inverse of Read. It may keep or overwrite values.
func Build[T Value](t arrow.DataType, valid []byte, values []T) arrow.Array {
	if words, ok := any(values).([]int64); ok {
		return FromWords(t, valid, words)
	}
	return FromTexts(t, valid, any(values).([]string))
}

// Words is Read for words.
func Words(arena *vec.Arena, c vec.Column) []int64 {
	if !vec.IsFloat(c.Type) && c.Type.ID() != arrow.UINT64 {
		return Integers(arena, c)
	}
	words := vec.Alloc[int64](arena, c.Len())
	if vec.IsFloat(c.Type) {
		for i, f := range Floats(arena, c) {
			words[i] = value.FloatKey(f)
		}
		return words
	}
	for i, n := range Integers(arena, c) {
		words[i] = n ^ math.MinInt64
	}
	return words
}

// Integers returns the low 64 bits of the integers that a column stores.
func Integers(arena *vec.Arena, c vec.Column) []int64 {
	d := c.Values.Data()
	if c.Entries != nil {
		return lookUp(arena, c, Integers)
	}
	switch d.DataType().ID() {
	case arrow.NULL:
		return make([]int64, d.Len())
	case arrow.BOOL:
		out, flags := vec.Alloc[int64](arena, d.Len()), vec.Bits{Bytes: vec.Buffer(d, 1), Offset: d.Offset()}
		for i := range out {
			out[i] = int64(vec.Bit(flags.Has(i)))
		}
		return out
	case arrow.UINT8:
		return convert[int64](arena, vec.Values[uint8](d))
	case arrow.UINT16:
		return convert[int64](arena, vec.Values[uint16](d))
	case arrow.UINT32:
		return convert[int64](arena, vec.Values[uint32](d))
	}
	switch vec.Width(d.DataType()) {
	case 1:
		return convert[int64](arena, vec.Values[int8](d))
	case 2:
		return convert[int64](arena, vec.Values[int16](d))
	case 4:
		return convert[int64](arena, vec.Values[int32](d))
	case 8:
		return vec.Values[int64](d)
	}
	out, words, stride := vec.Alloc[int64](arena, d.Len()), vec.View[int64](vec.FixedBytes(d)), vec.Width(d.DataType())/8
	for i := range out {
		out[i] = words[i*stride]
	}
	return out
}

// Floats returns the floats that are nearest to a column's numbers.
func Floats(arena *vec.Arena, c vec.Column) []float64 {
	d := c.Values.Data()
	switch id := c.Type.ID(); {
	case c.Entries != nil:
		return lookUp(arena, c, Floats)
	case id == arrow.FLOAT64:
		return vec.Values[float64](d)
	case id == arrow.FLOAT32:
		return convert[float64](arena, vec.Values[float32](d))
	case id == arrow.FLOAT16:
		return vec.Numbers[float64](d)
	case IsWide(c):
		out, a := vec.Alloc[float64](arena, d.Len()), c.Plain(arena)
		for i := range out {
			out[i] = value.View(a, i).Float()
		}
		return out
	}
	out := convert[float64](arena, Integers(arena, c))
	if divisor := math.Pow10(int(value.UnitOf(c.Type).Scale)); divisor != 1 {
		for i := range out {
			out[i] /= divisor
		}
	}
	return out
}

// IsWide reports whether a column of exact numbers may hold one that is no int64.
func IsWide(c vec.Column) bool {
	return c.Type.ID() == arrow.UINT64 || !HasWords(c.Type) && !c.Narrow()
}

// lookUp decodes a dictionary column by decoding its entries.
func lookUp[T any](arena *vec.Arena, c vec.Column, decode func(*vec.Arena, vec.Column) []T) []T {
	if c.Entries.Len() == 0 {
		return make([]T, c.Len())
	}
	return Gather(arena, decode(arena, vec.ColumnOf(c.Entries)), vec.Values[uint16](c.Values.Data()))
}

func convert[To, From vec.Number](arena *vec.Arena, values []From) []To {
	out := vec.Alloc[To](arena, len(values))
	simd.Convert(out, values)
	return out
}

// FromWords is Build for words.
func FromWords(t arrow.DataType, valid []byte, words []int64) arrow.Array {
	switch t.ID() {
	case arrow.NULL:
		return vec.Nulls(t, len(words))
	case arrow.BOOL:
		flags := Bitmap(len(words), func(i int) bool { return words[i] != 0 })
		return vec.NewArray(vec.NewData(t, len(words), valid, [][]byte{flags}))
	case arrow.FLOAT16, arrow.FLOAT32, arrow.FLOAT64:
		floats := vec.View[float64](vec.Raw(words))
		for i, word := range words {
			floats[i] = wordFloat(word)
		}
		return FromFloats(t, valid, floats)
	case arrow.UINT64:
		for i := range words {
			words[i] ^= math.MinInt64
		}
	}
	return FromIntegers(t, valid, words)
}

// wordFloat is the inverse of value.FloatKey.
func wordFloat(word int64) float64 {
	switch f := math.Float64frombits(uint64(max(word, -word))); {
	case math.IsNaN(f):
		return math.NaN()
	case word < 0:
		return -f
	default:
		return f
	}
}

// FromFloats returns an array of any float type. It may keep floats.
func FromFloats(t arrow.DataType, valid []byte, floats []float64) arrow.Array {
	switch t.ID() {
	case arrow.FLOAT16:
		halves := make([]float16.Float16, len(floats))
		for i, f := range floats {
			halves[i] = float16.Fromfloat32(float32(f))
		}
		return vec.NewFixed(t, valid, halves)
	case arrow.FLOAT32:
		return vec.NewFixed(t, valid, vec.Convert[float32](floats))
	}
	return vec.NewFixed(t, valid, floats)
}

// FromIntegers returns the array that stores these integers. It may keep them.
func FromIntegers(t arrow.DataType, valid []byte, integers []int64) arrow.Array {
	switch vec.Width(t) {
	case 1:
		return vec.NewFixed(t, valid, vec.Convert[int8](integers))
	case 2:
		return vec.NewFixed(t, valid, vec.Convert[int16](integers))
	case 4:
		return vec.NewFixed(t, valid, vec.Convert[int32](integers))
	case 8:
		return vec.NewFixed(t, valid, integers)
	}
	stride := vec.Width(t) / 8
	words := make([]int64, stride*len(integers))
	for i, n := range integers {
		words[i*stride] = n
		for k := 1; n < 0 && k < stride; k++ {
			words[i*stride+k] = -1
		}
	}
	return vec.NewFixed(t, valid, words)
}
