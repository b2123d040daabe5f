package scan

import (
	"context"
	"iter"
	"runtime"

	"flightd/internal/budget"
	"flightd/internal/expr"
	"flightd/internal/parallel"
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
	grant := s.memory.Reserve(ctx, budget.Scans)
	defer grant.Release()
	window, err := s.reserve(ctx, p, grant)
	if err != nil {
		return err
	}

	remember := s.chunks != nil && p.certainBytes() <= s.chunkBytes.Load()
	read := func(next piece) (vec.Batch, error) {
		if q.Tally != nil {
			q.Tally.Read.Add(next.to - next.from)
		}
		source := &chunkSource{Scanner: s, piece: next, remember: remember}
		rows, err := source.matches(ctx, q.Filter)
		if err != nil || rows != nil && len(rows) == 0 {
			return vec.Batch{}, err
		}
		return source.batch(ctx, next.reader, q.Fields, rows)
	}
	for b, err := range parallel.InOrder(s.toRead(ctx, p, window), window, read) {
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

// lookahead is how many tasks run or wait ahead of their consumer.
func lookahead() int { return 3 * runtime.GOMAXPROCS(0) }

// reserve waits for the memory of the row groups that a scan holds at once, and says how many
// those may be. A scan takes a small part of what is free, so that slow readers leave room.
func (s *Scanner) reserve(ctx context.Context, p *plan, grant *budget.Reservation) (window int, err error) {
	if len(p.files) == 0 {
		return 1, nil
	}
	var groups, allBytes int64
	groupBytes, most, remote := int64(1), lookahead(), s.store.Remote()
	for _, c := range p.files {
		bytes := p.decodedBytes(c.file) / int64(c.file.Groups)
		if remote {
			bytes += p.fetchedBytes(c.file)
		}
		groupBytes = max(groupBytes, bytes)
		groups, allBytes = groups+int64(c.file.Groups), allBytes+p.decodedBytes(c.file)
	}
	// A bare limit is mostly met by the first row groups.
	if remote && (p.Limit == nil || p.Filter != nil) {
		most = max(most, remoteLookahead)
	}
	ahead := min(max(2*groupBytes, s.memory.Size()/16), s.memory.Free()/4) / groupBytes
	window = int(max(1, min(int64(most), ahead)))
	return window, grant.Grow(ctx, min(int64(window), groups)*groupBytes+min(p.KeptBytes, allBytes))
}

// decodedBytes estimates the size of the query's columns in a file.
func (p *plan) decodedBytes(f *snapshot.File) int64 {
	columns := int64(len(f.Stats.Columns))
	return f.PlainBytes * min(int64(len(p.Fields)+len(p.Filter.Fields())), columns) / max(columns, 1)
}

// certainBytes estimates the size of what the scan decodes whatever its row groups hold.
func (p *plan) certainBytes() (bytes int64) {
	for _, c := range p.files {
		if c.verdict == skip.All {
			bytes += p.decodedBytes(c.file)
		}
	}
	return bytes
}

// matches returns the piece's live rows that pass the filter, or nil for the whole row group.
func (c *chunkSource) matches(ctx context.Context, filter *expr.Filter) ([]int32, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	rows := c.liveRows()
	if c.verdict == skip.All || filter == nil || rows != nil && len(rows) == 0 {
		return rows, nil
	}
	b, err := c.batch(ctx, c.sieve, filter.Fields(), nil)
	if err != nil {
		return nil, err
	}
	if rows, err = filter.Select(b, rows); rows == nil {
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
