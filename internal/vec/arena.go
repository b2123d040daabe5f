package vec

import (
	"bytes"
	"math/bits"
	"sync"
	"unsafe"
)

// Arena allocates arrays that are all dropped at one time. Work that makes and drops
// gigabytes of them would otherwise spend much of its time clearing and faulting in pages.
// A nil Arena takes from the heap. It is not safe for concurrent use.
type Arena struct {
	// block is made, of size bytes, by the first allocation that needs it.
	block []byte
	// used may exceed size. The excess came from the heap.
	size, used int
	// home is the pool of an arena that GetArenaFor made. Such an arena keeps its size.
	home *sync.Pool
}

var poisons bool

// Poison overwrites memory that is about to be used again, in builds with the race detector.
func Poison(memory []byte) {
	if poisons {
		copy(memory, bytes.Repeat([]byte{0xA5}, len(memory)))
	}
}

// maxIdleArenaBytes bounds a pooled arena, because a busy sync.Pool would never free one that a huge row has grown.
const maxIdleArenaBytes = 8 << 20

var idleArenas = sync.Pool{New: func() any { return new(Arena) }}

// GetArena returns an empty arena from a pool, for work that is too short to reuse one of its own.
func GetArena() *Arena { return idleArenas.Get().(*Arena) }

// sizedArenas holds arenas by the logarithm of their size.
var sizedArenas [64]sync.Pool

// GetArenaFor is GetArena for arrays of about this many bytes, of which many may be alive at once. The arena is at most
// about twice as large. It is nil for sizes that are not worth one, or too large to keep.
func GetArenaFor(bytes int64) *Arena {
	const leastBytes = 8 << 10
	if bytes < leastBytes || bytes > maxIdleArenaBytes/2 {
		return nil
	}
	class := bits.Len64(uint64(bytes + bytes/16))
	if a, ok := sizedArenas[class].Get().(*Arena); ok {
		return a
	}
	return &Arena{size: 1 << class, home: &sizedArenas[class]}
}

// Release resets an arena and returns it to its pool.
func (a *Arena) Release() {
	if a.Reset(); a.home != nil {
		a.home.Put(a)
	} else if a.size <= maxIdleArenaBytes {
		idleArenas.Put(a)
	}
}

// Empty reports whether nothing has been made in the arena.
func (a *Arena) Empty() bool { return a.used == 0 }

// Reset frees every allocation. Nothing that was made in the arena may be used after it.
func (a *Arena) Reset() {
	Poison(a.block[:min(a.used, len(a.block))])
	a.Expect(a.used)
	a.used = 0
}

// Expect makes room for this many bytes. Otherwise the arena takes from the heap until a Reset
// shows it how much is needed.
func (a *Arena) Expect(bytes int) {
	if bytes > a.size && a.home == nil {
		a.block, a.size = nil, bytes+bytes/8
	}
}

// Size returns the memory that the arena keeps.
func (a *Arena) Size() int { return a.size }

// Join returns a copy of some runs of bytes, end to end.
func (a *Arena) Join(pieces ...[]byte) []byte {
	if a == nil {
		return bytes.Join(pieces, nil) // It does not clear the memory first, as make would.
	}
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	joined := Alloc[byte](a, size)[:0]
	for _, piece := range pieces {
		joined = append(joined, piece...)
	}
	return joined
}

// Alloc returns n values of a type without pointers. They are not cleared, so the caller
// must overwrite them all.
func Alloc[T any](a *Arena, n int) []T {
	if a == nil || n == 0 {
		return make([]T, n)
	}
	const line = 64
	var zero T
	from, size := a.used, n*int(unsafe.Sizeof(zero))
	if a.used += (size + line - 1) / line * line; a.used > a.size {
		return make([]T, n)
	}
	if a.block == nil {
		a.block = make([]byte, a.size)
	}
	return View[T](a.block[from : from+size])
}
