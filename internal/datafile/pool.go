package datafile

import "sync"

// pool keeps scratch memory between calls.
type pool[T any] struct{ idle sync.Pool }

func (p *pool[T]) get() *T {
	if scratch, ok := p.idle.Get().(*T); ok {
		return scratch
	}
	return new(T)
}

// put drops memory that a huge row has grown, because a busy sync.Pool would never free it.
func (p *pool[T]) put(scratch *T, bytes int) {
	if bytes <= 2*GroupBytes {
		p.idle.Put(scratch)
	}
}

var (
	encoders pool[encoder]
	decoders pool[decoder]
)
