package spill

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// A Scatterer encodes a piece for each part of a Buffer, one column at a time, so a column need only
// exist while it is in the CPU's cache. The zero Scatterer is ready to use, and reuses its memory.
type Scatterer struct {
	encoder Encoder
	types   []arrow.DataType
	// bounds says where each piece of each column starts in the encoder's bytes.
	bounds []int
}

// Expect makes room for columns of about this size.
func (s *Scatterer) Expect(bytes int) { s.encoder.out = slices.Grow(s.encoder.out, bytes) }

// Add encodes the next column, which has the rows of the pieces one after another.
func (s *Scatterer) Add(column arrow.Array, pieces []Piece) {
	s.types = append(s.types, column.DataType())
	from := 0
	for i := range pieces {
		s.bounds = append(s.bounds, len(s.encoder.out))
		s.encoder.array(column.Data(), from, from+int(pieces[i].Rows))
		from += int(pieces[i].Rows)
	}
}

// Flush gives the pieces their columns, and adds each that has rows to the part of its number.
func (s *Scatterer) Flush(pieces []Piece, to *Buffer) {
	bounds, columns := append(s.bounds, len(s.encoder.out)), make([][]byte, len(s.types))
	for part, piece := range pieces {
		if piece.Rows == 0 {
			continue
		}
		for column := range columns {
			at := column*len(pieces) + part
			columns[column] = s.encoder.out[bounds[at]:bounds[at+1]]
		}
		piece.Types, piece.buffered = s.types, bytes.Join(columns, nil)
		to.Add(part, piece)
	}
	s.encoder.out, s.types, s.bounds = s.encoder.out[:0], nil, bounds[:0]
}
