package scan

import (
	"context"
	"iter"

	"flightd/internal/budget"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// Run passes the matching rows to emit, in the order of the files and on the caller's
// goroutine. It reads ahead on every core, but no further than emit lets it.
func (s *Scanner) Run(ctx context.Context, files iter.Seq[*snapshot.File], q Query, emit func(vec.Batch) error) error {
	return s.RunByFile(ctx, files, q, func(_ *snapshot.File, b vec.Batch) error { return emit(b) })
}

// fileBatch is rows, and the file that they come from.
type fileBatch struct {
	vec.Batch
	file *snapshot.File
}

// RunByFile is Run for a caller that must know which of the files each batch comes from.
func (s *Scanner) RunByFile(ctx context.Context, files iter.Seq[*snapshot.File], q Query, emit func(*snapshot.File, vec.Batch) error) error {
	left := int64(-1)
	if q.Limit != nil {
		if left = *q.Limit; left == 0 {
			return nil
		}
	}
	p := s.plan(ctx, files, q)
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
	read := func(next piece) (fileBatch, int64, error) {
		source := s.source(p, next)
		rows, err := source.matches(ctx, q.Filter)
		if err != nil || rows != nil && len(rows) == 0 {
			return fileBatch{}, 0, err
		}
		source.reserved = q.Flush != nil && source.admits == admitPlain && vec.IsRange(rows) &&
			sliced.Held()+next.plainBytes <= s.memory.Free()/16 && sliced.TryGrow(next.plainBytes)
		b, err := source.batch(ctx, next.reader, q.Fields, rows)
		if err != nil {
			return fileBatch{}, 0, err
		}
		return fileBatch{b, next.file}, b.Bytes(), nil
	}
	for b, err := range readPieces(ctx, s, p, read) {
		if err != nil {
			return err
		}
		if left >= 0 && int64(b.Rows) >= left {
			return emit(b.file, b.Slice(0, int(left)))
		}
		if b.Rows > 0 {
			left -= int64(b.Rows)
			if err := emit(b.file, b.Batch); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p piece) deletedRows() int64 { return p.file.DeletedIn(p.firstRow()+p.from, p.firstRow()+p.to) }

// liveRows returns the piece's rows that are not deleted, or nil for the whole row group.
func (p piece) liveRows() []int32 {
	if p.to-p.from == p.rows() && p.deletedRows() == 0 {
		return nil
	}
	return p.file.LiveIn(p.firstRow(), p.from, p.to)
}
