package aggregate

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/aggregate/form"
	"flightd/internal/budget"
	"flightd/internal/spill"
	"flightd/internal/vec"
)

const (
	partitionBits = 6
	partitions    = 1 << partitionBits
	// roomStepBytes is how much memory the partitions reserve at a time.
	roomStepBytes = 512 << 10
)

// partitioned holds what a pass has divided by the hash of its keys, in memory until that is first refused, and then on disk.
type partitioned struct {
	// states holds what tables have saved.
	states *spill.Buffer
	// rows holds input that no table has seen. It has the columns of shape.
	rows  *spill.Buffer
	shape *shape

	room atomic.Int64
	// mu protects reserved.
	mu       sync.Mutex
	reserved int64
	refused  atomic.Bool
}

// partition returns the pass's partitions, which it makes if there are none.
func (p *pass) partition() *partitioned {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.parts == nil {
		p.parts = new(partitioned)
		p.parts.states = spill.NewBuffer(p.spillDir, &p.parts.room, partitions)
		p.parts.rows = spill.NewBuffer(p.spillDir, &p.parts.room, partitions)
	}
	return p.parts
}

// makeRoom reserves memory for the pieces that were added, or else writes them all to disk.
func (d *partitioned) makeRoom(memory *budget.Reservation) error {
	d.mu.Lock()
	if lacking := -d.room.Load(); lacking > 0 {
		if more := lacking + roomStepBytes; !d.refused.Load() && memory.GrowOrSpill(more) {
			d.reserved += more
			d.room.Add(more)
		} else {
			d.refused.Store(true)
		}
	}
	refused := d.refused.Load()
	if refused {
		d.release(memory)
	}
	d.mu.Unlock()
	if !refused {
		return nil
	}
	return cmp.Or(d.rows.MakeRoom(), d.states.MakeRoom())
}

func (d *partitioned) release(memory *budget.Reservation) {
	memory.Adjust(-d.reserved)
	d.room.Add(-d.reserved)
	d.reserved = 0
}

// spill moves a table's groups to the partitions.
func (p *pass) spill(t *table) error {
	d := p.partition()
	var byPartition [partitions][]int32
	for groups := range t.chunks() {
		_ = withArena(func(arena *vec.Arena) error {
			for i, part := range partitionsOf(arena, len(groups), columnsOf(t.groups.keys(groups)), p.depth) {
				byPartition[part] = append(byPartition[part], groups[i])
			}
			return nil
		})
	}
	var encoder spill.Encoder
	for part, groups := range byPartition {
		for chunk := range slices.Chunk(groups, t.chunkRows()) {
			d.states.Add(part, encoder.Piece(t.save(chunk), 0, len(chunk), 0))
			// Each write takes several pieces, as small ones cost more.
			if d.room.Load() < -roomStepBytes {
				if err := cmp.Or(p.ctx.Err(), d.makeRoom(p.memory)); err != nil {
					return err
				}
			}
		}
	}
	p.release(t)
	*t = *newTable(p.keys, p.slots)
	return d.makeRoom(p.memory)
}

// partitionsOf returns the partition of each row. Those at different depths are unrelated.
func partitionsOf(arena *vec.Arena, rows int, keys []vec.Column, depth int) []byte {
	hashes, seed := vec.Alloc[uint64](arena, rows), hashWord(int64(depth))
	for i := range hashes {
		hashes[i] = seed
	}
	for _, key := range keys {
		var words []int64
		if form.HasWords(key.Type) {
			words = form.Words(arena, key)
		} else {
			words = vec.View[int64](vec.Raw(hashTexts(arena, form.JoinedTexts(arena, key.Plain(arena)))))
		}
		valid := vec.Validity(key.Values.Data())
		for i, word := range words {
			if valid.Bytes != nil && !valid.Has(i) {
				word = 0
			}
			hashes[i] = hashWord(int64(hashes[i]) ^ word)
		}
	}
	parts := vec.Alloc[byte](arena, rows)
	for i, hash := range hashes {
		parts[i] = byte(hash >> (64 - partitionBits))
	}
	return parts
}

// finishPartitions groups each partition in a pass of its own.
func (p *pass) finishPartitions(yield func(vec.Batch) error) error {
	if err := p.each(p.workers, len(p.idle), func(i int) error { return p.spill(p.idle[i]) }); err != nil {
		return err
	}
	d := p.parts
	// Partitions have about as many groups as each other.
	var expected atomic.Int64
	return p.each(p.ownWorkers(), partitions, func(i int) error {
		states, rows := d.states.Parts[i].Take(), d.rows.Parts[i].Take()
		if len(states)+len(rows) == 0 {
			return nil
		}
		next := &pass{Aggregation: p.Aggregation, depth: p.depth + 1}
		defer next.close()
		t := next.take()
		next.put(t)
		t.expect(int(expected.Load()))
		// Rows come first, while the slots still share their accumulators.
		if len(rows) > 0 {
			err := readPieces(rows, d.shape.stored, func(b vec.Batch) error { return next.update(t, d.shape.input(b), slot.takesInput) })
			if err != nil {
				return err
			}
		}
		if err := readPieces(states, p.savedTypes, func(saved vec.Batch) error { return next.merge(t, saved) }); err != nil {
			return err
		}
		if next.parts == nil {
			expected.Store(int64(t.groups.len()))
		}
		return next.finish(yield)
	})
}

// readPieces joins pieces in batches, which yield may not keep.
func readPieces(pieces []spill.Piece, types []arrow.DataType, yield func(vec.Batch) error) error {
	for len(pieces) > 0 {
		n := 0
		for rows, bytes := int64(0), int64(0); n < len(pieces) && rows < maxBatchRows/4 && bytes < maxBatchBytes/4; n++ {
			rows, bytes = rows+pieces[n].Rows, bytes+pieces[n].Bytes
		}
		err := withArena(func(arena *vec.Arena) error {
			batch, err := spill.Read(arena, types, pieces[:n])
			if err != nil {
				return err
			}
			return yield(batch)
		})
		if err != nil {
			return err
		}
		pieces = pieces[n:]
	}
	return nil
}
