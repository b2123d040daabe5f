package scan

import (
	"context"
	"iter"

	"flightd/internal/budget"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/skip"
)

// Run passes the matching rows to emit, in the order of the files and on the caller's
// goroutine. It reads ahead on every core, but no further than emit lets it.
func (s *Scanner) Run(ctx context.Context, files iter.Seq[*snapshot.File], q Query, emit func(vec.Batch) error) error {
	left := int64(-1)
	if q.Limit != nil {
		if left = *q.Limit; left == 0 {
			return nil
		}
	}
	p := newPlan(files, q)
	// A caller that can flush copies the rows that it buffers, so it gets slices while memory is plentiful. Their
	// chunks stay reserved until the flush.
	sliced := s.memory.Reserve(ctx, budget.Scans)
	defer sliced.Release()
	if q.Flush != nil {
		p.Flush = func() error {
			defer sliced.Release()
			return q.Flush()
		}
	}
	read := func(next piece) (vec.Batch, int64, error) {
		source := s.source(p, next)
		rows, err := source.matches(ctx, q.Filter)
		if err != nil || rows != nil && len(rows) == 0 {
			return vec.Batch{}, 0, err
		}
		source.reserved = q.Flush != nil && source.cache && isRange(rows) &&
			sliced.Held()+next.plainBytes <= s.memory.Free()/16 && sliced.TryGrow(next.plainBytes)
		b, err := source.batch(ctx, next.reader, q.Fields, rows)
		if err != nil {
			return b, 0, err
		}
		return b, b.Bytes(), nil
	}
	for b, err := range readPieces(ctx, s, p, read) {
		if err != nil {
			return err
		}
		if left >= 0 && int64(b.Rows) >= left {
			return emit(b.Slice(0, int(left)))
		}
		if b.Rows > 0 {
			left -= int64(b.Rows)
			if err := emit(b); err != nil {
				return err
			}
		}
	}
	return nil
}

// source starts to read a piece.
func (s *Scanner) source(p *plan, next piece) *chunkSource {
	p.countRead(next)
	// The chunks are cached only if all that the scan is sure to read would fit, judging by this piece's bytes
	// per row.
	fits := float64(next.plainBytes)/float64(next.rows())*float64(p.matchingRows) <= float64(s.chunkBytes.Load())
	return &chunkSource{Scanner: s, piece: next, cache: s.chunks != nil && fits}
}

// matches returns the piece's live rows that pass the filter, or nil for the whole row group.
func (c *chunkSource) matches(ctx context.Context, filter *predicate.Filter) ([]int32, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	rows := c.liveRows()
	if c.verdict == skip.All || filter == nil || rows != nil && len(rows) == 0 {
		return rows, nil
	}
	b, err := c.batch(ctx, c.filterReader, filter.Fields(), nil)
	if err != nil {
		return nil, err
	}
	if rows, err = filter.Select(vec.ColumnsOf(b), rows); rows == nil {
		rows = []int32{}
	}
	return rows, err
}

func (p piece) deletedRows() int64 { return p.file.DeletedIn(p.firstRow()+p.from, p.firstRow()+p.to) }

// liveRows returns the piece's rows that are not deleted, or nil for the whole row group.
func (p piece) liveRows() []int32 {
	if p.to-p.from == p.rows() && p.deletedRows() == 0 {
		return nil
	}
	return p.file.LiveIn(p.firstRow(), p.from, p.to)
}
