package scan

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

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
	admits  admission
	readAll bool
	counts  *RowCounts
	// arena is set by Visit. It holds the selection, and the columns that are not cached.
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
	return &chunkSource{Scanner: s, piece: next, admits: s.admission(p, next), readAll: p.ReadAll, counts: p.RowCounts}
}

// matches returns the piece's live rows that pass the filter, or nil for the whole row group.
func (c *chunkSource) matches(ctx context.Context, filter *predicate.Filter) ([]int32, error) {
	rows, err := c.filterRows(ctx, filter)
	if c.counts != nil && rows == nil {
		c.counts.Matched.Add(c.rows())
	} else if c.counts != nil && len(rows) > 0 {
		c.counts.Matched.Add(int64(len(rows)))
	}
	return rows, err
}

func (c *chunkSource) filterRows(ctx context.Context, filter *predicate.Filter) ([]int32, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	rows := c.liveRows()
	if c.verdict == skip.All || filter == nil || rows != nil && len(rows) == 0 {
		return rows, nil
	}
	if !c.readAll {
		filter = skip.Residual(filter, c.stats())
	}
	chunks, err := c.load(ctx, c.filterReader, filter.Fields())
	if err != nil {
		return nil, err
	}
	c.fields, c.read = filter.Fields(), chunks
	// It takes a pass to learn that a column is sorted, which pays only if the cache remembers it.
	sorted := func(id int32) bool { return c.admits != admitNothing && c.cached(column.Field{ID: id}).isSorted() }
	return filter.SelectIn(c.arena, c.columns(chunks), rows, sorted)
}

// load returns the chunks of some fields, and reads those that are missing in the encoded form. Visit also reads that form of
// a chunk that is cached only in the plain one.
func (c *chunkSource) load(ctx context.Context, reader *datafile.Reader, fields []column.Field) ([]*chunk, error) {
	chunks, arena := make([]*chunk, len(fields)), c.arena
	if c.admits != admitNothing {
		arena = nil
	}
	var missing []column.Field
	var positions []int
	for i, field := range fields {
		if chunks[i] = c.cached(field); chunks[i] == nil || chunks[i].encoded.Values == nil && c.arena != nil && c.admits != admitNothing {
			missing, positions = append(missing, field), append(positions, i)
		}
	}
	if len(missing) == 0 {
		return chunks, nil
	}
	columns, err := reader.ReadEncoded(ctx, c.group, missing, arena)
	for i, encoded := range columns {
		read := newChunk(encoded)
		if old := chunks[positions[i]]; old != nil && read.plain == nil && c.keepsPlain() {
			read.plain = old.plain
		}
		chunks[positions[i]] = c.keep(missing[i], read)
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

// batch returns some rows of the fields, or all rows if rows is nil. Otherwise rows is ascending and not empty.
func (c *chunkSource) batch(ctx context.Context, reader *datafile.Reader, fields []column.Field, rows []int32) (vec.Batch, error) {
	b, selectRows := vec.Batch{Rows: int(c.rows()), Columns: make([]arrow.Array, len(fields))}, c.rowSelector(rows)
	if rows != nil {
		b.Rows = len(rows)
	}
	decode := func(field column.Field, from *chunk) arrow.Array {
		switch {
		case from.plain != nil:
			return selectRows(from.plain)
		case c.keepsPlain():
			return selectRows(c.keep(field, &chunk{encoded: from.encoded, plain: from.encoded.Plain(nil)}).plain)
		case rows == nil:
			return from.encoded.Plain(nil)
		}
		return from.encoded.TakePlain(nil, rows)
	}
	var missing []column.Field
	var positions []int
	for i, field := range fields {
		if found := c.cached(field); found != nil {
			b.Columns[i] = decode(field, found)
		} else {
			missing, positions = append(missing, field), append(positions, i)
		}
	}
	switch {
	case len(missing) == 0:
		return b, nil
	case c.admits == admitNothing:
		// Nothing is cached, so the other rows need no decoding.
		arrays, err := reader.Read(ctx, c.group, missing, datafile.Options{Rows: rows})
		for i, a := range arrays {
			b.Columns[positions[i]] = a
		}
		return b, err
	case c.keepsPlain():
		arrays, err := reader.Read(ctx, c.group, missing, datafile.Options{})
		for i, a := range arrays {
			b.Columns[positions[i]] = decode(missing[i], c.keep(missing[i], &chunk{plain: a}))
		}
		return b, err
	}
	columns, err := reader.ReadEncoded(ctx, c.group, missing, nil)
	for i, encoded := range columns {
		b.Columns[positions[i]] = decode(missing[i], c.keep(missing[i], newChunk(encoded)))
	}
	return b, err
}

// rowSelector returns a function that takes some ascending rows from a column chunk. A range of rows is sliced
// without a copy, unless it is under half of a chunk that is not reserved: the slice would keep it all in memory.
func (c *chunkSource) rowSelector(rows []int32) func(arrow.Array) arrow.Array {
	if rows == nil {
		return func(a arrow.Array) arrow.Array { return a }
	}
	first, last, take := int(rows[0]), int(rows[len(rows)-1]), vec.TakerIn(c.arena, rows)
	if !vec.IsRange(rows) {
		return take
	}
	return func(a arrow.Array) arrow.Array {
		if !c.reserved && 2*vec.RangeBytes(a.Data(), first, last+1) < vec.Bytes(a) {
			return take(a)
		}
		return vec.Slice(a, first, last+1)
	}
}
