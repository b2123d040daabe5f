package sorter

import (
	"sync/atomic"

	"flightd/internal/spill"
	"flightd/internal/vec"
)

// writeBytes is how much of a run is gathered for one write.
const writeBytes = 512 << 10

// A run is sorted rows on disk, in blocks that can be read one at a time.
type run []spill.Piece

// runFile writes runs to one temporary file.
type runFile struct {
	runs []run

	buffer  *spill.Buffer
	encoder spill.Encoder
	// room starts at 0, so that the buffer keeps nothing in memory when it makes room.
	room   atomic.Int64
	blocks uint64
}

func newRunFile(dir string) *runFile {
	f := new(runFile)
	f.buffer = spill.NewBuffer(dir, &f.room, 1)
	return f
}

// write adds a block to the current run.
func (f *runFile) write(b vec.Batch) error {
	f.blocks++
	f.buffer.Add(0, f.encoder.Piece(b, 0, b.Rows, f.blocks))
	if f.room.Load() > -writeBytes {
		return nil
	}
	return f.buffer.MakeRoom()
}

func (f *runFile) endRun() error {
	err := f.buffer.MakeRoom()
	if blocks := f.buffer.Parts[0].Take(); len(blocks) > 0 {
		f.runs = append(f.runs, blocks)
	}
	return err
}

func (f *runFile) close() { f.buffer.Close() }

// blockBytes is the cost of a block of a run. Smaller blocks let more runs merge at once, but each array of a
// block has a fixed cost.
func (s *Sorter) blockBytes() int64 { return max(128<<10, 8*arrayBytes*int64(len(s.types))) }
