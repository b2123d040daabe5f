package scan

import (
	"context"
	"slices"

	"flightd/internal/column"
	"flightd/internal/datafile"
	"flightd/internal/predicate"
	"flightd/internal/vec"
	"flightd/skip"
)

// chunkSource reads the columns of one row group, through the cache.
type chunkSource struct {
	*Scanner
	piece
	plan *plan
	// atMost limits what the piece adds to the cache.
	atMost admission
	// arena, if set, holds the selection, and the columns that load does not cache.
	arena *vec.Arena
	// reserved is set if the chunks' memory stays reserved for as long as the caller keeps slices of them.
	reserved bool
	// read holds the chunks of fields, which the filter has read.
	fields []column.Field
	read   []*chunk
}

// source starts to read a piece.
func (s *Scanner) source(p *plan, next piece) *chunkSource {
	p.countRead(next)
	s.backlog.noteRead()
	return &chunkSource{Scanner: s, piece: next, plan: p, atMost: admitPlain}
}

// matches returns the piece's live rows that pass the filter, or nil for the whole row group.
func (c *chunkSource) matches(ctx context.Context, filter *predicate.Filter) ([]int32, error) {
	rows, err := c.filterRows(ctx, filter)
	if counts := c.plan.RowCounts; counts != nil && rows == nil {
		counts.Matched.Add(c.rows())
	} else if counts != nil && len(rows) > 0 {
		counts.Matched.Add(int64(len(rows)))
	}
	return rows, err
}

func (c *chunkSource) filterRows(ctx context.Context, filter *predicate.Filter) ([]int32, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if c.verdict == skip.All || filter == nil {
		return c.liveRows(), nil
	}
	if !c.plan.ReadAll {
		filter = skip.Residual(filter, c.stats())
	}
	// Consecutive rows are tested several times faster, so a few deleted ones are tested too, unless they could cause an error.
	if c.to-c.from < c.rows() || 2*c.deletedRows() > c.rows() || filter.MayFail() {
		return c.test(ctx, filter, c.liveRows())
	}
	rows, err := c.test(ctx, filter, nil)
	return c.file.LiveAmong(c.firstRow(), rows), err
}

// test returns those of some rows, or of all if rows is nil, that pass a filter.
func (c *chunkSource) test(ctx context.Context, filter *predicate.Filter, rows []int32) ([]int32, error) {
	if rows != nil && len(rows) == 0 {
		return rows, nil
	}
	chunks, err := c.load(ctx, c.filterReader, filter.Fields(), c.plan.Filter.Fields())
	if err != nil {
		return nil, err
	}
	c.fields, c.read = filter.Fields(), chunks
	// It takes a pass to learn that a column is sorted, which pays only if the cache remembers it.
	sorted := func(id int32) bool {
		read := c.cached(column.Field{ID: id})
		return read.kept && read.isSorted()
	}
	return filter.SelectIn(c.arena, c.columns(chunks), rows, sorted)
}

// load returns the chunks of some fields, and reads those that are missing in the encoded form. It also caches that form of
// a chunk that is cached only in the plain one. They are cached if the plan's columns in among all fit.
func (c *chunkSource) load(ctx context.Context, reader *datafile.Reader, fields, among []column.Field) ([]*chunk, error) {
	chunks := make([]*chunk, len(fields))
	var missing []column.Field
	var positions []int
	for i, field := range fields {
		if chunks[i] = c.cached(field); chunks[i] == nil || chunks[i].encoded.Values == nil {
			missing, positions = append(missing, field), append(positions, i)
		}
	}
	if len(missing) == 0 {
		return chunks, nil
	}
	admits := c.admission(ctx, among)
	// A selective scan gains too little from the encoded form to wait for it, if it has the plain one.
	arena, keeps := c.arena, c.postpone(admits, missing) >= admitEncoded && (admits != admitLater || slices.Contains(chunks, nil))
	if keeps {
		arena = nil
	}
	for i := len(missing) - 1; i >= 0 && !keeps; i-- {
		if chunks[positions[i]] != nil { // The plain form will do.
			missing, positions = slices.Delete(missing, i, i+1), slices.Delete(positions, i, i+1)
		}
	}
	columns, err := reader.ReadEncoded(ctx, c.group, missing, arena)
	for i, encoded := range columns {
		if at := positions[i]; keeps {
			chunks[at] = c.keepEncoded(missing[i], encoded, chunks[at])
		} else {
			chunks[at] = newChunk(encoded)
		}
	}
	return chunks, err
}

func (c *chunkSource) columns(chunks []*chunk) vec.Columns {
	b := vec.Columns{Rows: int(c.rows()), Columns: make([]vec.Column, len(chunks))}
	for i, chunk := range chunks {
		b.Columns[i] = chunk.column()
	}
	return b
}
