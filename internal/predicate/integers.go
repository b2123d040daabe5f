package predicate

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/simd"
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

func keepIntegers[T simd.Lane](d arrow.ArrayData, set *wordSet, rows []int32) []int32 {
	// The shift skips the high words of a wide decimal type whose precision fits 64 bits.
	words, shift, n := vec.View[T](vec.FixedBytes(d)), uint8(0), 0
	if unsafe.Sizeof(T(0)) == 8 {
		shift = uint8(vec.Width(d.DataType())/16) & 3
	}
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
	if shift == 0 && vec.IsRange(rows) {
		var bitmap [1024]byte
		for len(rest) >= 8 {
			octets := bitmap[:min(len(rest)/8, len(bitmap))]
			simd.InRange(octets, words[rest[0]:], int64(base), int64(base+width), outside == 1)
			n, rest = n+simd.ListRows(rows[n:], octets, rest[0]), rest[8*len(octets):]
		}
	}
	for _, row := range rest {
		rows[n] = row
		n += vec.Bit(uint64(words[int(row)<<shift])-base < width) ^ outside
	}
	return rows[:n]
}
