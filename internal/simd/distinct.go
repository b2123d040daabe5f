package simd

import (
	"bytes"
	"math/bits"
	"slices"
)

// keyBytes is the size of a string as a key: its bytes, then zeros, and its length in the last byte.
const keyBytes = 32

// keyMasks holds, for each length, what turns the 32 bytes at a string's start into its key: by AND, and then by OR.
var keyMasks = func() (masks [keyBytes][2][keyBytes]byte) { //nolint:unused // The assembly reads it.
	for n := range masks {
		copy(masks[n][0][:], bytes.Repeat([]byte{0xFF}, n))
		masks[n][1][keyBytes-1] = byte(n)
	}
	return masks
}()

// ShortStrings numbers distinct strings of under 32 bytes in the order that they first come. Its portable twin
// is vec.Dictionary's way with strings of any length.
type ShortStrings struct {
	slots []int32 // open addressing: a number plus one, or zero
	// keys and firsts have room for one entry over the limit.
	keys   [][keyBytes]byte
	firsts []int32
	count  int
}

// Reset starts again, for at most limit distinct strings.
func (s *ShortStrings) Reset(limit int) {
	s.slots = append(s.slots[:0], make([]int32, 4<<bits.Len(uint(limit)))...)
	s.keys, s.firsts, s.count = slices.Grow(s.keys[:0], limit+1)[:limit+1], slices.Grow(s.firsts[:0], limit+1)[:limit+1], 0
}

// Firsts returns the first row of each distinct string.
func (s *ShortStrings) Firsts() []int32 { return s.firsts[:s.count] }

// Number sets numbers[row] for the rows in [from, to), whose offsets must rise. It stops at the first string over the
// limit. It returns false if it has met a longer string, or if the processor lacks the instructions.
func (s *ShortStrings) Number(numbers, offsets []int32, data []byte, from, to int) bool {
	if !hasAVX2 {
		return false
	}
	// Each string is read with the bytes that follow it, so the last ones are read from a copy.
	safe := to
	for safe > from && int(offsets[safe-1])+keyBytes > len(data) {
		safe--
	}
	if !s.number(numbers, offsets, data, 0, from, safe) {
		return false
	}
	var last [2 * keyBytes]byte
	copy(last[:], data[offsets[safe]:])
	return s.number(numbers, offsets, last[:], int(offsets[safe]), safe, to)
}

// number is Number for data that starts at the offset start.
func (s *ShortStrings) number(numbers, offsets []int32, data []byte, start, from, to int) bool {
	return from == to || s.count == len(s.keys) || hasAVX2 && numberAVX2(s, numbers[:to], offsets[:to+1], data, start, from)
}

//go:noescape
func numberAVX2(s *ShortStrings, numbers, offsets []int32, data []byte, start, from int) bool
