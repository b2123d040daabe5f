package rewrite

import (
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

const (
	// A codebook holds up to maxCodes strings, of up to maxCodedBytes each.
	maxCodes      = 2048
	maxCodedBytes = 128
	// codeOverhead is what a codebook takes for a string beside its three copies.
	codeOverhead = 64
	// Codebooks take at most one part in codebookShare of a rewrite's memory.
	codebookShare = 16
)

// A codebook numbers the strings of one column, so that rows go through a split as 16-bit codes.
// Codes are several times quicker to move than strings, and smaller. It is safe for concurrent use.
//
// Once it meets a string that it has no room for, the column's later rows stay plain.
type codebook struct {
	mu sync.Mutex
	// room is the memory that is left for strings.
	room int64
	// codes is nil once the book is full.
	codes vec.ValueSet
	// offsets and text only grow. Code 0 is the empty string, which nulls take too.
	offsets []int32
	text    []byte
	// copied is the last result of entries.
	copied arrow.Array
}

func newCodebook(room int64) *codebook {
	return &codebook{room: room, codes: vec.ValueSet{"": 0}, offsets: []int32{0, 0}}
}

// encode returns a column as codes, or else as plain values.
func (b *codebook) encode(arena *vec.Arena, c vec.Column) arrow.Array {
	codes := b.lookUp(arena, c)
	if codes == nil {
		return c.Plain(arena)
	}
	if c.Entries != nil {
		byEntry := codes
		codes = vec.Alloc[uint16](arena, c.Len())
		for i, entry := range vec.Values[uint16](c.Values.Data()) {
			codes[i] = byEntry[entry]
		}
	}
	return vec.NewFixed(arrow.PrimitiveTypes.Uint16, vec.Validity(c.Values.Data()).Aligned(c.Len()), codes)
}

// lookUp returns the code of each of a column's entries, or of each row if it has none. It returns nil if the book is full.
func (b *codebook) lookUp(arena *vec.Arena, c vec.Column) []uint16 {
	b.mu.Lock()
	defer b.mu.Unlock()
	values := c.Entries
	if values == nil {
		// Coding row by row pays only to keep a column in one form, as where a small row group follows large ones.
		if values = c.Values; len(b.codes) == 1 && values.NullN() < values.Len() {
			b.codes = nil
		}
	}
	if b.codes == nil {
		return nil
	}
	codes := vec.Alloc[uint16](arena, values.Len())
	offsets, text := vec.Offsets[int32](values.Data()), vec.Buffer(values.Data(), 2)
	for i := range codes {
		value := text[offsets[i]:offsets[i+1]]
		code, found := b.codes[string(value)]
		if !found {
			if b.room -= 3*int64(len(value)) + codeOverhead; b.room < 0 || len(b.codes) == maxCodes || len(value) > maxCodedBytes {
				b.codes = nil
				return nil
			}
			code, b.text = int32(len(b.codes)), append(b.text, value...)
			b.codes[string(value)], b.offsets = code, append(b.offsets, int32(len(b.text)))
		}
		codes[i] = uint16(code)
	}
	return codes
}

// entries returns the strings, by code.
func (b *codebook) entries(dtype arrow.DataType) arrow.Array {
	b.mu.Lock()
	defer b.mu.Unlock()
	if count := len(b.offsets) - 1; b.copied == nil || b.copied.Len() < count {
		// Short strings are taken with the bytes that follow them, which in b.text another worker may be adding.
		text := append(make([]byte, 0, len(b.text)+vec.ShortString), b.text...)
		b.copied = vec.NewArray(vec.NewData(dtype, count, nil, [][]byte{vec.Raw(b.offsets), text}))
	}
	return b.copied
}
