package rewrite

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"flightd/internal/vec"
)

const (
	// spillWriteBytes is how much is gathered for one write. Small writes cost the kernel more.
	spillWriteBytes = 512 << 10
	// maxSpillBytes bounds what one write takes of a part, as that is copied outside the budget.
	maxSpillBytes = 4 << 20
)

// A piece is the encoded rows that one batch sent to one part. It is buffered or spilled.
type piece struct {
	firstID uint64
	// bytes is the size of the rows once decoded.
	rows, bytes int64
	buffered    []byte
	spilled     extent
}

func byFirstID(a, b piece) int { return cmp.Compare(a.firstID, b.firstID) }

type part struct {
	buffered, spilled []piece
	bufferedBytes     int
	// rows and bytes count all the pieces, as decoded. files is how many the part is to make.
	rows, bytes int64
	files       int
}

func (p *part) weight() int64 { return weight(p.rows, p.bytes) }

// A spiller buffers the parts that a source was split into. It is safe for concurrent use.
//
// It spills a part's pieces together, the fullest part first. So a part lies in a few long
// stretches of the disk, and is quick to read back where the system has not cached it.
type spiller struct {
	scratch scratch
	// room is the memory that is left for buffered pieces. Below 0, some must be spilled.
	room  *atomic.Int64
	mu    sync.Mutex
	parts []*part
}

// newSpiller has a part for each of these numbers of files.
func newSpiller(tempDir string, room *atomic.Int64, files []int) *spiller {
	p := &spiller{scratch: scratch{dir: tempDir}, room: room}
	for _, n := range files {
		p.parts = append(p.parts, &part{files: n})
	}
	return p
}

func (p *spiller) add(to int, next piece) {
	p.room.Add(-int64(cap(next.buffered)))
	p.mu.Lock()
	defer p.mu.Unlock()
	part := p.parts[to]
	part.buffered, part.bufferedBytes = append(part.buffered, next), part.bufferedBytes+cap(next.buffered)
	part.rows, part.bytes = part.rows+next.rows, part.bytes+next.bytes
}

// makeRoom spills until the buffered pieces fit, or there are none.
func (p *spiller) makeRoom() error {
	var buffer []byte
	for p.room.Load() < 0 {
		taken := p.takeFullest()
		if len(taken) == 0 {
			break
		}
		buffer = buffer[:0]
		for _, t := range taken {
			slices.SortFunc(t.pieces, byFirstID)
			for i, next := range t.pieces {
				t.pieces[i].buffered, t.pieces[i].spilled = nil, extent{offset: int64(len(buffer)), length: int64(len(next.buffered))}
				buffer = append(buffer, next.buffered...)
			}
		}
		at, err := p.scratch.put(buffer)
		if err != nil {
			return err
		}
		p.putBack(taken, at)
	}
	return nil
}

// spilling is pieces that are on their way from a part's buffered ones to its spilled ones.
type spilling struct {
	from   *part
	pieces []piece
}

func (p *spiller) takeFullest() (taken []spilling) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for bytes := 0; bytes < spillWriteBytes; {
		fullest := slices.MaxFunc(p.parts, func(a, b *part) int { return a.bufferedBytes - b.bufferedBytes })
		if fullest.bufferedBytes == 0 {
			break
		}
		n, freed := 0, 0
		for ; n < len(fullest.buffered) && freed < maxSpillBytes; n++ {
			freed += cap(fullest.buffered[n].buffered)
		}
		taken, bytes = append(taken, spilling{fullest, fullest.buffered[:n]}), bytes+freed
		p.room.Add(int64(freed))
		fullest.buffered, fullest.bufferedBytes = slices.Clone(fullest.buffered[n:]), fullest.bufferedBytes-freed
	}
	return taken
}

// putBack takes pieces whose extents count from the start of at.
func (p *spiller) putBack(taken []spilling, at extent) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range taken {
		for _, next := range t.pieces {
			next.spilled.file, next.spilled.offset = at.file, at.offset+next.spilled.offset
			t.from.spilled = append(t.from.spilled, next)
		}
	}
}

// take empties a part that is complete, so that its memory goes when its pieces do.
func (p *part) take() []piece {
	pieces := slices.Concat(p.spilled, p.buffered)
	p.spilled, p.buffered = nil, nil
	slices.SortFunc(pieces, byFirstID)
	return pieces
}

// fetch returns the pieces' bytes. Neighbours on disk share a read.
func fetch(arena *vec.Arena, pieces []piece) ([]run, error) {
	runs, cursors := make([]run, len(pieces)), make([]cursor, len(pieces))
	var unused []byte
	for i, p := range pieces {
		runs[i], cursors[i].rest = run{&cursors[i], int(p.rows)}, p.buffered
		if p.buffered != nil {
			continue
		}
		if len(unused) == 0 {
			stretch := p.spilled
			for _, next := range pieces[i+1:] {
				if next.spilled.file != stretch.file || next.spilled.offset != stretch.offset+stretch.length {
					break
				}
				stretch.length += next.spilled.length
			}
			var err error
			if unused, err = stretch.read(arena); err != nil {
				return nil, err
			}
		}
		cursors[i].rest, unused = unused[:p.spilled.length], unused[p.spilled.length:]
	}
	return runs, nil
}
