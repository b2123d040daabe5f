package simd

import (
	"math/bits"
	"unsafe"
)

// Number is any integer or float.
type Number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// Convert sets dst[i] to values[i], as Go converts it. Only signed integers to int64 use vector instructions.
func Convert[To, From Number](dst []To, values []From) {
	dst, done := dst[:len(values)], 0
	if wide, ok := any(dst).([]int64); ok && hasAVX2 && len(values) >= 8 {
		switch any(values).(type) {
		case []int8, []int16, []int32:
			done = len(values) &^ 7
			widenAVX2(wide[:done], unsafe.Pointer(&values[0]), int(unsafe.Sizeof(values[0])))
		}
	}
	// It is unrolled, as the loop's own steps would cost more than its work.
	for dst, values = dst[done:], values[done:]; len(values) >= 4 && len(dst) >= 4; dst, values = dst[4:], values[4:] {
		dst[0], dst[1], dst[2], dst[3] = To(values[0]), To(values[1]), To(values[2]), To(values[3])
	}
	for i, v := range values {
		dst[i] = To(v)
	}
}

// vectorPart returns how many of n 64-bit values the assembly takes.
func vectorPart(n int) int {
	if !hasAVX2 {
		return 0
	}
	return n &^ 3
}

// Add sets dst[i] to a[i] + b[i], and returns false if one overflows.
func Add(dst, a, b []int64) bool {
	var overflow int64 // Its sign tells.
	dst, b = dst[:len(a)], b[:len(a)]
	done := vectorPart(len(a))
	if hasAVX2 && done > 0 {
		overflow = addAVX2(dst[:done], a, b)
	}
	for i := done; i < len(a); i++ {
		x, y := a[i], b[i]
		dst[i] = x + y
		overflow |= (x ^ (x + y)) & (y ^ (x + y))
	}
	return overflow >= 0
}

// Subtract sets dst[i] to a[i] - b[i], and returns false if one overflows.
func Subtract(dst, a, b []int64) bool {
	var overflow int64
	dst, b = dst[:len(a)], b[:len(a)]
	done := vectorPart(len(a))
	if hasAVX2 && done > 0 {
		overflow = subtractAVX2(dst[:done], a, b)
	}
	for i := done; i < len(a); i++ {
		x, y := a[i], b[i]
		dst[i] = x - y
		overflow |= (x ^ y) & (x ^ (x - y))
	}
	return overflow >= 0
}

// Multiply sets dst[i] to a[i] * b[i], and returns false if the magnitude of one needs over 63 bits.
// dst may not overlap a or b.
func Multiply(dst, a, b []int64) bool {
	var left, right int64 // Each has every bit of its operand's magnitudes.
	dst, b = dst[:len(a)], b[:len(a)]
	done := vectorPart(len(a))
	if hasAVX2 && done > 0 {
		left, right = multiplyAVX2(dst[:done], a, b)
	}
	for i := done; i < len(a); i++ {
		x, y := a[i], b[i]
		left, right, dst[i] = left|(x^x>>63), right|(y^y>>63), x*y
	}
	if bits.Len64(uint64(left))+bits.Len64(uint64(right)) < 63 {
		return true
	}
	var overflow uint64
	for i, x := range a {
		high, low := bits.Mul64(uint64(max(x, -x)), uint64(max(b[i], -b[i])))
		overflow |= high | low>>63
	}
	return overflow == 0
}

//go:noescape
func widenAVX2(dst []int64, values unsafe.Pointer, width int)

//go:noescape
func addAVX2(dst, a, b []int64) (overflow int64)

//go:noescape
func subtractAVX2(dst, a, b []int64) (overflow int64)

//go:noescape
func multiplyAVX2(dst, a, b []int64) (left, right int64)
