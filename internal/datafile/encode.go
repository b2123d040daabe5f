package datafile

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"

	"flightd/internal/simd"
	"flightd/internal/vec"
)

// pages holds the uncompressed pages of one flat column chunk at a time.
type pages struct {
	encoding parquet.Encoding
	// The one data page is data followed by uncopied, which is the values' own memory. entries is
	// the dictionary page, under RLE_DICTIONARY.
	data, uncopied, entries []byte
	// offsets are those of the strings in uncopied, if it holds any.
	offsets    []int32
	dictionary vec.Dictionary

	numbers []int32
	arena   vec.Arena
}

// validValues is a flat array's valid rows, in their physical type.
type validValues struct {
	leaf
	rows    arrow.Array
	buffers [][]byte
	exact   bool
}

// dropNulls returns a's valid rows. The next call reuses their memory.
func (p *pages) dropNulls(a arrow.Array) validValues {
	p.arena.Reset()
	if valid := vec.Validity(a.Data()).Aligned(a.Len()); valid != nil {
		a = p.takeValid(a, valid)
	}
	values := validValues{leaf: standardLeaf(a.DataType()), rows: a}
	values.buffers, values.exact = values.toParquet(&p.arena, a.Data())
	return values
}

// encode fills the pages from an array and its valid rows. It returns values to collect statistics
// from: they have no nulls, and the same bounds and NaNs as the array, but may be far fewer.
func (p *pages) encode(a arrow.Array, values validValues) arrow.Array {
	p.encoding, p.entries = parquet.Encodings.Plain, p.entries[:0]
	p.data = appendLevels(p.data[:0], vec.Validity(a.Data()), values.rows.Len(), a.Len())
	if values.rows.Len() == 0 {
		return values.rows
	}
	buffers := values.buffers
	switch values.physical {
	case parquet.Types.Int32:
		encodeIntegers(p, vec.View[int32](buffers[0]))
	case parquet.Types.Int64:
		encodeIntegers(p, vec.View[int64](buffers[0]))
	case parquet.Types.Float:
		encodeFloats(p, vec.View[int32](buffers[0]))
	case parquet.Types.Double:
		encodeFloats(p, vec.View[int64](buffers[0]))
	case parquet.Types.ByteArray:
		if entries := p.tryStrings(values.rows); entries != nil {
			return entries
		}
		p.encodeLengths(vec.View[int32](buffers[0]), buffers[1])
	default:
		p.uncopied = buffers[0]
	}
	return values.rows
}

// takeValid copies the rows whose bit is set.
func (p *pages) takeValid(a arrow.Array, valid []byte) arrow.Array {
	if t, fixed := a.DataType().(arrow.FixedWidthDataType); fixed {
		switch t.BitWidth() {
		case 32:
			return vec.NewFixed(t, nil, simd.KeepSet(vec.Alloc[int32](&p.arena, a.Len()), vec.Values[int32](a.Data()), valid))
		case 64:
			return vec.NewFixed(t, nil, simd.KeepSet(vec.Alloc[int64](&p.arena, a.Len()), vec.Values[int64](a.Data()), valid))
		}
	}
	p.numbers = vec.AppendRange(p.numbers[:0], 0, int32(a.Len()))
	return vec.TakeIn(&p.arena, a, simd.KeepSet(p.numbers, p.numbers, valid))
}

// appendLevels appends the definition levels of n rows, of which count are valid, as one run.
// Bit-packed levels of one bit are Arrow's bitmap.
func appendLevels(dst []byte, valid vec.Bits, count, n int) []byte {
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0)
	if count == 0 || count == n {
		dst = appendUints(dst, n<<1, count/n)
	} else {
		dst = append(appendUints(dst, (n+7)/8<<1|1), valid.Aligned(n)...)
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// encodeIntegers takes the shortest encoding. Deltas are the quickest to try, and a dictionary
// is tried only where they leave much to gain.
func encodeIntegers[T integer](p *pages, values []T) {
	start, plain := len(p.data), vec.Raw(values)
	p.encoding, p.data = parquet.Encodings.DeltaBinaryPacked, appendDeltas(p.data, values)
	if len(p.data)-start >= len(plain) {
		p.encoding, p.data = parquet.Encodings.Plain, append(p.data[:start], plain...)
	}
	size := len(p.data) - start
	if size <= len(values) {
		return
	}
	// The most entries, as a power of two, whose page and indices beat that size.
	limit := 1 << bits.Len(uint(len(values)))
	for limit > 1 && limit*len(plain)/len(values)+len(values)*bits.Len(uint(limit-1))/8 >= size {
		limit /= 2
	}
	tryWords(p, start, values, limit)
}

func encodeFloats[T integer](p *pages, values []T) {
	if !tryWords(p, len(p.data), values, len(values)) {
		p.uncopied = vec.Raw(values)
	}
}

// encodeLengths writes DELTA_LENGTH_BYTE_ARRAY, which keeps the bytes together as Arrow does.
func (p *pages) encodeLengths(offsets []int32, data []byte) {
	lengths := reuse(&p.numbers, len(offsets)-1)
	simd.Deltas32(lengths, offsets)
	p.encoding, p.offsets = parquet.Encodings.DeltaLengthByteArray, offsets
	p.data, p.uncopied = appendDeltas(p.data, lengths), data[offsets[0]:offsets[len(lengths)]]
}
