package wire

import (
	"math/bits"
	"sync"

	"flightd/internal/vec"
)

// Sizes are rounded up to this many significant bits, so a buffer is at most a sixteenth larger than was asked.
const sizeBits = 5

// Buffers holds the memory that frames and the bodies of messages are received into. New memory would have to be
// cleared, faulted in and collected.
var Buffers = new(Pool)

// Pool is a mem.BufferPool that does not clear its buffers. The garbage collector frees those that stay idle.
type Pool struct{ bySize [64 << sizeBits]sync.Pool }

// class returns the pool for buffers of at least this many bytes, and their capacity.
func (p *Pool) class(bytes int) (*sync.Pool, int) {
	shift := max(bits.Len(uint(bytes))-sizeBits, 0)
	steps := (bytes + 1<<shift - 1) >> shift
	return &p.bySize[shift<<(sizeBits-1)+steps], steps << shift
}

// Get returns a buffer that the caller must overwrite. Its spare capacity may hold what another client sent.
func (p *Pool) Get(bytes int) *[]byte {
	idle, capacity := p.class(bytes)
	if buffer, ok := idle.Get().(*[]byte); ok {
		*buffer = (*buffer)[:bytes]
		return buffer
	}
	return new(make([]byte, bytes, capacity))
}

// Put takes a buffer that nothing uses any more.
func (p *Pool) Put(buffer *[]byte) {
	vec.Poison(*buffer)
	if idle, capacity := p.class(cap(*buffer)); capacity == cap(*buffer) {
		idle.Put(buffer)
	}
}
