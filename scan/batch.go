package scan

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/datafile"
	"flightd/internal/vec"
)

// batch returns some rows of the plan's fields, or all rows if rows is nil. Otherwise rows is ascending and not empty.
// What it does not share with the cache is in out, which may be nil.
func (c *chunkSource) batch(ctx context.Context, rows []int32, out *vec.Arena) (vec.Batch, error) {
	fields, selectRows := c.plan.Fields, c.rowSelector(rows, out)
	b := vec.Batch{Rows: int(c.rows()), Columns: make([]arrow.Array, len(fields))}
	if rows != nil {
		b.Rows = len(rows)
	}
	var decided admission
	admits := func() admission {
		if decided == undecided {
			if decided = c.admission(ctx, c.plan.fieldsFor(c.verdict)); decided == admitPlain && !c.hasRoomForPlain() {
				decided = admitEncoded
			}
		}
		return decided
	}
	decode := func(field column.Field, from *chunk) arrow.Array {
		switch {
		case from.plain != nil && from.kept:
			return selectRows(from.plain)
		case from.kept && !c.plan.CacheLater && admits() == admitPlain:
			return selectRows(c.keep(field, &chunk{encoded: from.encoded, plain: from.encoded.Plain(nil)}).plain)
		case rows == nil:
			return from.encoded.Plain(out)
		}
		return from.encoded.TakePlain(out, rows) // It copies, as it must where the filter read the chunk into c.arena.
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
	if len(missing) == 0 {
		return b, nil
	}
	switch c.postpone(admits(), missing) {
	case admitPlain:
		arrays, err := c.reader.Read(ctx, c.group, missing, datafile.Options{})
		for i, a := range arrays {
			b.Columns[positions[i]] = decode(missing[i], c.keep(missing[i], &chunk{plain: a}))
		}
		return b, err
	case admitEncoded:
		columns, err := c.reader.ReadEncoded(ctx, c.group, missing, nil)
		for i, encoded := range columns {
			b.Columns[positions[i]] = decode(missing[i], c.keepEncoded(missing[i], encoded, nil))
		}
		return b, err
	}
	// Nothing is cached now, so the other rows need no decoding.
	arrays, err := c.reader.Read(ctx, c.group, missing, datafile.Options{Rows: rows, Arena: out})
	for i, a := range arrays {
		b.Columns[positions[i]] = a
	}
	return b, err
}

// rowSelector returns a function that takes some ascending rows from a column chunk, into an arena. A range of rows is sliced
// without a copy, unless it is under half of a chunk that is not reserved: the slice would keep it all in memory.
func (c *chunkSource) rowSelector(rows []int32, arena *vec.Arena) func(arrow.Array) arrow.Array {
	if rows == nil {
		return func(a arrow.Array) arrow.Array { return a }
	}
	first, last, take := int(rows[0]), int(rows[len(rows)-1]), vec.TakerIn(arena, rows)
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
