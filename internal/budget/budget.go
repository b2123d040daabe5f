// Package budget shares the process's memory among uploads, scans, rewrites and the cache.
package budget

import (
	"context"
	"slices"
	"sync"
	"time"

	"flightd/internal/fault"
)

// MinBytes is the smallest budget that flightd works in.
const MinBytes = 128 << 20

// fixedBytes is set aside for the runtime, Badger, gRPC and the manifest's heads.
const fixedBytes = 56 << 20

// Budget gives each kind of work memory of its own, so that a scan never queues behind an
// OPTIMIZE. The cache has whatever they are not using.
//
// Work that needs several takes them in the order Filters, Messages, Scans, Uploads.
type Budget struct {
	// Upkeep serves background rewrites while Rewrites has none to lend. Uploads holds rows on
	// their way to files.
	Rewrites, Upkeep, Uploads *Lane
	// Messages holds what is being received and decoded. Filters holds parsed requests and upserts' keys.
	Scans, Messages, Filters *Pool
	// Queue is how long any work but a rewrite waits before it is refused. Set it before use.
	Queue time.Duration

	total, live int64

	mu       sync.Mutex
	onChange func(free int64)
}

// New divides the memory of the whole process.
func New(bytes int64) *Budget {
	// The rest is room for garbage; with less, the collector would run all the time.
	live := (bytes - fixedBytes) / 10 * 7
	b := &Budget{Queue: time.Minute, total: bytes, live: live, onChange: func(int64) {}}
	part := func(name string, percent int64) share {
		return share{budget: b, name: name, size: live / 100 * percent}
	}
	b.Rewrites = &Lane{share: part("rewrites", 55)}
	b.Upkeep = &Lane{share: part("background rewrites", 5)}
	b.Uploads = &Lane{share: part("uploads", 20)}
	b.Scans = &Pool{share: part("scans", 10)}
	b.Messages = &Pool{share: part("incoming batches", 5)}
	b.Filters = &Pool{share: part("filters and upsert keys", 5)}
	return b
}

// Total returns the memory of the whole process.
func (b *Budget) Total() int64 { return b.total }

// Watch calls onChange with the bytes that no work holds, now and whenever they change.
func (b *Budget) Watch(onChange func(free int64)) {
	b.change(func() { b.onChange = onChange })
}

// Contended reports whether any work but a rewrite is waiting.
func (b *Budget) Contended() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.Uploads.waiting)+len(b.Scans.waiting)+len(b.Messages.waiting)+len(b.Filters.waiting) > 0
}

// sum adds up a measure of the pools.
func (b *Budget) sum(of func(*Pool) int64) int64 { return of(b.Scans) + of(b.Messages) + of(b.Filters) }

// change alters what is held, and serves the waiters who then fit.
func (b *Budget) change(alter func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	alter()
	b.Rewrites.serve()
	b.Upkeep.serve()
	b.Uploads.serve()
	for _, pool := range []*Pool{b.Scans, b.Messages, b.Filters} {
		pool.waiting = slices.DeleteFunc(pool.waiting, (*waiter).served)
	}
	b.onChange(b.live - b.Rewrites.used - b.Upkeep.used - b.Uploads.used - b.sum(func(p *Pool) int64 { return p.used + p.overdrawn }))
}

// share is the memory of one kind of work.
type share struct {
	budget     *Budget
	name       string
	size, used int64
	// overdrawn is what a pool holds beyond used.
	overdrawn int64
	waiting   []*waiter
}

// Size returns the memory that is set aside for this kind of work.
func (s *share) Size() int64 { return s.size }

// Used returns what this kind of work holds.
func (s *share) Used() int64 {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	return s.used + s.overdrawn
}

type waiter struct {
	// take takes the memory if it can. It runs under the budget's lock.
	take func() bool
	done chan struct{}
}

func (w *waiter) served() bool {
	ok := w.take()
	if ok {
		close(w.done)
	}
	return ok
}

// await queues until take succeeds.
func (s *share) await(ctx context.Context, take func() bool) (err error) {
	b, w := s.budget, &waiter{take, make(chan struct{})}
	b.change(func() { s.waiting = append(s.waiting, w) })
	select {
	case <-w.done:
		return nil
	default:
	}
	var late <-chan time.Time
	if s != &b.Rewrites.share {
		late = time.After(b.Queue)
	}
	select {
	case <-w.done:
		return nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-late:
		err = fault.Exhausted("the server is busy: its memory for %s was still taken after %v; try again, or give it more --memory", s.name, b.Queue)
	}
	b.change(func() {
		if i := slices.Index(s.waiting, w); i >= 0 {
			s.waiting = slices.Delete(s.waiting, i, i+1)
		} else {
			err = nil // It was served meanwhile.
		}
	})
	return err
}
