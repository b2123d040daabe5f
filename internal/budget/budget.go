// Package budget divides the process's memory. Work reserves memory before it allocates it, and
// the cache has what is not reserved.
package budget

import (
	"math"
	"slices"
	"sync"
	"time"
)

// MinBytes is the smallest budget that flightd works in.
const MinBytes = 128 << 20

// fixedBytes is set aside for the runtime, Badger, gRPC and the manifest's heads.
const fixedBytes = 56 << 20

// Budget is two pools, so that a call never queues behind an OPTIMIZE.
type Budget struct {
	// Calls is for work that cannot run with less than it asks for, and waits for that much.
	Calls *Pool
	// Spillable is for work that can run with less than it asks for, by spilling to disk.
	Spillable *Pool
	// AdmissionTimeout is how long a call waits before it is refused. Set it before use.
	AdmissionTimeout time.Duration

	total int64

	// mu protects the pools and their reservations.
	mu       sync.Mutex
	onChange func(free int64)
}

// New divides the memory of the whole process.
func New(bytes int64) *Budget {
	// The rest is room for garbage; with less, the collector would run all the time.
	live := (bytes - fixedBytes) / 10 * 7
	b := &Budget{AdmissionTimeout: time.Minute, total: bytes, onChange: func(int64) {}}
	b.Calls = &Pool{budget: b, size: live / 10 * 4}
	b.Spillable = &Pool{budget: b, size: live / 10 * 6}
	return b
}

// Total returns the memory of the whole process.
func (b *Budget) Total() int64 { return b.total }

// MaxBatchBytes is the most that one uploaded batch may hold.
func (b *Budget) MaxBatchBytes() int { return int(min(b.total/3, math.MaxInt32)) }

// MaxPooledBytes is the largest uploaded batch whose memory is kept for another. Until then it counts as garbage.
func (b *Budget) MaxPooledBytes() int { return b.MaxBatchBytes() / 8 }

// Watch calls onChange with the bytes that are not reserved, now and whenever they change.
func (b *Budget) Watch(onChange func(free int64)) {
	b.Calls.change(func() { b.onChange = onChange })
}

// Pool is memory that reservations draw on. It is safe for concurrent use.
type Pool struct {
	budget *Budget
	size   int64
	// used includes what calls hold beyond the pool's size.
	used int64
	// excess holds, for each purpose, the one call that took more than the pool had free, and how much.
	excess [purposes]excess
	// waiting is in order of arrival. A waiter that fits passes those that do not.
	waiting []*waiter
}

type excess struct {
	call  *account
	bytes int64
}

type waiter struct {
	purpose Purpose
	// take takes the memory if it can. It runs under the budget's lock.
	take func() bool
	done chan struct{}
}

// Size returns the memory that is set aside for the pool.
func (p *Pool) Size() int64 { return p.size }

// Used returns what is reserved, which may be more than Size.
func (p *Pool) Used() int64 { return locked(p, func() int64 { return p.used }) }

// Free returns how much more fits in the pool.
func (p *Pool) Free() int64 { return locked(p, p.free) }

// free does not count the excess, so that one large batch does not block every small call.
func (p *Pool) free() int64 {
	free := p.size - p.used
	for _, e := range p.excess {
		free += e.bytes
	}
	return max(0, free)
}

// Contended reports whether any work is waiting.
func (p *Pool) Contended() bool { return locked(p, func() bool { return len(p.waiting) > 0 }) }

// ContendedFor reports whether work of one purpose is waiting.
func (p *Pool) ContendedFor(purpose Purpose) bool {
	return locked(p, func() bool { return p.hasWaiter(purpose) })
}

func (p *Pool) hasWaiter(purpose Purpose) bool {
	return slices.ContainsFunc(p.waiting, func(w *waiter) bool { return w.purpose == purpose })
}

func locked[T any](p *Pool, read func() T) T {
	p.budget.mu.Lock()
	defer p.budget.mu.Unlock()
	return read()
}

// change alters what is reserved, and serves the waiters who then fit.
func (p *Pool) change(alter func()) {
	b := p.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	alter()
	p.waiting = slices.DeleteFunc(p.waiting, func(w *waiter) bool {
		served := w.take()
		if served {
			close(w.done)
		}
		return served
	})
	b.onChange(b.Calls.size - b.Calls.used + b.Spillable.size - b.Spillable.used)
}
