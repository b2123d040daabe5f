package datafile

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"

	"flightd/internal/simd"
)

// padding is the capacity that follows packed bits, so that each value is one 8-byte access.
const padding = 8

// accessBits is the widest value that such an access holds, whichever bit of a byte it starts at.
const accessBits = 56

// integer lists Parquet's integers.
type integer interface{ int32 | int64 }

// widthOf returns the bits in which to pack values up to all, which counts as unsigned.
func widthOf[T integer](all T) int {
	width := min(bits.Len64(uint64(all)), 8*int(unsafe.Sizeof(all)))
	if width > accessBits {
		return 64 // Such values start on a byte, so one access still holds each.
	}
	return width
}

// appendPacked appends each value less base in width bits, lowest bit first, and pads them to count
// values, a multiple of 8.
func appendPacked[T integer](dst []byte, values []T, base T, count, width int) []byte {
	size := count / 8 * width
	dst = slices.Grow(dst, size+simd.PackPadding)
	out := dst[len(dst) : len(dst)+size]
	simd.Pack(out, values, base, width)
	clear(out[(len(values)*width+7)/8:])
	return dst[:len(dst)+size]
}

// The shape of DELTA_BINARY_PACKED blocks.
const (
	blockValues     = 256
	miniblocks      = 4
	miniblockValues = blockValues / miniblocks
)

// appendDeltas appends one or more values as DELTA_BINARY_PACKED. Differences wrap around.
func appendDeltas[T integer](dst []byte, values []T) []byte {
	dst = binary.AppendUvarint(dst, blockValues)
	dst = binary.AppendUvarint(dst, miniblocks)
	dst = binary.AppendUvarint(dst, uint64(len(values)))
	dst = binary.AppendVarint(dst, int64(values[0]))
	var narrow [blockValues]int32
	var wide [blockValues]int64
	for ; len(values) > 1; values = values[min(blockValues, len(values)-1):] {
		n := min(blockValues, len(values)-1)
		switch values := any(values).(type) {
		case []int32:
			simd.Deltas32(narrow[:n], values)
		case []int64:
			if !simd.Deltas64(narrow[:n], values) {
				for i := range n {
					wide[i] = values[i+1] - values[i]
				}
				dst = appendBlock(dst, wide[:n])
				continue
			}
		}
		dst = appendBlock(dst, narrow[:n])
	}
	return dst
}

func appendBlock[T integer](dst []byte, deltas []T) []byte {
	least, greatest := deltas[0], [miniblocks]T{}
	miniblock := func(i int) []T { return deltas[i*miniblockValues : min((i+1)*miniblockValues, len(deltas))] }
	count := (len(deltas) + miniblockValues - 1) / miniblockValues
	for i := range count {
		low, high := boundsOf(miniblock(i))
		least, greatest[i] = min(least, low), high
	}
	dst = binary.AppendVarint(dst, int64(least))
	widths := len(dst)
	dst = append(dst, make([]byte, miniblocks)...)
	for i := range count {
		if width := widthOf(greatest[i] - least); width > 0 {
			dst[widths+i] = byte(width)
			dst = appendPacked(dst, miniblock(i), least, miniblockValues, width)
		}
	}
	return dst
}

// boundsOf returns the least and the greatest of one or more values.
func boundsOf[T integer](values []T) (_, _ T) {
	if narrow, ok := any(values).([]int32); ok {
		least, greatest := simd.Bounds32(narrow)
		return T(least), T(greatest)
	}
	least, greatest, _ := simd.Summarize64(any(values).([]int64), 1)
	return T(least), T(greatest)
}
