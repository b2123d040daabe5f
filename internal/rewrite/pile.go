package rewrite

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
	"flightd/layout"
)

// spillWriteBytes is how much is gathered for one write. Small writes cost the kernel more.
const spillWriteBytes = 512 << 10

// A source is some rows that can be read more than once.
type source struct {
	rows, bytes int64
	// whole yields every column, and points just the keys. Both end in the ids.
	whole, points iter.Seq[load]
}

func (s source) weight() int64 { return weight(s.rows, s.bytes) }

// A piece is the rows that one batch sent to one part. It is in memory or spilled.
type piece struct {
	firstID     uint64
	rows, bytes int64
	held        vec.Batch
	spilled     extent
}

// A pile holds the parts that a source was scattered into.
type pile struct {
	scratch scratch
	mu      sync.Mutex
	parts   [][]piece
	// unwanted lists the parts that stay empty, as they are another share's.
	unwanted []int
}

// scatter sends each row of a source to its part. A batch is small enough to be in cache while
// it is cut up, and so is a part when it is laid out; no step jumps around the whole bin.
func (c *clustering) scatter(ctx context.Context, workers int, from source, router *layout.Router, to *pile) error {
	to.parts = make([][]piece, len(router.Cells))
	return c.readBatches(ctx, workers, from.whole, func(batches []vec.Batch) error {
		rows := router.Route(c.points(batches...))
		for _, part := range to.unwanted {
			rows[part] = nil
		}
		routed := gather(batches, rows)
		pieces := make([]piece, len(routed))
		var buffer []byte
		unwritten := 0
		for part, b := range routed {
			if b.Rows > 0 {
				p := piece{firstID: idsOf(b)[0], rows: int64(b.Rows), bytes: footprint(b), held: b}
				if !c.hold(p.bytes) {
					start := len(buffer)
					buffer = appendBatch(buffer, b)
					p.held, p.spilled = vec.Batch{}, extent{offset: int64(start), length: int64(len(buffer) - start)}
				}
				pieces[part] = p
			}
			if len(buffer) >= spillWriteBytes || part == len(routed)-1 {
				if err := to.add(unwritten, pieces[unwritten:part+1], buffer); err != nil {
					return err
				}
				buffer, unwritten = buffer[:0], part+1
			}
		}
		return nil
	})
}

// add takes a piece for each part from the first on. Those that are not held lie in spilled.
func (to *pile) add(first int, pieces []piece, spilled []byte) (err error) {
	var at extent
	if len(spilled) > 0 {
		if at, err = to.scratch.put(spilled); err != nil {
			return err
		}
	}
	to.mu.Lock()
	defer to.mu.Unlock()
	for i, p := range pieces {
		if p.rows > 0 {
			p.spilled.file, p.spilled.offset = at.file, at.offset+p.spilled.offset
			to.parts[first+i] = append(to.parts[first+i], p)
		}
	}
	return nil
}

// take removes a part from a pile, so that its memory goes when the source does.
func (c *clustering) take(from *pile, part int) source {
	pieces := from.parts[part]
	from.parts[part] = nil
	slices.SortFunc(pieces, func(a, b piece) int { return cmp.Compare(a.firstID, b.firstID) })
	s := source{whole: func(yield func(load) bool) {
		for _, p := range pieces {
			get := func(context.Context) (vec.Batch, error) {
				if p.held.Rows > 0 {
					return p.held, nil
				}
				data, err := p.spilled.read()
				if err != nil {
					return vec.Batch{}, err
				}
				return decodeBatch(data, c.types), nil
			}
			if !yield(load{p.rows, p.bytes, get}) {
				return
			}
		}
	}}
	s.points = mapLoads(s.whole, func(b vec.Batch) vec.Batch { return c.points(b)[0] })
	for _, p := range pieces {
		s.rows, s.bytes = s.rows+p.rows, s.bytes+p.bytes
	}
	return s
}

// gather makes a batch of each list of rows, which are numbered through all the batches. It joins
// one column at a time, which streams it into the cache before its rows are picked at random.
func gather(batches []vec.Batch, lists [][]int32) []vec.Batch {
	gathered := make([]vec.Batch, len(lists))
	for i, rows := range lists {
		gathered[i] = vec.Batch{Rows: len(rows), Columns: make([]arrow.Array, len(batches[0].Columns))}
	}
	chunks := make([]arrow.Array, len(batches))
	for column := range batches[0].Columns {
		for i, b := range batches {
			chunks[i] = b.Columns[column]
		}
		joined := vec.Concat(chunks)
		for i, b := range gathered {
			if b.Rows > 0 {
				b.Columns[column] = vec.Take(joined, lists[i])
			}
		}
	}
	return gathered
}
