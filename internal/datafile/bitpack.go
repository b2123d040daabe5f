package datafile

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unsafe"
)

// padding is the capacity that follows packed bits, so that each value is one 8-byte access.
const padding = 8

// accessBits is the widest value that such an access holds, whichever bit of a byte it starts at.
const accessBits = 56

// integer lists Parquet's integers.
type integer interface{ int32 | int64 }

// widthOf returns the bits in which to pack values whose bitwise OR is all.
func widthOf[T integer](all T) int {
	width := min(bits.Len64(uint64(all)), 8*int(unsafe.Sizeof(all)))
	if width > accessBits {
		return 64 // Such values start on a byte, so one access still holds each.
	}
	return width
}

// appendPacked appends values of width bits each, lowest bit first, and pads them to count
// values, a multiple of 8.
func appendPacked[T integer](dst []byte, values []T, count, width int) []byte {
	size := count / 8 * width
	dst = slices.Grow(dst, size+padding)
	out := dst[len(dst) : len(dst)+size+padding]
	var pending uint64
	var at, used uint
	put := func(word uint64, bits uint) {
		pending |= word << (used & 7)
		binary.LittleEndian.PutUint64(out[at:], pending)
		used = used&7 + bits
		at += used >> 3
		pending >>= used &^ 7
	}
	// Each put depends on the one before, so narrow values are combined to make fewer.
	w := uint(width)
	for ; 4*w <= accessBits && len(values) >= 4; values = values[4:] {
		put(uint64(values[0])|uint64(values[1])<<(w&63)|uint64(values[2])<<(2*w&63)|uint64(values[3])<<(3*w&63), 4*w)
	}
	for ; 2*w <= accessBits && len(values) >= 2; values = values[2:] {
		put(uint64(values[0])|uint64(values[1])<<(w&63), 2*w)
	}
	mask := uint64(math.MaxUint64) >> (64 - width)
	for _, v := range values {
		put(uint64(v)&mask, w)
	}
	clear(out[at+(used&7+7)/8:])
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
	var buffer [blockValues]T
	last := values[0]
	for rest := values[1:]; len(rest) > 0; rest = rest[min(blockValues, len(rest)):] {
		deltas, least := buffer[:min(blockValues, len(rest))], rest[0]-last
		for i, v := range rest[:len(deltas)] {
			deltas[i], least, last = v-last, min(least, v-last), v
		}
		dst = appendBlock(dst, deltas, least)
	}
	return dst
}

func appendBlock[T integer](dst []byte, deltas []T, least T) []byte {
	dst = binary.AppendVarint(dst, int64(least))
	widths := len(dst)
	dst = append(dst, make([]byte, miniblocks)...)
	for ; len(deltas) > 0; widths++ {
		miniblock := deltas[:min(miniblockValues, len(deltas))]
		deltas = deltas[len(miniblock):]
		var all T
		for i := range miniblock {
			miniblock[i] -= least
			all |= miniblock[i]
		}
		if width := widthOf(all); width > 0 {
			dst[widths] = byte(width)
			dst = appendPacked(dst, miniblock, miniblockValues, width)
		}
	}
	return dst
}
