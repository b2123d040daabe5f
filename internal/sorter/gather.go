package sorter

import (
	"cmp"
	"iter"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/parallel"
	"flightd/internal/vec"
)

// sort emits the first limit rows of some batches in order, in batches that cost at most maxBytes or have one row.
func (s *Sorter) sort(batches []vec.Batch, limit, maxBytes int64, emit func(vec.Batch) error) error {
	rows := 0
	for _, b := range batches {
		rows += b.Rows
	}
	if rows == 0 {
		return s.ctx.Err()
	}
	entries, err := order(s.ctx, batches, s.keys, rows, int(min(limit, int64(rows))))
	if err != nil {
		return err
	}
	gatherers, chunks := make([]*vec.Gatherer, len(s.types)), make([]arrow.Array, len(batches))
	for c := range gatherers {
		for i, b := range batches {
			chunks[i] = b.Columns[c]
		}
		gatherers[c] = vec.NewGatherer(chunks)
	}
	gather := func(part slice) (vec.Batch, error) {
		b, refs := vec.Batch{Rows: len(part.entries)}, make([]vec.Ref, len(part.entries))
		for i, e := range part.entries {
			refs[i] = e.Ref
		}
		for _, g := range gatherers {
			b.Columns = append(b.Columns, g.Gather(refs))
		}
		return b, nil
	}
	// A row that is larger than a batch is not copied ahead of its turn.
	admit := func(part slice, ahead bool) (bool, error) { return !ahead || part.bytes <= maxBytes, nil }
	for b, err := range parallel.InOrderAdmitting(s.cut(batches, entries, maxBytes), runtime.GOMAXPROCS(0)+1, admit, gather) {
		if err = cmp.Or(err, s.ctx.Err()); err != nil {
			return err
		}
		if err := emit(b); err != nil {
			return err
		}
	}
	return nil
}

// slice is the rows of one batch of the result, and their cost.
type slice struct {
	entries []entry
	bytes   int64
}

// cut divides ordered entries into slices.
func (s *Sorter) cut(batches []vec.Batch, entries []entry, maxBytes int64) iter.Seq2[slice, error] {
	fixed, varying := s.rowOverhead(), []int(nil)
	for c, t := range s.types {
		if t, ok := t.(arrow.FixedWidthDataType); ok {
			fixed += int64(t.Bytes())
		} else {
			varying = append(varying, c)
		}
	}
	var sizes [][]uint32
	var widest uint32
	for i := 0; i < len(batches) && varying != nil; i++ {
		sizes = append(sizes, rowSizes(batches[i], varying))
		widest = max(widest, slices.Max(sizes[i]))
	}
	// Looking up each row's size misses the processor's cache, so rows that differ little count as the widest.
	if int64(widest) <= 2*fixed {
		fixed, sizes = fixed+int64(widest), nil
	}
	return func(yield func(slice, error) bool) {
		first, total := 0, int64(0)
		for i, e := range entries {
			bytes := fixed
			if sizes != nil {
				bytes += int64(sizes[e.Chunk][e.Row])
			}
			if total+bytes > maxBytes && i > first {
				if !yield(slice{entries[first:i], total}, nil) {
					return
				}
				first, total = i, 0
			}
			total += bytes
		}
		yield(slice{entries[first:], total}, nil)
	}
}

// rowSizes returns the bytes that each row has in some columns.
func rowSizes(b vec.Batch, columns []int) []uint32 {
	sizes := make([]uint32, b.Rows)
	for _, c := range columns {
		d := b.Columns[c].Data()
		if arrow.IsBinaryLike(d.DataType().ID()) {
			offsets := vec.Offsets[int32](d)
			for row := range sizes {
				sizes[row] += 4 + uint32(offsets[row+1]-offsets[row])
			}
			continue
		}
		for row := range sizes {
			sizes[row] += uint32(vec.RangeBytes(d, row, row+1))
		}
	}
	return sizes
}
