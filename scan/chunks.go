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
	// remember is false for a scan so large that it could only churn the cache.
	remember bool
	fields   []column.Field
	arrays   []arrow.Array
}

// batch returns some rows of the fields, or all for nil. The rows ascend, and there is at least one.
func (c *chunkSource) batch(ctx context.Context, reader *datafile.Reader, fields []column.Field, rows []int32) (vec.Batch, error) {
	b, picked := vec.Batch{Rows: int(c.rows()), Columns: make([]arrow.Array, len(fields))}, picker(rows)
	var options datafile.Options
	if rows != nil {
		if b.Rows = len(rows); !c.remember {
			options.Rows = rows // No other row is wanted later.
		}
	}
	var missing []column.Field
	var places []int
	for i, field := range fields {
		if a := c.known(field); a != nil {
			b.Columns[i] = picked(a)
		} else {
			missing, places = append(missing, field), append(places, i)
		}
	}
	if len(missing) > 0 {
		arrays, err := reader.Read(ctx, c.group, missing, options)
		if err != nil {
			return b, err
		}
		for i, a := range arrays {
			if c.remember {
				c.chunks.Set(c.key(missing[i]), a)
				a = picked(a)
			}
			b.Columns[places[i]] = a
		}
	}
	if rows == nil {
		c.fields, c.arrays = fields, b.Columns
	}
	return b, nil
}

// picker returns what cuts a whole chunk down to some ascending rows. It makes no copy if it can,
// unless a small part would keep a large chunk in memory after the cache has dropped it.
func picker(rows []int32) func(arrow.Array) arrow.Array {
	if rows == nil {
		return func(a arrow.Array) arrow.Array { return a }
	}
	first, last := int(rows[0]), int(rows[len(rows)-1])
	if last-first+1 != len(rows) {
		return vec.Taker(rows)
	}
	return func(a arrow.Array) arrow.Array {
		if 2*vec.RangeBytes(a.Data(), first, last+1) < vec.Bytes(a) {
			return vec.Taker(rows)(a)
		}
		return vec.Slice(a, first, last+1)
	}
}

func (c *chunkSource) known(field column.Field) arrow.Array {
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
