package vec

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/simd"
)

const (
	// Values get a dictionary only if the average one comes at least minRepeats times, and the
	// first sampleValues are no more than sampleDistinct distinct ones. A shuffled array of 2,000
	// distinct values just passes the sample.
	minRepeats     = 4
	sampleValues   = 256
	sampleDistinct = 244
	// Strings of longStringBytes on average repay a dictionary of up to sampledEntries if each comes twice.
	longStringBytes = 16
	sampledEntries  = 2000
)

// Dictionary finds the distinct values of one array at a time, and gives up early if few repeat.
type Dictionary struct {
	// Indices holds each value's entry, and Firsts each entry's first value.
	Indices, Firsts []int32

	keys   []int64 // by entry
	slots  []int32 // open addressing: an entry plus one, or zero
	hashes [sampleValues]int64
	short  simd.ShortStrings
}

// FindWords reports whether it made a dictionary of at most limit entries.
func FindWords[T int32 | int64](d *Dictionary, values []T, limit int) bool {
	return build(d, len(values), min(limit, len(values)/minRepeats), func(from, to int) []T { return values[from:to] })
}

// FindStrings returns the entries of a dictionary, or nil if it made none. The array is a string
// or binary one without nulls.
func (d *Dictionary) FindStrings(arena *Arena, a arrow.Array) arrow.Array {
	offsets, data := Offsets[int32](a.Data()), Buffer(a.Data(), 2)
	if found, short := d.findShort(offsets, data); !short {
		return d.findByHash(arena, a)
	} else if !found {
		return nil
	}
	return TakeIn(arena, a, d.Firsts)
}

// mostStrings returns the most entries that a dictionary of some strings may have.
func mostStrings(offsets []int32) int {
	n := len(offsets) - 1
	if int(offsets[n]-offsets[0]) >= n*longStringBytes && n >= sampleValues {
		return max(n/minRepeats, min(n/2, sampledEntries))
	}
	return n / minRepeats
}

// findShort compares whole strings in vector registers. If it cannot, short is false.
func (d *Dictionary) findShort(offsets []int32, data []byte) (found, short bool) {
	n, short := len(offsets)-1, true
	found = d.fill(n, mostStrings(offsets), d.short.Reset, func(from, to, _ int) bool {
		short = d.short.Number(d.Indices, offsets, data, from, to)
		d.Firsts = append(d.Firsts, d.short.Firsts()[len(d.Firsts):]...)
		return short
	})
	return found, short
}

func (d *Dictionary) findByHash(arena *Arena, a arrow.Array) arrow.Array {
	offsets, data := Offsets[int32](a.Data()), Buffer(a.Data(), 2)
	if !build(d, a.Len(), mostStrings(offsets), func(from, to int) []int64 {
		hashStrings(d.hashes[:to-from], offsets[from:to+1], data)
		return d.hashes[:to-from]
	}) {
		return nil
	}
	entries := TakeIn(arena, a, d.Firsts)
	if !d.reproduces(arena, entries, offsets, data) {
		return nil
	}
	return entries
}

// reproduces reports whether the entries give the strings back. They do unless two share a hash.
func (d *Dictionary) reproduces(arena *Arena, entries arrow.Array, offsets []int32, data []byte) bool {
	reproduced := TakeIn(arena, entries, d.Indices).Data()
	var differs int32
	for i, offset := range Offsets[int32](reproduced) {
		differs |= offset ^ (offsets[i] - offsets[0])
	}
	return differs == 0 && bytes.Equal(Buffer(reproduced, 2), data[offsets[0]:offsets[len(offsets)-1]])
}

// build reports whether n values have at most limit distinct keys. keysOf returns those of a
// range of values.
func build[T int32 | int64](d *Dictionary, n, limit int, keysOf func(from, to int) []T) bool {
	return d.fill(n, limit, func(limit int) {
		d.slots, d.keys = append(d.slots[:0], make([]int32, 2<<bits.Len(uint(limit)))...), d.keys[:0]
	}, func(from, to, limit int) bool {
		add(d, from, keysOf(from, to), limit)
		return true
	})
}

// fill reports whether n values earn a dictionary of at most limit entries. After start, it has number extend Indices and
// Firsts for one range of values after another, unless that returns false. Both are told the final limit.
func (d *Dictionary) fill(n, limit int, start func(limit int), number func(from, to, limit int) bool) bool {
	if limit == 0 {
		return false
	}
	d.Indices, d.Firsts = slices.Grow(d.Indices[:0], n)[:n], d.Firsts[:0]
	start(limit)
	for from := 0; from < n; from += sampleValues {
		if !number(from, min(from+sampleValues, n), limit) || len(d.Firsts) > limit || from == 0 && len(d.Firsts) > sampleDistinct {
			return false
		}
	}
	return true
}

// add looks up the keys of the values that start at from. It stops once it is over the limit.
func add[T int32 | int64](d *Dictionary, from int, keys []T, limit int) {
	const golden = 0x9E3779B97F4A7C15
	slots, known, indices := d.slots, d.keys, d.Indices[from:][:len(keys)]
	mask := uint64(len(slots) - 1)
	shift := bits.LeadingZeros64(mask) & 63
	for i, key := range keys {
		at := uint64(key) * golden >> shift
		for slots[at] != 0 && known[slots[at]-1] != int64(key) {
			at = (at + 1) & mask
		}
		if slots[at] == 0 {
			known, d.Firsts = append(known, int64(key)), append(d.Firsts, int32(from+i))
			if slots[at] = int32(len(known)); len(known) > limit {
				break
			}
		}
		indices[i] = slots[at] - 1
	}
	d.keys = known
}
