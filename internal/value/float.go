package value

import (
	"math"

	"github.com/x448/float16"
)

const (
	infinityKey = 0x7FF0_0000_0000_0000 // the FloatKey of +Inf
	nanKey      = infinityKey + 1       // the FloatKey of every NaN
	maxHalf     = 65504                 // the greatest finite float16
)

// FloatKey maps floats to consecutive integers in the same order. Both zeros map to 0.
func FloatKey(f float64) int64 {
	bits := int64(math.Float64bits(f))
	magnitude, sign := bits&math.MaxInt64, bits>>63
	if magnitude >= nanKey {
		return nanKey
	}
	return magnitude ^ sign - sign
}

func keyFloat(key int64) float64 {
	if key < 0 {
		return -math.Float64frombits(uint64(-key))
	}
	return math.Float64frombits(uint64(key))
}

// halfFloat decodes a float16. Arrow's own conversion misreads the subnormal ones.
func halfFloat(bits uint16) float64 { return float64(float16.Frombits(bits).Float32()) }

// RoundFloat returns the nearest float that is width bytes wide, or an infinity beyond its range.
func RoundFloat(f float64, width int) float64 {
	switch width {
	case 8:
		return f
	case 4:
		return float64(float32(f))
	}
	_, exponent := math.Frexp(f)
	spacing := math.Ldexp(1, max(exponent-11, -24))
	if f = math.RoundToEven(f/spacing) * spacing; math.Abs(f) > maxHalf {
		return math.Copysign(math.Inf(1), f)
	}
	return f
}
