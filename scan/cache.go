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
	// lineage is that of the column when the chunk was cached.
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

// admission says what a scan may add to the cache.
type admission uint8

const (
	admitNothing admission = iota
	admitEncoded
	admitPlain // or encoded
)

// admission admits a form if all that the plan is sure to read would fit the cache in it, judging by one piece's bytes per
// row. A larger scan would only push other data out.
func (s *Scanner) admission(p *plan, next piece) admission {
	fits := func(bytes int64) bool {
		return float64(bytes)/float64(next.rows())*float64(p.matchingRows) <= float64(s.chunkBytes.Load())
	}
	switch {
	case s.chunks == nil || p.ReadOnce || s.isFirstLookup(p, next):
		return admitNothing
	case fits(next.plainBytes):
		return admitPlain
	case fits(next.reader.EncodedBytes(next.file, next.group, p.fieldsFor(next.verdict))):
		return admitEncoded
	}
	return admitNothing
}

// isFirstLookup reports whether an index has led to a row group on a disk, and none did lately. A look-up wants a row or
// two of it, and it takes several times longer to decode them all for the cache.
func (s *Scanner) isFirstLookup(p *plan, next piece) bool {
	if len(p.lookups) == 0 || s.store.Remote() {
		return false
	}
	hash := predicate.Mix(uint64(next.file.ID)<<20 + uint64(next.group))
	return s.lookedUp[hash%uint64(len(s.lookedUp))].Swap(hash) != hash
}

// keepsPlain reports whether the piece's plain columns go into the cache. They push nothing out, and leave an eighth of it
// free, so that a cache that fills up holds as many rows as it can.
func (c *chunkSource) keepsPlain() bool {
	if c.admits == admitPlain && int64(c.chunks.WeightedSize())+c.plainBytes > c.chunkBytes.Load()/8*7 {
		c.admits = admitEncoded
	}
	return c.admits == admitPlain
}

// cached returns a chunk that the piece has read already or that the cache has, or else nil.
func (c *chunkSource) cached(field column.Field) *chunk {
	if i := slices.IndexFunc(c.fields, func(f column.Field) bool { return f.ID == field.ID }); i >= 0 {
		return c.read[i]
	}
	if c.chunks == nil {
		return nil
	}
	if found, ok := c.chunks.GetIfPresent(c.key(field)); ok {
		// The column may have been widened since it was cached, or its fields changed.
		if field.SameType(column.Field{Type: found.column().Type, Lineage: found.lineage}) {
			c.hits.Add(1)
			return found
		}
	}
	c.misses.Add(1)
	return nil
}

// keep puts a chunk in the cache, if the scan may, and returns it.
func (c *chunkSource) keep(field column.Field, read *chunk) *chunk {
	if c.admits != admitNothing {
		read.lineage = field.Lineage
		c.chunks.Set(c.key(field), read)
	}
	return read
}

func (c *chunkSource) key(field column.Field) chunkKey {
	return chunkKey{c.file.ID, int32(c.group), field.ID}
}
