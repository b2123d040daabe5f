package datafile

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"

	"flightd/internal/vec"
)

// tryWords tries a dictionary of at most limit entries, whose indices then replace the data page
// from start on. Floats come as their bits, which keeps NaN payloads and the sign of zero.
func tryWords[T integer](p *pages, start int, values []T, limit int) bool {
	if !vec.FindWords(&p.dictionary, values, limit) {
		return false
	}
	for _, first := range p.dictionary.Firsts {
		p.entries = append(p.entries, vec.Raw(values[first:first+1])...)
	}
	p.writeIndices(start)
	return true
}

// tryStrings is tryWords for byte arrays. It returns the entries, or nil for no dictionary.
func (p *pages) tryStrings(a arrow.Array) arrow.Array {
	if !arrow.IsBinaryLike(a.DataType().ID()) {
		return nil
	}
	entries := p.dictionary.FindStrings(&p.arena, a)
	if entries == nil {
		return nil
	}
	offsets, data := vec.Offsets[int32](entries.Data()), vec.Buffer(entries.Data(), 2)
	for i, end := range offsets[1:] {
		p.entries = append(binary.LittleEndian.AppendUint32(p.entries, uint32(end-offsets[i])), data[offsets[i]:end]...)
	}
	p.writeIndices(len(p.data))
	return entries
}

// writeIndices ends the data page at start with one bit-packed run. Compression shortens the
// long repeats.
func (p *pages) writeIndices(start int) {
	indices, width := p.dictionary.Indices, widthOf(int32(len(p.dictionary.Firsts)-1)|1)
	octets := (len(indices) + 7) / 8
	p.encoding, p.data = parquet.Encodings.RLEDict, appendPacked(appendUints(p.data[:start], width, octets<<1|1), indices, 0, 8*octets, width)
}

// readIndices fills dst with what writeIndices wrote.
func readIndices[T uint16 | int32](dst []T, src *cursor) {
	width := src.uint()
	unpack(dst, src.bytes(src.uint()>>1*width), width)
}
