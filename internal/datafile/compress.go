package datafile

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
)

// A page is compressed block by block, so a huge value is copied only once. Snappy's format is a length and then
// elements, and the elements of several blocks make one valid whole.
const blockBytes, blockOverhead = 1 << 20, 16

// compress returns the data page as it is to be stored. Snappy costs time on every read, so it
// must save an eighth. A chunk's pages share one codec, so a larger dictionary page also earns it.
func (e *encoder) compress() ([]byte, compress.Compression) {
	p := &e.pages
	size := len(p.data) + len(p.uncopied)
	page := binary.AppendUvarint(reuse(&e.stored, size+(size/blockBytes+3)*blockOverhead)[:0], uint64(size))
	page = e.appendValues(appendElements(page, p.data), p.offsets, p.uncopied)
	switch {
	case len(page) <= size-size/8 || len(p.entries) > size:
		return page, compress.Codecs.Snappy
	case len(p.uncopied) == 0:
		return p.data, compress.Codecs.Uncompressed
	}
	return append(append(page[:0], p.data...), p.uncopied...), compress.Codecs.Uncompressed
}

// appendElements appends Snappy's elements for any bytes.
func appendElements(dst, data []byte) []byte {
	for block := range slices.Chunk(data, blockBytes) {
		packed := s2.EncodeSnappy(dst[len(dst):cap(dst)], block)
		_, header := binary.Uvarint(packed)
		dst = append(dst, packed[header:]...)
	}
	return dst
}

// appendValues is appendElements for bytes that may be strings with these offsets. Their prefixes alone are matched if that
// shrinks them as much as the general encoder shrinks a sample.
func (e *encoder) appendValues(dst []byte, offsets []int32, data []byte) []byte {
	const sampleRows = 512
	if len(offsets) <= 4*sampleRows || len(data) > GroupBytes {
		return appendElements(dst, data)
	}
	// The prefixes of the sample show cheaply where there is no chance. They do worse there than later, having few to match.
	sample := data[:offsets[sampleRows]-offsets[0]]
	if trial := len(e.prefixes.appendElements(dst, offsets[:sampleRows+1], sample)) - len(dst); trial < len(sample)-len(sample)/8 {
		if general := len(appendElements(dst, sample)) - len(dst); trial <= general+general/2 {
			if page := e.prefixes.appendElements(dst, offsets, data); (len(page)-len(dst))*len(sample) <= general*len(data) {
				return page
			}
		}
	}
	return appendElements(dst, data)
}
