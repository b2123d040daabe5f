package rewrite

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"

	"flightd/internal/space"
	"flightd/internal/vec"
)

// Scratch space is in files that have no name, so they vanish when they are closed or the process
// dies. It is safe for concurrent use. Writes to one file would take turns, so it starts another
// whenever all are busy.
type scratch struct {
	dir  string
	mu   sync.Mutex
	ends []extent // An empty extent at the end of each file that is not being written to.
}

// An extent is a place in a scratch file.
type extent struct {
	file           *os.File
	offset, length int64
}

func (s *scratch) put(data []byte) (at extent, err error) {
	if err = space.Require(cmp.Or(s.dir, os.TempDir()), int64(len(data))); err == nil {
		at, err = s.claim()
	}
	if err == nil {
		at.length = int64(len(data))
		_, err = at.file.WriteAt(data, at.offset)
		s.mu.Lock()
		s.ends = append(s.ends, extent{file: at.file, offset: at.offset + at.length})
		s.mu.Unlock()
	}
	if err != nil {
		return at, fmt.Errorf("cannot spill rows to the temporary folder: %w", err)
	}
	return at, nil
}

func (s *scratch) claim() (end extent, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.ends); n > 0 {
		end, s.ends = s.ends[n-1], s.ends[:n-1]
		return end, nil
	}
	if end.file, err = os.CreateTemp(s.dir, "optimize-"); err != nil {
		return end, err
	}
	if err := os.Remove(end.file.Name()); err != nil {
		return end, errors.Join(err, end.file.Close())
	}
	return end, nil
}

func (at extent) read(arena *vec.Arena) ([]byte, error) {
	data := vec.Stale[byte](arena, int(at.length))
	if _, err := at.file.ReadAt(data, at.offset); err != nil {
		return nil, fmt.Errorf("cannot read spilled rows back: %w", err)
	}
	return data, nil
}

func (s *scratch) close() {
	for _, end := range s.ends {
		_ = end.file.Close() // Nothing in it is wanted any more.
	}
	s.ends = nil
}
