package datafile

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"
)

// Snappy's elements, and their limits.
const (
	literalTag, copyTag = 0, 2
	maxShortLiteral     = 60
	maxCopy             = 64
	// minCopy is the shortest copy that repays its three bytes, and the tag of the literal that follows.
	minCopy = 5
)

const (
	prefixTableBits = 12
	// prefixRows is how many values are looked up before any is written, so that their loads overlap.
	prefixRows = 256
	// probedBytes is how much of a value is compared without a branch.
	probedBytes = 16
)

// prefixEncoder makes Snappy elements of strings that start as earlier ones do, such as ids and labels. It looks for
// one match a value, where a general encoder looks at every byte, and the result is also faster to decode.
type prefixEncoder struct {
	// Each table has the start of the latest value with some hash: of its first 8 bytes, its first 12, or its last 8.
	by8, by12, byEnd [1 << prefixTableBits]int32
	matches          [prefixRows]prefixMatch
}

// prefixMatch says that a value's first bytes, up to probedBytes, are also found some distance before it.
type prefixMatch struct{ distance, bytes uint16 }

// appendElements appends the elements of data, which starts at offsets[0].
func (e *prefixEncoder) appendElements(dst []byte, offsets []int32, data []byte) []byte {
	*e = prefixEncoder{}
	first, rows := offsets[0], len(offsets)-1
	for rows > 0 && int(offsets[rows]-first)+probedBytes > len(data) {
		rows-- // Words are read past a value's end, so the last values stay literal.
	}
	written := 0
	for from := 0; from < rows; from += prefixRows {
		bounds := offsets[from : min(from+prefixRows, rows)+1]
		e.find(bounds, first, data)
		for i, m := range e.matches[:len(bounds)-1] {
			at, size, n := int(bounds[i]-first), min(int(bounds[i+1]-bounds[i]), maxCopy), int(m.bytes)
			for more := n == probedBytes; more && n < size; {
				same := bits.TrailingZeros64(binary.LittleEndian.Uint64(data[at+n:])^binary.LittleEndian.Uint64(data[at+n-int(m.distance):])) / 8
				n, more = n+same, same == 8
			}
			if n = min(n, size); n < minCopy {
				continue
			}
			if pending := at - written; uint(pending-1) < 16 && cap(dst)-len(dst) > 16 {
				out := dst[len(dst):][:17]
				out[0], *(*[16]byte)(out[1:]) = byte(pending-1)<<2|literalTag, [16]byte(data[written:])
				dst = dst[:len(dst)+1+pending]
			} else {
				dst = appendLiteral(dst, data[written:at])
			}
			dst, written = append(dst, byte(n-1)<<2|copyTag, byte(m.distance), byte(m.distance>>8)), at+n
		}
	}
	return appendLiteral(dst, data[written:])
}

// find fills in the matches of some values, each of which has probedBytes of data after its end.
func (e *prefixEncoder) find(bounds []int32, first int32, data []byte) {
	base := unsafe.Pointer(unsafe.SliceData(data))
	word := func(at int) uint64 { return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(base, at))[:]) }
	const golden, shift = 0x9E3779B97F4A7C15, 64 - prefixTableBits
	for i := range e.matches[:len(bounds)-1] {
		at, tail := int(bounds[i]-first), max(int(bounds[i+1]-bounds[i])-8, 0)
		a, b, z := word(at), word(at+8), word(at+tail)
		by8, by12, byEnd := &e.by8[a*golden>>shift], &e.by12[(a*golden+b<<32)*golden>>shift], &e.byEnd[z*golden>>shift]
		earlier, better, best := int(*by8), int(*by12), int(*byEnd)
		*by8, *by12, *byEnd = int32(at), int32(at), int32(at)
		// These choices are made by arithmetic, since Go would compile them as branches, which cannot be predicted.
		earlier ^= (earlier ^ better) & allIfZero(word(better)^a)
		earlier ^= (earlier ^ best) & allIfZero(word(best)^a|(word(best+tail)^z)|uint64(at-best)>>16)
		same := bits.TrailingZeros64(word(earlier) ^ a)
		same += bits.TrailingZeros64(word(earlier+8)^b) & -(same / 64)
		if uint(at-earlier-1) >= math.MaxUint16 {
			same = 0
		}
		e.matches[i] = prefixMatch{uint16(at - earlier), uint16(same >> 3)}
	}
}

// allIfZero returns all ones for zero, and otherwise zero.
func allIfZero(v uint64) int {
	_, borrow := bits.Sub64(v, 1, 0)
	return -int(borrow)
}

// appendLiteral appends an element that holds text as it is.
func appendLiteral(dst, text []byte) []byte {
	n := len(text) - 1
	switch {
	case n < 0:
		return dst
	case n < maxShortLiteral:
		dst = append(dst, byte(n)<<2|literalTag)
	default:
		width := (bits.Len(uint(n)) + 7) / 8
		dst = append(dst, byte(maxShortLiteral-1+width)<<2|literalTag)
		dst = binary.LittleEndian.AppendUint32(dst, uint32(n))[:len(dst)+width]
	}
	return append(dst, text...)
}
