package datafile

import "sync"

// pool lends scratch memory for the length of a call.
type pool[T any] struct{ idle sync.Pool }

func (p *pool[T]) get() *T {
	if scratch, ok := p.idle.Get().(*T); ok {
		return scratch
	}
	return new(T)
}

// put drops what one outsized row has grown, which a busy pool would keep for ever.
func (p *pool[T]) put(scratch *T, bytes int) {
	if bytes <= 2*GroupBytes {
		p.idle.Put(scratch)
	}
}

var (
	encoders pool[encoder]
	decoders pool[decoder]
)
