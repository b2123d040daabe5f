package datafile

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"
)

// A page is compressed block by block, so a huge value is copied only once. Snappy's format is a length and then
// elements, and the elements of several blocks make one valid whole.
const blockBytes, blockOverhead = 1 << 20, 16

// compress returns head and then values in Snappy, in a buffer that it reuses. Any offsets are those of the strings in values.
func (e *encoder) compress(into *[]byte, head, values []byte, offsets []int32) []byte {
	size := len(head) + len(values)
	page := binary.AppendUvarint(reuse(into, size+(size/blockBytes+3)*blockOverhead)[:0], uint64(size))
	*into = e.appendValues(appendElements(page, head), offsets, values)
	return *into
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
	if trial := len(e.prefixes.AppendElements(dst, offsets[:sampleRows+1], sample)) - len(dst); trial < len(sample)-len(sample)/8 {
		if general := len(appendElements(dst, sample)) - len(dst); trial <= general+general/2 {
			if page := e.prefixes.AppendElements(dst, offsets, data); (len(page)-len(dst))*len(sample) <= general*len(data) {
				return page
			}
		}
	}
	return appendElements(dst, data)
}
