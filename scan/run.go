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

// RunByFile is Run for a caller that must know which of the files each batch comes from.
func (s *Scanner) RunByFile(ctx context.Context, files iter.Seq[*snapshot.File], q Query, emit func(*snapshot.File, vec.Batch) error) error {
	return s.run(ctx, files, q, func(int64) *vec.Arena { return nil }, func(b fileBatch) error { return emit(b.file, b.Batch) })
}

// RunInArenas is Run in reused memory. With each batch, emit gets an arena to release when it is done with the rows, or nil.
func (s *Scanner) RunInArenas(ctx context.Context, files iter.Seq[*snapshot.File], q Query, emit func(vec.Batch, *vec.Arena) error) error {
	return s.run(ctx, files, q, vec.GetArenaFor, func(b fileBatch) error { return emit(b.Batch, b.arena) })
}

// fileBatch is rows, the file that they come from, and the arena that they may be in.
type fileBatch struct {
	vec.Batch
	file  *snapshot.File
	arena *vec.Arena
}

func (s *Scanner) run(ctx context.Context, files iter.Seq[*snapshot.File], q Query, arenaFor func(bytes int64) *vec.Arena, emit func(fileBatch) error) error {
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
		source.arena = vec.GetArena()
		defer source.arena.Release()
		rows, err := source.matches(ctx, q.Filter)
		if err != nil || rows != nil && len(rows) == 0 {
			return fileBatch{}, 0, err
		}
		source.reserved = q.Flush != nil && s.chunks != nil && vec.IsRange(rows) &&
			sliced.Held()+next.plainBytes <= s.memory.Free()/16 && sliced.TryGrow(next.plainBytes)
		bytes := next.plainBytes
		if rows != nil {
			bytes = bytes / next.rows() * int64(len(rows))
		}
		out := arenaFor(bytes)
		b, err := source.batch(ctx, rows, out)
		if err != nil {
			return fileBatch{}, 0, err
		}
		if out != nil && !out.Empty() {
			return fileBatch{b, next.file, out}, max(b.Bytes(), int64(out.Size())), nil
		} else if out != nil {
			out.Release()
		}
		return fileBatch{b, next.file, nil}, b.Bytes(), nil
	}
	for b, err := range readPieces(ctx, s, p, read) {
		if err != nil {
			return err
		}
		if left >= 0 && int64(b.Rows) >= left {
			b.Batch = b.Slice(0, int(left))
			return emit(b)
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

func (p piece) deletedRows() int64 { return p.file.DeletedIn(p.firstRow()+p.from, p.firstRow()+p.to) }

// liveRows returns the piece's rows that are not deleted, or nil for the whole row group.
func (p piece) liveRows() []int32 {
	if p.to-p.from == p.rows() && p.deletedRows() == 0 {
		return nil
	}
	return p.file.LiveIn(p.firstRow(), p.from, p.to)
}
