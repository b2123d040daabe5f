package predicate

import (
	"math"
	"unsafe"

	"flightd/internal/vec"
)

// testLanes sets a bit for each value that is in [from, to), or else outside it, until the bitmap is full. It tests
// several values at once, as the lanes of a 64-bit word. T has at most 32 bits.
func testLanes[T integer](bitmap []byte, values []T, from, to int64, outside bool) {
	laneBits := 8 * unsafe.Sizeof(T(0))
	all, least := int64(1)<<laneBits, int64(0)
	if signed := ^T(0) < 0; signed {
		least = -all / 2
	}
	from, to = min(max(from, least), least+all), min(max(to, least), least+all)
	// Lanes wrap around, so what is outside a range is a range too. The shorter is tested.
	count := to - from
	if count > all/2 {
		from, count, outside = to, all-count, !outside
	}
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
	raw, flip := vec.Raw(values), byte(-vec.Bit(outside))
	switch laneBits {
	case 8:
		for i, word := range vec.View[uint64](raw)[:len(bitmap)] {
			bitmap[i] = byte(hits(word)*0x0002040810204081>>56) ^ flip
		}
	case 16:
		for i, words := 0, vec.View[[2]uint64](raw)[:len(bitmap)]; i < len(words); i++ {
			bitmap[i] = byte((hits(words[i][0])>>4|hits(words[i][1]))*(1<<45|1<<30|1<<15|1)>>56) ^ flip
		}
	default:
		for i, words := 0, vec.View[[4]uint64](raw)[:len(bitmap)]; i < len(words); i++ {
			spaced := hits(words[i][0])>>31 | hits(words[i][1])>>29 | hits(words[i][2])>>27 | hits(words[i][3])>>25
			bitmap[i] = byte(spaced|spaced>>31) ^ flip
		}
	}
}

// ListRows writes the row of each set bit to rows, and counts them. Bit 0 is row first, and rows has room for every bit.
//
//go:noinline
func ListRows(rows []int32, bitmap []byte, first int32) (n int) {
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
