package expr

import "math"

// nanKey is the floatKey of every NaN: the next after that of +Inf.
const nanKey = 0x7FF0_0000_0000_0001

const maxHalf = 65504

// floatKey numbers the floats in order and without gaps. Both zeros are 0.
func floatKey(f float64) int64 {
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
func halfFloat(bits uint16) float64 {
	exponent, fraction := uint64(bits>>10&0x1F), uint64(bits&0x3FF)
	var f float64
	switch exponent {
	case 0:
		f = float64(fraction) * 0x1p-24
	case 0x1F:
		f = math.Float64frombits(0x7FF<<52 | fraction<<42)
	default:
		f = math.Float64frombits((exponent+1023-15)<<52 | fraction<<42)
	}
	return math.Copysign(f, float64(int16(bits)))
}

// halfBits encodes a float that roundFloat has rounded to 16 bits.
func halfBits(f float64) uint16 {
	bits := math.Float64bits(f)
	sign := uint16(bits>>48) & 0x8000
	switch {
	case math.IsNaN(f):
		return 0x7E00
	case math.IsInf(f, 0):
		return sign | 0x7C00
	case math.Abs(f) < 0x1p-14:
		return sign | uint16(math.Abs(f)*0x1p24)
	}
	return sign | uint16(bits>>52&0x7FF-1023+15)<<10 | uint16(bits>>42&0x3FF)
}

// roundFloat returns the nearest float of the given width, or an infinity past its range.
func roundFloat(f float64, width int) float64 {
	switch width {
	case 64:
		return f
	case 32:
		return float64(float32(f))
	}
	_, exponent := math.Frexp(f)
	spacing := math.Ldexp(1, max(exponent-11, -24))
	if f = math.RoundToEven(f/spacing) * spacing; math.Abs(f) > maxHalf {
		return math.Copysign(math.Inf(1), f)
	}
	return f
}
