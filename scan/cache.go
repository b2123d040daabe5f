package scan

import (
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/predicate"
	"flightd/internal/vec"
)

// chunk is one column of one row group, in one or both of two forms. Filters and aggregates are fastest on the encoded
// form, which is also the smaller. A scan passes the plain form on without a copy.
type chunk struct {
	// encoded has nil Values, or plain is nil, where that form is absent. They may be the same array.
	encoded vec.Column
	plain   arrow.Array
	// kept is set once the chunk is given to the cache, and typ and lineage are those of the column then.
	kept    bool
	typ     arrow.DataType
	lineage *column.Lineage

	checkOrder sync.Once
	sorted     bool
}

// newChunk returns the chunk with an encoded form, which is also the plain one if the column has no smaller encoding.
func newChunk(encoded vec.Column) *chunk {
	if !encoded.Encoded() {
		return &chunk{encoded: encoded, plain: encoded.Values}
	}
	return &chunk{encoded: encoded}
}

// column returns the encoded form, or else the plain one.
func (c *chunk) column() vec.Column {
	if c.encoded.Values == nil {
		return vec.ColumnOf(c.plain)
	}
	return c.encoded
}

func (c *chunk) isSorted() bool {
	c.checkOrder.Do(func() { c.sorted = predicate.IsSorted(c.column()) })
	return c.sorted
}

func (c *chunk) bytes() int64 {
	column := c.column()
	if c.plain != nil && column.Encoded() {
		return column.Bytes() + vec.Bytes(c.plain) + 2*arrayOverheadBytes
	}
	return column.Bytes() + arrayOverheadBytes
}

// cached returns a chunk that the piece has read already or that the cache has, or else nil.
func (c *chunkSource) cached(field column.Field) *chunk {
	if i := slices.IndexFunc(c.fields, func(f column.Field) bool { return f.ID == field.ID }); i >= 0 {
		return c.read[i]
	}
	if c.chunks == nil {
		return nil
	}
	found, _ := c.chunks.GetIfPresent(c.key(field))
	if found = found.as(field); found != nil {
		c.hits.Add(1)
	} else {
		c.misses.Add(1)
	}
	return found
}

// as returns the chunk, which may be nil, unless its column has been widened or its fields changed since it was cached.
func (c *chunk) as(field column.Field) *chunk {
	if c == nil || !field.SameType(column.Field{Type: c.typ, Lineage: c.lineage}) {
		return nil
	}
	return c
}

// keep puts a chunk in the cache, and returns it.
func (c *chunkSource) keep(field column.Field, read *chunk) *chunk {
	read.kept, read.typ, read.lineage = true, field.Type, field.Lineage
	c.chunks.Set(c.key(field), read)
	return read
}

// keepEncoded caches an encoded column. While there is room, the plain form of old stays beside it. old may be nil.
func (c *chunkSource) keepEncoded(field column.Field, encoded vec.Column, old *chunk) *chunk {
	read := newChunk(encoded)
	if old != nil && read.plain == nil && c.hasRoomForPlain() {
		read.plain = old.plain
	}
	return c.keep(field, read)
}

func (c *chunkSource) key(field column.Field) chunkKey {
	return chunkKey{c.file.ID, int32(c.group), field.ID}
}
