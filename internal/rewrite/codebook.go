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
	dtype arrow.DataType

	mu sync.Mutex
	// room is the memory that is left for strings.
	room int64
	// codes is nil once the book is full.
	codes vec.ValueSet
	// offsets and text only grow. Code 0 is the empty string, which nulls take too.
	offsets []int32
	text    []byte
	// entries is a copy of the strings, as of the last call of column.
	entries arrow.Array
}

func newCodebook(dtype arrow.DataType, room int64) *codebook {
	return &codebook{dtype: dtype, room: room, codes: vec.ValueSet{"": 0}, offsets: []int32{0, 0}}
}

// encode returns a column as codes, or else as plain values. A nil codebook makes no codes.
func (b *codebook) encode(arena *vec.Arena, c vec.Column) arrow.Array {
	if b == nil {
		return c.Plain(arena)
	}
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

// holds reports whether an array of the codebook's column is codes.
func (b *codebook) holds(a arrow.Array) bool { return b != nil && a.DataType().ID() == arrow.UINT16 }

// column returns an array of the codebook's column, with its entries if it is codes.
func (b *codebook) column(a arrow.Array) vec.Column {
	if !b.holds(a) {
		return vec.ColumnOf(a)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if count := len(b.offsets) - 1; b.entries == nil || b.entries.Len() < count {
		// Short strings are taken with the bytes that follow them, which in b.text another worker may be adding.
		text := append(make([]byte, 0, len(b.text)+vec.ShortString), b.text...)
		b.entries = vec.NewArray(vec.NewData(b.dtype, count, nil, [][]byte{vec.Raw(b.offsets), text}))
	}
	return vec.Column{Type: b.dtype, Values: a, Entries: b.entries}
}

// codebooks has an entry for each column of a whole batch, which is nil if the column is always plain.
type codebooks []*codebook

// columns returns a whole batch's columns.
func (books codebooks) columns(b vec.Batch) vec.Columns {
	c := vec.ColumnsOf(b)
	for i := range min(len(books), len(b.Columns)) {
		c.Columns[i] = books[i].column(b.Columns[i])
	}
	return c
}

// plainBytes returns the size of a whole batch once it is decoded.
func (books codebooks) plainBytes(b vec.Batch) int64 {
	return sum(books.columns(b).Columns, func(c vec.Column) int64 { return plainBytes(c, 0, b.Rows) })
}

// plainBytes returns the size of the rows in [from, to) of a column that a codebook made, once they are decoded.
func plainBytes(c vec.Column, from, to int) int64 {
	bytes := vec.RangeBytes(c.Values.Data(), from, to)
	if c.Entries == nil {
		return bytes
	}
	offsets := vec.Offsets[int32](c.Entries.Data())
	for _, code := range vec.Values[uint16](c.Values.Data())[from:to] {
		bytes += int64(offsets[code+1] - offsets[code])
	}
	return bytes + 2*int64(to-from) // An offset has 2 bytes more than a code.
}
