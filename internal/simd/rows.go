package simd

import "unsafe"

// ListRows writes the row of each set bit to rows, and counts them. Bit 0 is row first, and rows has room for every bit.
func ListRows(rows []int32, bitmap []byte, first int32) (n int) {
	if whole := len(bitmap) &^ 7; hasAVX2 && whole > 0 {
		n = listRowsAVX2(rows[:8*whole], bitmap[:whole], first)
		bitmap, first = bitmap[whole:], first+8*int32(whole)
	}
	return n + listRows(rows[n:], bitmap, first)
}

//go:noescape
func listRowsAVX2(rows []int32, bitmap []byte, first int32) int

//go:noinline
func listRows(rows []int32, bitmap []byte, first int32) (n int) {
	const twice = 1<<32 + 1
	out, pair := unsafe.Pointer(unsafe.SliceData(rows[:8*len(bitmap)])), uint64(first)*twice
	for _, octet := range bitmap {
		// All eight places are written, and the next octet overwrites those that are not kept.
		set, to := &setBits[octet], (*[4]uint64)(unsafe.Add(out, 4*n))
		to[0], to[1], to[2], to[3] = set.pairs[0]+pair, set.pairs[1]+pair, set.pairs[2]+pair, set.pairs[3]+pair
		n, pair = n+set.count, pair+8*twice
	}
	return n
}

// positions lists the set bits of a byte as int32s, two to a word.
type positions struct {
	pairs [4]uint64
	count int
	_     [3]int // The assembly takes the size to be 64 bytes.
}

var setBits = func() (table [256]positions) {
	for octet := range table {
		set := &table[octet]
		for bit := range uint64(8) {
			if octet>>bit&1 == 1 {
				set.pairs[set.count/2] |= bit << (set.count % 2 * 32)
				set.count++
			}
		}
	}
	return table
}()
