// Package spill holds rows that are divided into parts until each part is needed: in memory while
// there is room, and otherwise in temporary files.
package spill

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

const (
	// writeBytes is how much is gathered for one write. Small writes cost the kernel more.
	writeBytes = 512 << 10
	// maxPartWriteBytes bounds what one write takes from a part, since the write's copy of it is
	// not counted against the Buffer's room.
	maxPartWriteBytes = 4 << 20
)

// A Piece is the encoded rows that one batch sent to one part. It is either buffered or spilled.
type Piece struct {
	// FirstID orders a part's pieces, whatever order they were added in.
	FirstID uint64
	// Bytes is the size of the rows once decoded.
	Rows, Bytes int64
	// Types are those of the columns, if a Scatterer made the piece.
	Types []arrow.DataType

	buffered []byte
	spilled  Extent
}

func byFirstID(a, b Piece) int { return cmp.Compare(a.FirstID, b.FirstID) }

// A Part is the rows that will be read back together.
type Part struct {
	// Rows and Bytes count all the pieces, as decoded.
	Rows, Bytes int64

	buffered, spilled []Piece
	bufferedBytes     int
}

// A Buffer holds parts. It is safe for concurrent use, and its owner calls Close.
//
// It spills many pieces of a part at once, the fullest part first. So a part lies in a few long
// ranges of the disk, and is quick to read back even if the system has not cached it.
type Buffer struct {
	Files
	Parts []*Part

	room    *atomic.Int64
	partsMu sync.Mutex
}

// NewBuffer returns this many empty parts, which spill to dir. room is the memory that is left for
// buffered pieces, and several Buffers may share it.
func NewBuffer(dir string, room *atomic.Int64, parts int) *Buffer {
	b := &Buffer{Files: Files{Dir: dir}, room: room}
	for range parts {
		b.Parts = append(b.Parts, new(Part))
	}
	return b
}

// Add buffers a piece. This may take the room below 0, so MakeRoom should follow.
func (b *Buffer) Add(part int, piece Piece) {
	b.room.Add(-int64(cap(piece.buffered)))
	b.partsMu.Lock()
	defer b.partsMu.Unlock()
	p := b.Parts[part]
	p.buffered, p.bufferedBytes = append(p.buffered, piece), p.bufferedBytes+cap(piece.buffered)
	p.Rows, p.Bytes = p.Rows+piece.Rows, p.Bytes+piece.Bytes
}

// MakeRoom spills until the buffered pieces fit, or there are none.
func (b *Buffer) MakeRoom() error {
	var data []byte
	for b.room.Load() < 0 {
		taken := b.takeFullest()
		if len(taken) == 0 {
			break
		}
		data = data[:0]
		for _, t := range taken {
			slices.SortFunc(t.pieces, byFirstID)
			for i, piece := range t.pieces {
				t.pieces[i].buffered, t.pieces[i].spilled = nil, Extent{offset: int64(len(data)), length: int64(len(piece.buffered))}
				data = append(data, piece.buffered...)
			}
		}
		at, err := b.Put(data)
		if err != nil {
			return err
		}
		b.addSpilled(taken, at)
	}
	return nil
}

// spilling is some pieces of a part that are being written.
type spilling struct {
	from   *Part
	pieces []Piece
}

// takeFullest removes enough buffered pieces for one write, from the parts that have the most.
func (b *Buffer) takeFullest() (taken []spilling) {
	b.partsMu.Lock()
	defer b.partsMu.Unlock()
	for bytes := 0; bytes < writeBytes; {
		fullest := slices.MaxFunc(b.Parts, func(a, b *Part) int { return a.bufferedBytes - b.bufferedBytes })
		if fullest.bufferedBytes == 0 {
			break
		}
		n, freed := 0, 0
		for ; n < len(fullest.buffered) && freed < maxPartWriteBytes; n++ {
			freed += cap(fullest.buffered[n].buffered)
		}
		taken, bytes = append(taken, spilling{fullest, fullest.buffered[:n]}), bytes+freed
		b.room.Add(int64(freed))
		fullest.buffered, fullest.bufferedBytes = slices.Clone(fullest.buffered[n:]), fullest.bufferedBytes-freed
	}
	return taken
}

// addSpilled returns written pieces to their parts. Their offsets count from the start of at.
func (b *Buffer) addSpilled(taken []spilling, at Extent) {
	b.partsMu.Lock()
	defer b.partsMu.Unlock()
	for _, t := range taken {
		for _, piece := range t.pieces {
			piece.spilled.file, piece.spilled.offset = at.file, at.offset+piece.spilled.offset
			t.from.spilled = append(t.from.spilled, piece)
		}
	}
}

// Take empties a complete part and returns its pieces in order. Their memory is freed when the
// caller drops them.
func (p *Part) Take() []Piece {
	pieces := slices.Concat(p.spilled, p.buffered)
	p.spilled, p.buffered = nil, nil
	slices.SortFunc(pieces, byFirstID)
	return pieces
}

// Read joins the rows of pieces, whose columns have these types, in one batch. The arena may be nil.
func Read(arena *vec.Arena, types []arrow.DataType, pieces []Piece) (vec.Batch, error) {
	segments, err := fetch(arena, pieces)
	if err != nil {
		return vec.Batch{}, err
	}
	return decodePieces(arena, types, segments), nil
}

// fetch returns the pieces' bytes. Neighbours on disk share a read.
func fetch(arena *vec.Arena, pieces []Piece) ([]segment, error) {
	segments, cursors := make([]segment, len(pieces)), make([]cursor, len(pieces))
	var unused []byte
	for i, p := range pieces {
		segments[i], cursors[i].rest = segment{&cursors[i], int(p.Rows)}, p.buffered
		if p.buffered != nil {
			continue
		}
		if len(unused) == 0 {
			span := p.spilled
			for _, next := range pieces[i+1:] {
				if next.spilled.file != span.file || next.spilled.offset != span.offset+span.length {
					break
				}
				span.length += next.spilled.length
			}
			var err error
			if unused, err = span.Read(arena); err != nil {
				return nil, err
			}
		}
		cursors[i].rest, unused = unused[:p.spilled.length], unused[p.spilled.length:]
	}
	return segments, nil
}
