package predicate

import (
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// integerLoop tests arrays of any type that is stored as integers, each in its own width.
func integerLoop(set *wordSet) loop {
	return func(a arrow.Array, rows []int32) []int32 {
		switch d, id, width := a.Data(), a.DataType().ID(), vec.Width(a.DataType()); {
		case id == arrow.INT8:
			return keepIntegers[int8](d, set, rows)
		case id == arrow.INT16:
			return keepIntegers[int16](d, set, rows)
		case id == arrow.UINT8:
			return keepIntegers[uint8](d, set, rows)
		case id == arrow.UINT16:
			return keepIntegers[uint16](d, set, rows)
		case id == arrow.UINT32:
			return keepIntegers[uint32](d, set, rows)
		case width == 4:
			return keepIntegers[int32](d, set, rows)
		default:
			return keepIntegers[int64](d, set, rows)
		}
	}
}

type integer interface{ arrow.IntType | arrow.UintType }

func keepIntegers[T integer](d arrow.ArrayData, set *wordSet, rows []int32) []int32 {
	// The shift skips the high words of a wide decimal type whose precision fits 64 bits.
	words, shift, n := vec.View[T](vec.FixedBytes(d)), uint8(vec.Width(d.DataType())/16)&3, 0
	if set.buckets != nil {
		for _, row := range rows {
			word := uint64(words[int(row)<<shift])
			member := set.bucket(word)
			if member >= mixed {
				member = set.search(word)
			}
			rows[n] = row
			n += member
		}
		return rows[:n]
	}
	base, width, outside, rest := set.base, set.width, set.outside, rows
	if unsafe.Sizeof(T(0)) < 8 && vec.IsRange(rows) {
		whole := len(rows) &^ 7
		n, rest = keepLanes(words[rows[0]:][:whole], int64(base), int64(base+width), outside == 1, rows), rows[whole:]
	}
	for _, row := range rest {
		rows[n] = row
		n += vec.Bit(uint64(words[int(row)<<shift])-base < width) ^ outside
	}
	return rows[:n]
}

// keepLanes tests the values of consecutive rows, a multiple of eight, several to a 64-bit word. It moves the rows whose
// values are in [from, to), or else outside it, to the front of rows, and counts them. T has at most 32 bits.
func keepLanes[T integer](values []T, from, to int64, outside bool, rows []int32) (n int) {
	size := uint(unsafe.Sizeof(T(0)))
	laneBits := 8 * size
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
	if count == 0 {
		return len(values) * vec.Bit(outside)
	}
	// A value is in the range if value-from has its high bit clear and its other bits below count. Setting each lane's
	// high bit before a subtraction keeps the borrow inside the lane.
	ones := math.MaxUint64 / uint64(all-1)
	highs, start := ones<<(laneBits-1), ones*uint64(from&(all-1))
	startLow, last := start&^highs, ones*uint64(count-1)|highs
	hits := func(word uint64) uint64 {
		offset := (word | highs) - startLow
		return (last - offset&^highs) & (offset ^ word ^ start) & highs
	}
	words, flip := vec.View[uint64](vec.Raw(values)), uint8(-vec.Bit(outside))
	pair := uint64(rows[0]) * (1<<32 + 1)
	for ; uint(len(words)) >= size; words, pair = words[size:], pair+8*(1<<32+1) {
		// Each product moves the lanes' high bits together, to the top.
		var octet uint64
		switch size {
		case 1:
			octet = hits(words[0]) * 0x0002040810204081 >> 56
		case 2:
			const gather = 1<<45 | 1<<30 | 1<<15 | 1
			octet = hits(words[0])*gather>>60 | hits(words[1])*gather>>60<<4
		default:
			spaced := hits(words[0])>>31 | hits(words[1])>>29 | hits(words[2])>>27 | hits(words[3])>>25
			octet = spaced | spaced>>31
		}
		// All eight places are written, and the next octet overwrites those that are not kept.
		set, out := &setBits[uint8(octet)^flip], (*[4]uint64)(unsafe.Pointer((*[8]int32)(rows[n:])))
		out[0], out[1], out[2], out[3] = set.pairs[0]+pair, set.pairs[1]+pair, set.pairs[2]+pair, set.pairs[3]+pair
		n += set.count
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
