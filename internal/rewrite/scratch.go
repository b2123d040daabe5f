package rewrite

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"flightd/internal/space"
	"flightd/internal/vec"
)

// blockBytes is the unit of reads and writes that bypass the page cache.
const blockBytes = 4096

// Scratch space is in files that have no name, so they vanish when they are closed or the process
// dies. It is safe for concurrent use. Writes to one file would take turns, so it starts another
// whenever all are busy.
type scratch struct {
	dir string
	// direct asks for files that bypass the page cache.
	direct bool

	mu   sync.Mutex
	idle []*scratchFile
}

type scratchFile struct {
	*os.File
	size   int64
	direct bool
	// staging holds a direct write.
	staging vec.Arena
}

// An extent is a place in a scratch file.
type extent struct {
	file           *scratchFile
	offset, length int64
}

func (s *scratch) put(data []byte) (at extent, err error) {
	if err = space.Require(cmp.Or(s.dir, os.TempDir()), int64(len(data))); err == nil {
		at.file, err = s.claim()
	}
	if err == nil {
		at.length = int64(len(data))
		at.offset, err = at.file.append(data)
		s.mu.Lock()
		s.idle = append(s.idle, at.file)
		s.mu.Unlock()
	}
	if err != nil {
		return at, fmt.Errorf("cannot spill rows to the temporary folder: %w", err)
	}
	return at, nil
}

func (s *scratch) claim() (*scratchFile, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.idle); n > 0 {
		f := s.idle[n-1]
		s.idle = s.idle[:n-1]
		return f, nil
	}
	file, err := os.CreateTemp(s.dir, "optimize-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &scratchFile{File: file, direct: s.direct && bypassCache(file)}, nil
}

func (f *scratchFile) append(data []byte) (offset int64, err error) {
	if f.direct {
		defer f.staging.Reset()
		blocks := alignedBlocks(&f.staging, int64(len(data)))
		clear(blocks[copy(blocks, data):])
		data = blocks
	}
	offset, f.size = f.size, f.size+int64(len(data))
	_, err = f.WriteAt(data, offset)
	return offset, err
}

func (at extent) read(arena *vec.Arena) ([]byte, error) {
	var data []byte
	var before int64
	if at.file.direct {
		before = at.offset % blockBytes
		data = alignedBlocks(arena, before+at.length)
	} else {
		data = vec.Stale[byte](arena, int(at.length))
	}
	if _, err := at.file.ReadAt(data, at.offset-before); err != nil {
		return nil, fmt.Errorf("cannot read spilled rows back: %w", err)
	}
	return data[before:][:at.length], nil
}

// alignedBlocks returns whole blocks that hold this many bytes, at an address that starts one.
func alignedBlocks(arena *vec.Arena, bytes int64) []byte {
	size := int(bytes+blockBytes-1) / blockBytes * blockBytes
	memory := vec.Stale[byte](arena, size+blockBytes)
	return memory[-uintptr(unsafe.Pointer(&memory[0]))%blockBytes:][:size]
}

func (s *scratch) close() {
	for _, f := range s.idle {
		_ = f.Close() // Nothing in it is wanted any more.
	}
	s.idle = nil
}
