package simd

import (
	"math"
	"math/bits"
	"unsafe"
)

// Lane lists the integers that InRange tests.
type Lane interface {
	~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64
}

// InRange sets a bit for each value that is in [from, to), or else outside it, until the bitmap is full. For values of 64
// bits the range may wrap around.
func InRange[T Lane](bitmap []byte, values []T, from, to int64, outside bool) {
	values = values[:8*len(bitmap)]
	size, count := unsafe.Sizeof(T(0)), to-from
	if size < 8 {
		all, least := int64(1)<<(8*size), int64(0)
		if signed := ^T(0) < 0; signed {
			least = -all / 2
		}
		from, to = min(max(from, least), least+all), min(max(to, least), least+all)
		// Lanes wrap around, so what is outside a range is a range too. The shorter is tested.
		if count = to - from; count > all/2 {
			from, count, outside = to, all-count, !outside
		}
	}
	var flip byte
	if outside {
		flip = 0xFF
	}
	if whole := len(bitmap) &^ 3; hasAVX2 && whole > 0 {
		// AVX2 compares only signed lanes. Adding the sign bit to both sides gives the unsigned order.
		sign := int64(1) << (8*size - 1)
		inRangeAVX2(bitmap[:whole], unsafe.Pointer(&values[0]), size, from+sign, count+sign, uint32(flip)*0x01010101)
		bitmap, values = bitmap[whole:], values[8*whole:]
	}
	if len(bitmap) > 0 {
		inRange(bitmap, values, from, count, flip)
	}
}

// inRangeAVX2 tests whether value-from < count, in signed lanes of size bytes. The bitmap is a multiple of four bytes.
//
//go:noescape
func inRangeAVX2(bitmap []byte, values unsafe.Pointer, size uintptr, from, count int64, flip uint32)

// inRange tests several values at once, as the lanes of a 64-bit word. count is at most half of a lane's values, unless
// that has 64 bits. The bitmap may not be empty.
func inRange[T Lane](bitmap []byte, values []T, from, count int64, flip byte) {
	laneBits, raw := 8*unsafe.Sizeof(T(0)), unsafe.Pointer(unsafe.SliceData(values))
	if laneBits == 64 {
		for i, words := range unsafe.Slice((*[8]uint64)(raw), len(bitmap)) {
			var octet byte
			for bit, word := range words {
				_, below := bits.Sub64(word-uint64(from), uint64(count), 0)
				octet |= byte(below) << bit
			}
			bitmap[i] = octet ^ flip
		}
		return
	}
	all := int64(1) << (laneBits & 63)
	// A value is in the range if value-from has its high bit clear and its other bits below count. Setting each lane's
	// high bit before a subtraction keeps the borrow inside the lane. With a count of 0, last has no high bits.
	ones := math.MaxUint64 / uint64(all-1)
	highs, start := ones<<(laneBits-1), ones*uint64(from&(all-1))
	startLow, last := start&^highs, ones*uint64(all/2+count-1)
	hits := func(word uint64) uint64 {
		offset := (word | highs) - startLow
		return (last - offset&^highs) & (offset ^ word ^ start) & highs
	}
	// The shifts and products move the high bits of eight lanes together.
	switch laneBits {
	case 8:
		for i, word := range unsafe.Slice((*uint64)(raw), len(bitmap)) {
			bitmap[i] = byte(hits(word)*0x0002040810204081>>56) ^ flip
		}
	case 16:
		for i, words := 0, unsafe.Slice((*[2]uint64)(raw), len(bitmap)); i < len(words); i++ {
			bitmap[i] = byte((hits(words[i][0])>>4|hits(words[i][1]))*(1<<45|1<<30|1<<15|1)>>56) ^ flip
		}
	default:
		for i, words := 0, unsafe.Slice((*[4]uint64)(raw), len(bitmap)); i < len(words); i++ {
			spaced := hits(words[i][0])>>31 | hits(words[i][1])>>29 | hits(words[i][2])>>27 | hits(words[i][3])>>25
			bitmap[i] = byte(spaced|spaced>>31) ^ flip
		}
	}
}
