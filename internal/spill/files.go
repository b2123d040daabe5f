package spill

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

// Files stores bytes in temporary files that have no name, so they vanish when they are closed or the
// process dies. It is safe for concurrent use. The kernel serializes writes to one file, so Put
// starts another file whenever all are busy.
type Files struct {
	// Dir is the folder for the files, or empty for the system's temporary folder.
	Dir string
	// Direct asks for files that bypass the page cache.
	Direct bool

	mu   sync.Mutex
	idle []*file
}

type file struct {
	*os.File
	size   int64
	direct bool
	// staging holds the block-aligned copy that a direct write needs.
	staging vec.Arena
}

// An Extent is a place in a temporary file.
type Extent struct {
	file           *file
	offset, length int64
}

// Put stores data, and returns where it is.
func (s *Files) Put(data []byte) (at Extent, err error) {
	if err = space.Require(cmp.Or(s.Dir, os.TempDir()), int64(len(data))); err == nil {
		at.file, err = s.takeFile()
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

func (s *Files) takeFile() (*file, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.idle); n > 0 {
		f := s.idle[n-1]
		s.idle = s.idle[:n-1]
		return f, nil
	}
	f, err := os.CreateTemp(s.Dir, "optimize-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &file{File: f, direct: s.Direct && bypassCache(f)}, nil
}

func (f *file) append(data []byte) (offset int64, err error) {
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

// Read returns the stored bytes. The arena may be nil.
func (at Extent) Read(arena *vec.Arena) ([]byte, error) {
	var data []byte
	var before int64
	if at.file.direct {
		before = at.offset % blockBytes
		data = alignedBlocks(arena, before+at.length)
	} else {
		data = vec.Alloc[byte](arena, int(at.length))
	}
	if _, err := at.file.ReadAt(data, at.offset-before); err != nil {
		return nil, fmt.Errorf("cannot read spilled rows back: %w", err)
	}
	return data[before:][:at.length], nil
}

// alignedBlocks returns whole blocks that hold this many bytes, at an address that starts one.
func alignedBlocks(arena *vec.Arena, bytes int64) []byte {
	size := int(bytes+blockBytes-1) / blockBytes * blockBytes
	memory := vec.Alloc[byte](arena, size+blockBytes)
	return memory[-uintptr(unsafe.Pointer(&memory[0]))%blockBytes:][:size]
}

// Close frees the files. No Put may be under way, and no Extent may be read after it.
func (s *Files) Close() {
	for _, f := range s.idle {
		_ = f.Close() // Nothing in it is wanted any more.
	}
	s.idle = nil
}
