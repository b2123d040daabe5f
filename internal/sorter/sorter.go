// Package sorter orders rows by some of their columns, within a budget of memory.
//
// Rows gather in memory. With a limit, they are cut down to the best ones from time to time, and the last of those
// is a threshold that later rows must beat. When memory is refused, the rows are sorted and written to disk as a
// run, and the runs are merged at the end.
package sorter

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/budget"
	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/internal/vec"
)

const (
	// batchBytes bounds a batch of the result, unless it is a single row.
	batchBytes = 1 << 20
	// arrayBytes is about what an array costs beside its buffers.
	arrayBytes = 400
)

// Key is a column to order by. The order of its values is value.Compare's.
type Key struct {
	Column                 int
	Descending, NullsFirst bool
}

// Sorter sorts the rows that are added to it. Rows whose keys are equal come in any order.
type Sorter struct {
	ctx   context.Context
	types []arrow.DataType
	keys  []Key
	// limit is math.MaxInt64 for none.
	limit     int64
	threshold atomic.Pointer[Threshold]

	// mu protects the rest. It is held while rows are spilled, which makes other calls of Add wait for the memory.
	mu     sync.Mutex
	memory *budget.Reservation
	// pending holds the rows that are in no run. pendingBytes is their cost.
	pending                   []vec.Batch
	pendingRows, pendingBytes int64
	runs                      *runFile
}

// New returns a sorter of rows that have these plain types. It keeps the first limit rows, or all if limit is
// negative. The caller must call Close.
func New(ctx context.Context, types []arrow.DataType, keys []Key, limit int64, memory *budget.Budget, spillDir string) (*Sorter, error) {
	s := &Sorter{ctx: ctx, types: types, keys: keys, limit: limit, runs: newRunFile(spillDir)}
	if limit < 0 {
		s.limit = math.MaxInt64
	}
	for _, key := range keys {
		if t := types[key.Column]; value.KindOf(t) == value.KindOpaque {
			return nil, fault.Invalid("cannot order by a value of type %s, which has no order", t)
		}
	}
	s.memory = memory.Spillable.Reserve(ctx, budget.Spillable)
	return s, nil
}

// rowOverhead is the memory that ordering a row takes: two entries, its size, and a word for each key.
func (s *Sorter) rowOverhead() int64 { return 2*entryBytes + 4 + 8*int64(len(s.keys)) }

// cost returns the memory that a batch takes while it is sorted.
func (s *Sorter) cost(rows, bytes int64) int64 {
	return bytes + rows*s.rowOverhead() + arrayBytes*int64(len(s.types))
}

// Add takes more rows, and may keep b. It is safe for concurrent use.
func (s *Sorter) Add(b vec.Batch) error {
	b, err := s.Threshold().keep(b)
	if err != nil {
		return err
	}
	return s.AddTested(b)
}

// AddTested is Add for rows that the caller has tested against a Threshold itself.
func (s *Sorter) AddTested(b vec.Batch) (err error) {
	if err := s.ctx.Err(); err != nil || b.Rows == 0 || s.limit == 0 {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hold(b)
	// Waiting for half as many rows again keeps the work for each row constant.
	if extra := s.pendingRows - s.limit; extra >= s.limit/2 || extra >= 0 && s.Threshold() == nil {
		err = s.sortPending(batchBytes, func(best vec.Batch) error {
			s.hold(best)
			return nil
		})
	}
	if more := s.pendingBytes - s.memory.Held(); err != nil || more <= 0 || s.memory.GrowOrSpill(more) {
		return err
	}
	return s.spill()
}

func (s *Sorter) hold(b vec.Batch) {
	s.pending = append(s.pending, b)
	s.pendingRows += int64(b.Rows)
	s.pendingBytes += s.cost(int64(b.Rows), b.Bytes())
}

// sortPending takes the pending rows, and emits those within the limit in order. If there are enough to reach
// the limit, the last becomes the threshold.
func (s *Sorter) sortPending(maxBytes int64, emit func(vec.Batch) error) error {
	batches, left := s.pending, s.limit
	s.pending, s.pendingRows, s.pendingBytes = nil, 0, 0
	return s.sort(batches, s.limit, maxBytes, func(b vec.Batch) error {
		if left -= int64(b.Rows); left == 0 {
			s.tighten(b, b.Rows-1)
		}
		return emit(b)
	})
}

// spill writes the pending rows as a run.
func (s *Sorter) spill() error {
	if err := s.sortPending(s.blockBytes(), s.runs.write); err != nil {
		return err
	}
	return s.runs.endRun()
}

// Each emits the rows in order, on the caller's goroutine. Call it once, after the last Add.
func (s *Sorter) Each(emit func(vec.Batch) error) error {
	maxBytes := max(batchBytes, s.blockBytes())
	if len(s.runs.runs) == 0 {
		batches := s.pending
		s.pending = nil
		return s.sort(batches, s.limit, maxBytes, emit)
	}
	if err := s.spill(); err != nil {
		return err
	}
	if err := s.reduceRuns(); err != nil {
		return err
	}
	return s.merge(s.runs.runs, maxBytes, emit)
}

// Close frees the sorter's memory and its temporary files.
func (s *Sorter) Close() {
	s.pending = nil
	s.runs.close()
	s.memory.Release()
}
