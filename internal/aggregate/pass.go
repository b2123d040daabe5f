package aggregate

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"flightd/internal/fault"
	"flightd/internal/parallel"
	"flightd/internal/vec"
)

const (
	maxBatchRows  = 16 << 10
	maxBatchBytes = 4 << 20
	// maxTableBytes keeps group numbers and the offsets of saved states within 32 bits.
	maxTableBytes = 4 << 30
	// leastTableBytes is the size up to which a table is not worth spilling.
	leastTableBytes = 256 << 10
)

// A pass groups rows or saved states in a table for each worker. A table that is refused memory spills to
// partitions, and each of those is then merged in a pass of its own.
type pass struct {
	*Aggregation
	// depth is the number of times that its input has been spilled.
	depth int

	// scattering says that the input goes straight to the partitions.
	scattering atomic.Bool

	mu    sync.Mutex
	idle  []*table
	parts *partitioned
}

func withArena(work func(*vec.Arena) error) error {
	arena := vec.GetArena()
	defer arena.Release()
	return work(arena)
}

// take returns a table that no other worker uses.
func (p *pass) take() *table {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.idle) - 1; n >= 0 {
		t := p.idle[n]
		p.idle = p.idle[:n]
		return t
	}
	return newTable(p.keys, p.slots)
}

func (p *pass) put(t *table) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, t)
}

// add takes in rows for the slots that are wanted, in any table.
func (p *pass) add(in Input, wanted func(slot) bool) error {
	t := p.take()
	defer p.put(t)
	err := p.update(t, in, wanted)
	if t.hasManyGroups() {
		p.scattering.Store(true)
	}
	return err
}

func (p *pass) update(t *table, in Input, wanted func(slot) bool) error {
	return withArena(func(arena *vec.Arena) error {
		t.update(arena, in, wanted)
		return p.reserve(t, in.Rows)
	})
}

func (p *pass) merge(t *table, saved vec.Batch) error {
	return withArena(func(arena *vec.Arena) error {
		t.merge(arena, saved)
		return p.reserve(t, saved.Rows)
	})
}

// reserve takes the memory that a table needs for another batch of this many rows, or else empties it.
func (p *pass) reserve(t *table, rows int) error {
	need := t.sizeAfter(rows)
	if err := p.ctx.Err(); err != nil || need <= t.reserved {
		return err
	}
	need += need / 16 // so that the pool is not asked for every batch
	more := int64(need - t.reserved)
	switch {
	case need <= maxTableBytes && p.memory.GrowOrSpill(more):
	case need <= max(leastTableBytes, int(p.memory.Held())/(4*p.workers)):
		// Other tables hold the query's memory, and will spill in their turn.
		p.memory.Adjust(more)
	case t.groups.len() > 1:
		p.partition().refused.Store(true)
		return p.spill(t)
	case slices.ContainsFunc(p.calls, func(c plannedCall) bool { return c.keepsValues }):
		return fault.Exhausted("one group needs over %s, which is more than the query can have, as median and quantile_cont "+
			"keep all of a group's values in memory; aggregate fewer rows, or give the server more --memory", humanize.IBytes(uint64(need)))
	default:
		p.memory.Adjust(more) // The group is no larger than a few of the rows that were just read.
	}
	t.reserved = need
	return nil
}

// release empties a table.
func (p *pass) release(t *table) {
	p.memory.Adjust(-int64(t.reserved))
	t.free()
}

// finish yields the saved state of every group once. It may call yield on several goroutines at a time.
func (p *pass) finish(yield func(vec.Batch) error) error {
	for len(p.idle) > 1 && p.parts == nil {
		if err := p.mergePairs(); err != nil {
			return err
		}
	}
	if p.parts != nil {
		return p.finishPartitions(yield)
	}
	t := p.take()
	defer p.release(t)
	return p.saveAll(t, p.ownWorkers(), yield)
}

// ownWorkers is 1 for the pass of a partition, since the other cores have partitions of their own.
func (p *pass) ownWorkers() int {
	if p.depth > 0 {
		return 1
	}
	return p.workers
}

func (p *pass) saveAll(t *table, workers int, yield func(vec.Batch) error) error {
	groups, step := t.groups.len(), t.chunkRows()
	return p.each(workers, (groups+step-1)/step, func(i int) error {
		if err := p.ctx.Err(); err != nil {
			return err
		}
		return withArena(func(arena *vec.Arena) error {
			return yield(t.save(vec.AppendRange(vec.Alloc[int32](arena, step)[:0], int32(i*step), int32(min(groups, (i+1)*step)))))
		})
	})
}

// mergePairs halves the number of tables, by merging the smaller ones into the larger.
func (p *pass) mergePairs() error {
	tables := p.idle
	slices.SortFunc(tables, func(a, b *table) int { return b.groups.len() - a.groups.len() })
	kept, workers := (len(tables)+1)/2, p.workers
	if p.idle = tables[:kept]; tables[kept].groups.len() < maxBatchRows/8 {
		workers = 1
	}
	return p.each(workers, len(tables)-kept, func(i int) error {
		from := tables[kept+i]
		// The memory of from is given back first, or its values would count twice.
		p.memory.Adjust(-int64(from.reserved))
		defer from.free()
		return p.saveAll(from, 1, func(saved vec.Batch) error { return p.merge(tables[i], saved) })
	})
}

// each calls do for the numbers from 0 up to n. It starts no goroutine for work that is not shared.
func (p *pass) each(workers, n int, do func(int) error) error {
	if min(workers, n) > 1 {
		return parallel.Each(p.ctx, workers, slices.Values(vec.AppendRows(nil, n)), func(_ context.Context, i int32) error { return do(int(i)) })
	}
	for i := range n {
		if err := do(i); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) close() {
	for _, t := range p.idle {
		p.release(t)
	}
	if d := p.parts; d != nil {
		d.release(p.memory)
		d.states.Close()
		d.rows.Close()
	}
	p.idle, p.parts = nil, nil
}
