package scan

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/datafile"
	"flightd/internal/vec"
)

// chunkSource reads the columns of one row group, each at most once.
type chunkSource struct {
	*Scanner
	piece
	// cache is false for a scan so large that it would only push other data out of the cache.
	cache bool
	// reserved is set if the chunks' memory stays reserved for as long as the caller keeps slices of them.
	reserved bool
	fields   []column.Field
	arrays   []arrow.Array
}

// batch returns some rows of the fields, or all rows if rows is nil. Otherwise rows is ascending and not empty.
func (c *chunkSource) batch(ctx context.Context, reader *datafile.Reader, fields []column.Field, rows []int32) (vec.Batch, error) {
	b, selectRows := vec.Batch{Rows: int(c.rows()), Columns: make([]arrow.Array, len(fields))}, c.rowSelector(rows)
	var options datafile.Options
	if rows != nil {
		if b.Rows = len(rows); !c.cache {
			options.Rows = rows // Nothing is cached, so the other rows need no decoding.
		}
	}
	var missing []column.Field
	var positions []int
	for i, field := range fields {
		if a := c.cached(field); a != nil {
			b.Columns[i] = selectRows(a)
		} else {
			missing, positions = append(missing, field), append(positions, i)
		}
	}
	if len(missing) > 0 {
		arrays, err := reader.Read(ctx, c.group, missing, options)
		if err != nil {
			return b, err
		}
		for i, a := range arrays {
			if c.cache {
				c.chunks.Set(c.key(missing[i]), a)
				a = selectRows(a)
			}
			b.Columns[positions[i]] = a
		}
	}
	if rows == nil {
		c.fields, c.arrays = fields, b.Columns
	}
	return b, nil
}

// rowSelector returns a function that takes some ascending rows from a column chunk. A range of rows is sliced
// without a copy, unless it is under half of a chunk that is not reserved: the slice would keep it all in memory.
func (c *chunkSource) rowSelector(rows []int32) func(arrow.Array) arrow.Array {
	if rows == nil {
		return func(a arrow.Array) arrow.Array { return a }
	}
	first, last, take := int(rows[0]), int(rows[len(rows)-1]), vec.Taker(rows)
	if !isRange(rows) {
		return take
	}
	return func(a arrow.Array) arrow.Array {
		if !c.reserved && 2*vec.RangeBytes(a.Data(), first, last+1) < vec.Bytes(a) {
			return take(a)
		}
		return vec.Slice(a, first, last+1)
	}
}

func isRange(rows []int32) bool { return rows != nil && int(rows[len(rows)-1]-rows[0])+1 == len(rows) }

func (c *chunkSource) cached(field column.Field) arrow.Array {
	if i := slices.IndexFunc(c.fields, func(f column.Field) bool { return f.ID == field.ID }); i >= 0 {
		return c.arrays[i]
	}
	if c.chunks == nil {
		return nil
	}
	// The column may have been widened since it was cached.
	if a, ok := c.chunks.GetIfPresent(c.key(field)); ok && (a.DataType() == field.Type || arrow.TypeEqual(a.DataType(), field.Type)) {
		c.hits.Add(1)
		return a
	}
	c.misses.Add(1)
	return nil
}

func (c *chunkSource) key(field column.Field) chunkKey {
	return chunkKey{c.file.ID, int32(c.group), field.ID}
}
