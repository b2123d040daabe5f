package simd

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"
)

const (
	prefixTableBits = 12
	// minPrefix is the shortest copy that repays its three bytes, and the tag of the literal that follows.
	minPrefix, maxPrefix = 5, 32
	// The tag of a literal holds its length up to maxShortLiteral. Such a literal is moved as literalMove bytes.
	maxShortLiteral, literalMove = 60, 64
	// copy16Tag marks a copy whose distance has two bytes.
	copy16Tag = 2
	golden    = 0x9E3779B97F4A7C15
)

// PrefixEncoder makes Snappy elements of strings that start as earlier ones do, such as ids and labels. It looks for
// one match a value, where a general encoder looks at every byte, and the result is also faster to decode.
type PrefixEncoder struct {
	// Each table has the start of the latest value with some hash: of its first 8 bytes, its first 12, or its last 8.
	// A copy reaches back less than 64 KiB, so the low bits of a start are enough. Every match is compared.
	by8, by12, byEnd [1 << prefixTableBits]uint16
	// encoded counts the bytes of data that the elements so far stand for.
	encoded int
}

// AppendElements appends the elements of data, which starts at offsets[0]. The offsets must rise.
func (e *PrefixEncoder) AppendElements(dst []byte, offsets []int32, data []byte) []byte {
	return e.appendElements(dst, offsets, data, hasAVX2)
}

func (e *PrefixEncoder) appendElements(dst []byte, offsets []int32, data []byte, vector bool) []byte {
	*e = PrefixEncoder{}
	// Only the tag of a literal of over 256 bytes can cost more than the next copy saves.
	dst = slices.Grow(dst, len(data)+len(data)/64+2*literalMove)
	first, rows := int(offsets[0]), len(offsets)-1
	for rows > 0 && int(offsets[rows])-first+literalMove > len(data) {
		rows-- // Bytes are read past a value's end, so the last values stay literal.
	}
	for row := 0; row < rows; row++ {
		if hasAVX2 && vector {
			values, bytes := prefixesAVX2(e, dst[len(dst):cap(dst)], offsets[row:rows+1], first, data)
			if row, dst = row+values, dst[:len(dst)+bytes]; row == rows {
				break
			}
		}
		at := int(offsets[row]) - first
		if distance, n := e.match(data, at, int(offsets[row+1]-offsets[row])); distance > 0 && n >= minPrefix {
			dst = append(appendLiteral(dst, data[e.encoded:at]), byte(n-1)<<2|copy16Tag, byte(distance), byte(distance>>8))
			e.encoded = at + n
		}
	}
	return appendLiteral(dst, data[e.encoded:])
}

// match enters a value in the tables, and returns how many of its first bytes are also found some distance before it.
func (e *PrefixEncoder) match(data []byte, at, size int) (distance, n int) {
	base, tail := unsafe.Pointer(unsafe.SliceData(data)), max(size-8, 0)
	word := func(at int) uint64 { return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(base, at))[:]) }
	swap := func(table *[1 << prefixTableBits]uint16, key uint64) (earlier int) {
		slot := &table[key*golden>>(64-prefixTableBits)]
		earlier, *slot = at-int(uint16(at)-*slot), uint16(at)
		return earlier
	}
	a, b, z := word(at), word(at+8), word(at+tail)
	earlier, better, best := swap(&e.by8, a), swap(&e.by12, a*golden+b<<32), swap(&e.byEnd, z)
	// These choices are made by arithmetic, since Go would compile them as branches, which cannot be predicted.
	earlier ^= (earlier ^ better) & allIfZero(word(better)^a)
	earlier ^= (earlier ^ best) & allIfZero(word(best)^a|(word(best+tail)^z))
	same := bits.TrailingZeros64(word(earlier) ^ a)
	same += bits.TrailingZeros64(word(earlier+8)^b) & -(same / 64)
	for i := 16; i < maxPrefix && same == 8*i; i += 8 {
		same += bits.TrailingZeros64(word(earlier+i) ^ word(at+i))
	}
	return at - earlier, min(same/8, size)
}

// allIfZero returns all ones for zero, and otherwise zero.
func allIfZero(v uint64) int {
	_, borrow := bits.Sub64(v, 1, 0)
	return -int(borrow)
}

func appendLiteral(dst, text []byte) []byte {
	n := len(text) - 1
	switch {
	case n < 0:
		return dst
	case n < maxShortLiteral:
		dst = append(dst, byte(n)<<2)
	default:
		width := (bits.Len(uint(n)) + 7) / 8
		dst = append(dst, byte(maxShortLiteral-1+width)<<2)
		dst = binary.LittleEndian.AppendUint32(dst, uint32(n))[:len(dst)+width]
	}
	return append(dst, text...)
}

//go:noescape
func prefixesAVX2(e *PrefixEncoder, dst []byte, offsets []int32, first int, data []byte) (values, bytes int)
