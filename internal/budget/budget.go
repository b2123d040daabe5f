// Package budget shares the process's memory among uploads, scans, rewrites and the cache.
package budget

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// MinBytes is the smallest budget that flightd works in.
const MinBytes = 128 << 20

// fixedBytes is set aside for the runtime, Badger, gRPC and the manifest's heads.
const fixedBytes = 48 << 20

// Budget gives each kind of work a lane of its own, so that a scan never queues behind an
// OPTIMIZE. The cache has whatever the lanes are not using.
type Budget struct {
	Rewrites, Uploads, Scans *Lane

	mu       sync.Mutex
	free     int64
	onChange func(free int64)
}

// New divides the memory of the whole process.
func New(bytes int64) *Budget {
	// The rest is room for garbage; with less, the collector would run all the time.
	live := (bytes - fixedBytes) / 10 * 7
	b := &Budget{free: live, onChange: func(int64) {}}
	lane := func(percent int64) *Lane {
		size := live / 100 * percent
		return &Lane{budget: b, size: size, room: semaphore.NewWeighted(size)}
	}
	b.Rewrites, b.Uploads, b.Scans = lane(55), lane(25), lane(10)
	return b
}

// Watch calls onChange with the bytes that no lane holds, now and whenever they change.
func (b *Budget) Watch(onChange func(free int64)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.onChange = onChange
	onChange(b.free)
}

func (b *Budget) add(bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free += bytes
	b.onChange(b.free)
}

// Lane is the memory of one kind of work. A job that holds some must not wait for more.
type Lane struct {
	budget *Budget
	size   int64
	room   *semaphore.Weighted
	used   atomic.Int64
}

// Size returns the most that the lane grants.
func (l *Lane) Size() int64 { return l.size }

// Used returns what the lane has granted and not got back.
func (l *Lane) Used() int64 { return l.used.Load() }

func (l *Lane) hold(bytes int64) {
	l.used.Add(bytes)
	l.budget.add(-bytes)
}

// Reserve waits its turn for bytes, or for the whole lane if that is less.
// It returns what it granted, for Release.
func (l *Lane) Reserve(ctx context.Context, bytes int64) (int64, error) {
	bytes = min(bytes, l.size)
	if err := l.room.Acquire(ctx, bytes); err != nil {
		return 0, err
	}
	l.hold(bytes)
	return bytes, nil
}

// TryReserve grants bytes only if they are free now.
func (l *Lane) TryReserve(bytes int64) bool {
	ok := l.room.TryAcquire(bytes)
	if ok {
		l.hold(bytes)
	}
	return ok
}

// Release returns granted bytes.
func (l *Lane) Release(bytes int64) {
	l.hold(-bytes)
	l.room.Release(bytes)
}
