package datafile

import (
	"encoding/binary"
	"unsafe"

	"flightd/internal/simd"
)

// unpack fills dst from values of width bits each. src has padding capacity after them.
func unpack[T uint16 | int32](dst []T, src []byte, width int) {
	base, w, mask := unsafe.Pointer(unsafe.SliceData(src[:len(dst)*width/8+padding])), uint(width)&63, uint64(1)<<width-1
	var at uint
	for ; 4*w <= accessBits && len(dst) >= 4; dst, at = dst[4:], at+4*w {
		word := simd.BitsAt(base, at)
		dst[0], dst[1], dst[2], dst[3] = T(word&mask), T(word>>w&mask), T(word>>w>>w&mask), T(word>>w>>w>>w&mask)
	}
	for i := range dst {
		dst[i] = T(simd.BitsAt(base, at) & mask)
		at += w
	}
}

// signed lists the integers that values are decoded to.
type signed = simd.Signed

// readDeltas fills dst with the first values that appendDeltas wrote, and skips the others. Sums wrap around, so a T that is
// narrower than what was written gets the low bits of each value.
func readDeltas[T signed](dst []T, src *cursor) {
	src.uint() // The blocks' shape is known.
	src.uint()
	count, last := src.uint(), T(src.int())
	dst = dst[copy(dst, []T{last}):]
	for ; count > 1; count -= blockValues {
		least := T(src.int())
		for _, width := range src.bytes(miniblocks) {
			packed := src.bytes(miniblockValues / 8 * int(width))
			if len(dst) >= miniblockValues {
				last, dst = simd.SumPacked((*[miniblockValues]T)(dst), packed, uint(width), least, last), dst[miniblockValues:]
			} else if len(dst) > 0 {
				var short [miniblockValues]T
				simd.SumPacked(&short, packed, uint(width), least, last)
				dst = dst[copy(dst, short[:]):]
			}
		}
	}
}

// readIndicesAt replaces each position by the index that writeIndices wrote there.
func readIndicesAt(positions []int32, src *cursor) {
	width := src.uint()
	packed := src.bytes(src.uint() >> 1 * width)
	packed = packed[:len(packed)+padding]
	for i, position := range positions {
		at := int(position) * width
		positions[i] = int32(binary.LittleEndian.Uint64(packed[at>>3:]) >> (at & 7) & (1<<width - 1))
	}
}
