package simd

import (
	"encoding/binary"
	"math"
	"unsafe"
)

// Signed lists the integers that sums are taken in.
type Signed interface{ int8 | int16 | int32 | int64 }

// SumValues is how many values SumPacked takes.
const SumValues = 64

// SumPacked adds least and one packed value after another to last, stores each sum, and returns the last. Sums wrap around.
// The values have up to 56 bits or 64, lowest bit first, and src has 8 bytes of capacity after them.
func SumPacked[T Signed](dst *[SumValues]T, src []byte, width uint, least, last T) T {
	// The assembly loads 16 bytes at a time, and sums eight values in 32 bits, which must not wrap for an int64.
	size := unsafe.Sizeof(last)
	if hasAVX2 && uint(cap(src)) >= SumValues/8*width+16 && (width <= 29 || width <= 32 && size < 8) {
		sumPackedAVX2(unsafe.Pointer(dst), size, unsafe.SliceData(src), width, &unpackings[width], int64(least), int64(last))
		return dst[SumValues-1]
	}
	return sumPacked(dst, src, width, least, last)
}

//go:noescape
func sumPackedAVX2(dst unsafe.Pointer, size uintptr, src *byte, width uint, how *unpacking, least, last int64)

// unpacking moves eight values of one width to 32-bit lanes. Each half of the vector starts with the byte in which its first
// value does. A lane is its value's first four bytes shifted right, and the fifth shifted left.
type unpacking struct {
	first, fifth [8][4]byte
	right, left  [8]uint32
	mask         uint32
}

var unpackings = func() (table [33]unpacking) {
	for width := range table {
		u := &table[width]
		u.mask = uint32(uint64(1)<<width - 1)
		for lane := range 8 {
			bit := lane*width - lane/4*(width/2)*8
			at := byte(bit / 8)
			u.first[lane], u.fifth[lane][0] = [4]byte{at, at + 1, at + 2, at + 3}, at+4
			u.right[lane], u.left[lane] = uint32(bit%8), uint32(32-bit%8)
		}
	}
	return table
}()

// wordBits is how many bits BitsAt is sure to return.
const wordBits = 56

// BitsAt returns at least 56 bits, from bit at on. It loads eight bytes, and checks no bounds.
func BitsAt(base unsafe.Pointer, at uint) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(base, at>>3))[:]) >> (at & 7)
}

// sumPacked takes as many values from each load as fit.
func sumPacked[T Signed](dst *[SumValues]T, src []byte, width uint, least, last T) T {
	base, mask := unsafe.Pointer(unsafe.SliceData(src[:len(src)+8])), uint64(math.MaxUint64)>>(64-width)
	var at uint
	switch w := width & 63; {
	case 4*width <= wordBits:
		for i := 0; i < SumValues-3; i, at = i+4, at+4*w {
			word := BitsAt(base, at)
			last += T(word&mask) + least
			dst[i], word = last, word>>w
			last += T(word&mask) + least
			dst[i+1], word = last, word>>w
			last += T(word&mask) + least
			dst[i+2], word = last, word>>w
			last += T(word&mask) + least
			dst[i+3] = last
		}
	case 2*width <= wordBits:
		for i := 0; i < SumValues-1; i, at = i+2, at+2*w {
			word := BitsAt(base, at)
			last += T(word&mask) + least
			dst[i] = last
			last += T(word>>w&mask) + least
			dst[i+1] = last
		}
	default:
		for i := range dst {
			last += T(BitsAt(base, at)&mask) + least
			dst[i], at = last, at+width
		}
	}
	return last
}
