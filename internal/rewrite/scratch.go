package rewrite

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
)

// A scratch file has no name, so it vanishes when it is closed or the process dies. It is made
// on first use, and is safe for concurrent use.
type scratch struct {
	dir  string
	once sync.Once
	file *os.File
	err  error
	end  atomic.Int64
}

// An extent is a place in a scratch file.
type extent struct{ offset, length int64 }

func (s *scratch) put(data []byte) (extent, error) {
	s.once.Do(func() {
		if s.file, s.err = os.CreateTemp(s.dir, "optimize-"); s.err == nil {
			s.err = os.Remove(s.file.Name())
		}
	})
	at := extent{length: int64(len(data))}
	at.offset = s.end.Add(at.length) - at.length
	err := s.err
	if err == nil {
		_, err = s.file.WriteAt(data, at.offset)
	}
	if err != nil {
		return at, fmt.Errorf("cannot spill rows to the temporary folder: %w", err)
	}
	return at, nil
}

func (s *scratch) get(at extent) ([]byte, error) {
	data := make([]byte, at.length)
	if _, err := s.file.ReadAt(data, at.offset); err != nil {
		return nil, fmt.Errorf("cannot read spilled rows back: %w", err)
	}
	return data, nil
}

func (s *scratch) close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is wanted any more.
	}
}
