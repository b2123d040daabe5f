package simd

import (
	"encoding/binary"
	"math"
)

// PackPadding is how many bytes after the packed ones Pack may overwrite.
const PackPadding = 8

// Pack stores each value less base in width bits, lowest bit first, and clears the rest of the last byte. Each
// difference, which wraps around, must fit. The width is 1 to 56, or 64.
func Pack[T int32 | int64](dst []byte, values []T, base T, width int) {
	dst = dst[:(len(values)*width+7)/8+PackPadding]
	// Two values of 31 bits that start within a byte do not fit a word.
	if narrow, ok := any(values).([]int32); hasAVX2 && ok && len(values) >= 8 && width != 31 {
		n := len(values) &^ 7
		if packAVX2(dst, narrow[:n], int32(base), width); n == len(values) {
			return
		}
		dst, values = dst[n/8*width:], values[n:]
	}
	pack(dst, values, base, width)
}

func pack[T int32 | int64](dst []byte, values []T, base T, width int) {
	var pending uint64
	var at, used uint
	put := func(word uint64, bits uint) {
		pending |= word << (used & 7)
		binary.LittleEndian.PutUint64(dst[at:], pending)
		used = used&7 + bits
		at += used >> 3
		pending >>= used &^ 7
	}
	// Each put depends on the one before, so narrow values are combined to make fewer.
	w := uint(width)
	pair := func(two []T) uint64 { return uint64(two[0]-base) | uint64(two[1]-base)<<(w&63) }
	for ; 4*w <= 56 && len(values) >= 4; values = values[4:] {
		put(pair(values)|pair(values[2:])<<(2*w&63), 4*w)
	}
	for ; 2*w <= 56 && len(values) >= 2; values = values[2:] {
		put(pair(values), 2*w)
	}
	mask := uint64(math.MaxUint64) >> (64 - width)
	for _, v := range values {
		put(uint64(v-base)&mask, w)
	}
}

//go:noescape
func packAVX2(dst []byte, values []int32, base int32, width int)
