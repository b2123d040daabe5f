package sorter

import (
	"slices"
	"sort"

	"flightd/internal/spill"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// maxReadBytes bounds what a merge holds of one run. More would only take the sort out of the processor's cache.
const maxReadBytes = 4 << 20

// fanIn returns how many of the first runs can be merged at once. It is at least two, if there are two.
func (s *Sorter) fanIn(runs []run) int {
	left := s.memory.Held() / 2
	for i, r := range runs {
		var largest int64
		for _, block := range r {
			largest = max(largest, s.cost(block.Rows, block.Bytes))
		}
		if left -= largest; left < 0 && i >= 2 {
			return i
		}
	}
	return len(runs)
}

// reduceRuns merges runs into longer ones, until all can be merged at once.
func (s *Sorter) reduceRuns() error {
	for s.fanIn(s.runs.runs) < len(s.runs.runs) {
		if s.memory.GrowOrSpill(s.blockBytes()) {
			continue
		}
		if err := s.mergePass(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sorter) mergePass() error {
	old := s.runs
	defer old.close()
	s.runs = newRunFile(old.buffer.Dir)
	for runs := old.runs; len(runs) > 0; {
		n := s.fanIn(runs)
		if err := s.merge(runs[:n], s.blockBytes(), s.runs.write); err != nil {
			return err
		}
		if err := s.runs.endRun(); err != nil {
			return err
		}
		runs = runs[n:]
	}
	return nil
}

// cursor is the part of a run that is not merged yet.
type cursor struct {
	loaded vec.Batch
	unread run
}

// merge emits the rows of runs in order, up to the limit.
//
// It works in steps, and compares no rows one by one. A step loads the front of every run, and finds the least of
// the last rows that it loaded. Nothing on disk comes before that row, so the rows up to it are sorted and emitted.
func (s *Sorter) merge(runs []run, maxBytes int64, emit func(vec.Batch) error) error {
	cursors := make([]cursor, len(runs))
	for i, r := range runs {
		cursors[i].unread = r
	}
	// Half of the memory is for these shares, and half for the block by which each run may exceed its own.
	share := min(maxReadBytes, s.memory.Held()/2/int64(len(runs)))
	for left := s.limit; left > 0 && len(cursors) > 0; {
		var bound []value.Value
		for i := range cursors {
			c := &cursors[i]
			if err := s.fill(c, share); err != nil {
				return err
			}
			if len(c.unread) == 0 {
				continue
			}
			if last := s.keysOf(c.loaded, c.loaded.Rows-1); bound == nil || s.compare(last, bound) < 0 {
				bound = last
			}
		}
		var batches []vec.Batch
		var rows int64
		for i := range cursors {
			if b := s.takeUpTo(&cursors[i], bound); b.Rows > 0 {
				batches, rows = append(batches, b), rows+int64(b.Rows)
			}
		}
		if err := s.sort(batches, left, maxBytes, emit); err != nil {
			return err
		}
		left -= rows
		cursors = slices.DeleteFunc(cursors, func(c cursor) bool { return c.loaded.Rows == 0 && len(c.unread) == 0 })
	}
	return nil
}

// fill reads blocks until the cursor holds some rows, and rows that cost this much.
func (s *Sorter) fill(c *cursor, bytes int64) error {
	n, rows, held := 0, int64(c.loaded.Rows), c.loaded.Bytes()
	for ; n < len(c.unread) && (rows == 0 || s.cost(rows, held) < bytes); n++ {
		rows, held = rows+c.unread[n].Rows, held+c.unread[n].Bytes
	}
	if n == 0 {
		return nil
	}
	b, err := spill.Read(nil, s.types, c.unread[:n])
	if err == nil && c.loaded.Rows > 0 {
		b = vec.ConcatBatches([]vec.Batch{c.loaded, b})
	}
	c.loaded, c.unread = b, c.unread[n:]
	return err
}

// takeUpTo removes the loaded rows that do not come after bound, or all if it is nil.
func (s *Sorter) takeUpTo(c *cursor, bound []value.Value) vec.Batch {
	b := c.loaded
	n := sort.Search(b.Rows, func(row int) bool { return bound != nil && s.compare(s.keysOf(b, row), bound) > 0 })
	if n == 0 {
		return vec.Batch{}
	}
	c.loaded = b.Slice(n, b.Rows)
	return b.Slice(0, n)
}
