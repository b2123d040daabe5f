package datafile

import (
	"bytes"
	"hash/maphash"
	"math/bits"

	"flightd/internal/vec"
)

const (
	// A chunk gets a dictionary only if the average value comes at least minRepeats times, and
	// its first sampleValues values are no more than sampleDistinct distinct ones. A shuffled
	// chunk of 2,000 distinct values just passes the sample.
	minRepeats     = 4
	sampleValues   = 256
	sampleDistinct = 244
)

var stringSeed = maphash.MakeSeed()

// dictionary finds the distinct values of one chunk at a time.
type dictionary struct {
	// indices holds each value's entry, and firsts each entry's first value.
	indices, firsts []int32

	keys   []int64 // by entry
	slots  []int32 // open addressing: an entry plus one, or zero
	hashes []int64
}

// build reports whether n values have at most limit distinct keys. keysOf returns those of a
// range of values.
func build[T integer](d *dictionary, n, limit int, keysOf func(from, to int) []T) bool {
	if limit = min(limit, n/minRepeats); limit == 0 {
		return false
	}
	clear(reuse(&d.slots, 2<<bits.Len(uint(limit))))
	reuse(&d.indices, n)
	d.firsts, d.keys = d.firsts[:0], d.keys[:0]
	for from := 0; from < n; from += sampleValues {
		add(d, from, keysOf(from, min(from+sampleValues, n)), limit)
		if len(d.keys) > limit || from == 0 && len(d.keys) > sampleDistinct {
			return false
		}
	}
	return true
}

// add looks up the keys of the values that start at from. It stops once it is over the limit.
func add[T integer](d *dictionary, from int, keys []T, limit int) {
	const golden = 0x9E3779B97F4A7C15
	slots, known, indices := d.slots, d.keys, d.indices[from:][:len(keys)]
	mask := uint64(len(slots) - 1)
	shift := bits.LeadingZeros64(mask) & 63
	for i, key := range keys {
		at := uint64(key) * golden >> shift
		for slots[at] != 0 && known[slots[at]-1] != int64(key) {
			at = (at + 1) & mask
		}
		if slots[at] == 0 {
			known, d.firsts = append(known, int64(key)), append(d.firsts, int32(from+i))
			if slots[at] = int32(len(known)); len(known) > limit {
				break
			}
		}
		indices[i] = slots[at] - 1
	}
	d.keys = known
}

// appendWords tries a dictionary of at most limit entries, and appends its PLAIN page if it works.
// Floats come as their bits, which keeps NaN payloads and the sign of zero.
func appendWords[T integer](d *dictionary, dst []byte, values []T, limit int) ([]byte, bool) {
	if !build(d, len(values), limit, func(from, to int) []T { return values[from:to] }) {
		return dst, false
	}
	for _, first := range d.firsts {
		dst = append(dst, vec.Raw(values[first:first+1])...)
	}
	return dst, true
}

// appendStrings is appendWords for byte arrays.
func (d *dictionary) appendStrings(dst []byte, offsets []int32, data []byte) ([]byte, bool) {
	n := len(offsets) - 1
	value := func(i int) []byte { return data[offsets[i]:offsets[i+1]] }
	hashesOf := func(from, to int) []int64 {
		hashes := reuse(&d.hashes, to-from)
		for i := range hashes {
			hashes[i] = int64(maphash.Bytes(stringSeed, value(from+i)))
		}
		return hashes
	}
	if !build(d, n, n, hashesOf) {
		return dst, false
	}
	for i, entry := range d.indices {
		if !bytes.Equal(value(i), value(int(d.firsts[entry]))) {
			return dst, false // Two strings share a hash.
		}
	}
	for _, first := range d.firsts {
		entry := value(int(first))
		dst = append(append(dst, vec.Raw([]int32{int32(len(entry))})...), entry...)
	}
	return dst, true
}

// width returns the bits in an index.
func (d *dictionary) width() int { return widthOf(int32(len(d.firsts)-1) | 1) }

// appendIndices appends the indices as RLE_DICTIONARY, in one bit-packed run. Compression
// shortens the long repeats.
func (d *dictionary) appendIndices(dst []byte) []byte {
	octets := (len(d.indices) + 7) / 8
	return appendPacked(appendUints(dst, d.width(), octets<<1|1), d.indices, 8*octets, d.width())
}

// readIndices fills dst with what appendIndices wrote.
func readIndices(dst []int32, src *cursor) {
	width := src.uint()
	unpack(dst, src.bytes(src.uint()>>1*width), width)
}
