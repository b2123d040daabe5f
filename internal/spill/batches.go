package spill

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// Batches is a list of batches in temporary files, which can be read any number of times.
type Batches struct {
	// Rows and Bytes count all the batches, as decoded.
	Rows, Bytes int64

	types  []arrow.DataType
	pieces []Piece
}

// Add writes a batch that has the types of those before it. The files must stay open for as long as it is read.
// With no files, the batch is kept in memory.
func (s *Batches) Add(files *Files, e *Encoder, b vec.Batch) (err error) {
	if b.Rows == 0 {
		return nil
	}
	piece := Piece{Rows: int64(b.Rows), Bytes: b.Bytes()}
	if encoded := e.encode(b, 0, b.Rows); files == nil {
		piece.buffered = append([]byte{}, encoded...)
	} else if piece.spilled, err = files.Put(encoded); err != nil {
		return err
	}
	for _, column := range b.Columns[len(s.types):] {
		s.types = append(s.types, column.DataType())
	}
	s.pieces, s.Rows, s.Bytes = append(s.pieces, piece), s.Rows+piece.Rows, s.Bytes+piece.Bytes
	return nil
}

// Append adds the batches of another list, which have the same types.
func (s *Batches) Append(other *Batches) {
	if s.types == nil {
		s.types = other.types
	}
	s.pieces, s.Rows, s.Bytes = append(s.pieces, other.pieces...), s.Rows+other.Rows, s.Bytes+other.Bytes
}

// Each reads the rows back in order, and joins small batches.
func (s *Batches) Each(yield func(vec.Batch) error) error {
	for rest := s.pieces; len(rest) > 0; {
		n := 1
		for bytes := rest[0].Bytes; n < len(rest) && bytes+rest[n].Bytes <= writeBytes; n++ {
			bytes += rest[n].Bytes
		}
		b, err := Read(nil, s.types, rest[:n])
		if err != nil {
			return err
		}
		if err := yield(b); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}
