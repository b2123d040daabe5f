package datafile

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"flightd/internal/column"
	"flightd/internal/simd"
	"flightd/internal/vec"
	"flightd/skip"
)

// encoder holds the scratch memory of one WriteGroup.
type encoder struct {
	sink  sink
	pages pages
	// The pages in Snappy, and a page's header.
	data, entries, header []byte
	prefixes              simd.PrefixEncoder
}

// writeChunk adds a column to the sink, to stats and to the Parquet footer's row group.
func (e *encoder) writeChunk(group *metadata.RowGroupMetaDataBuilder, field column.Field, a arrow.Array, stats *skip.Stats) (chunk, error) {
	write := e.writeFlat
	if !isFlat(field.Type) {
		a, write = compact(a), e.writeNested
	}
	c := chunk{offset: e.sink.Tell()}
	e.sink.checksum = 0
	exact, err := write(&c, group, field, a, stats)
	if err == nil && !exact {
		c = chunk{offset: c.offset, form: exactCopy, body: uint32(e.sink.Tell() - c.offset)}
		_, _, err = embed(&e.sink, a, rawLeaf)
	}
	if err != nil {
		return chunk{}, err
	}
	c.size, c.checksum, c.plainBytes = uint32(e.sink.Tell()-c.offset), e.sink.checksum, vec.Bytes(a)
	return c, nil
}

func (e *encoder) writeFlat(c *chunk, group *metadata.RowGroupMetaDataBuilder, field column.Field, a arrow.Array, stats *skip.Stats) (exact bool, err error) {
	meta, values := group.NextColumnChunk(), e.pages.dropNulls(a)
	stats.Add(field, e.pages.encode(a, values))
	bounds := &stats.Columns[len(stats.Columns)-1]
	bounds.Nulls = int64(a.Len() - values.rows.Len())
	setFooterStats(meta, values, *bounds)
	return values.exact, e.writePages(c, meta, a.Len())
}

// writePages compresses the pages if that pays. Snappy costs time on every read, so it must save an eighth of the data
// page. A chunk's pages share one codec, so a larger dictionary page also earns it.
func (e *encoder) writePages(c *chunk, meta *metadata.ColumnChunkMetaDataBuilder, rows int) error {
	p := &e.pages
	entries, data, uncopied, size := p.entries, p.data, p.uncopied, len(p.data)+len(p.uncopied)
	c.form, c.encoding = plainPages, uint8(p.encoding)
	if page := e.compress(&e.data, data, uncopied, p.offsets); len(page) <= size-size/8 || len(entries) > size {
		c.form, data, uncopied = snappyPages, page, nil
	} else {
		meta.Contents().MetaData.Codec = 0
	}
	p.uncopied, p.offsets = nil, nil
	info := metadata.ChunkMetaInfo{NumValues: int64(rows), IndexPageOffset: -1}
	used := metadata.EncodingStats{DataEncodingStats: map[parquet.Encoding]int32{p.encoding: 1}}
	hasDictionary := p.encoding == parquet.Encodings.RLEDict
	if hasDictionary {
		if c.form == snappyPages {
			entries = e.compress(&e.entries, entries, nil, nil)
		}
		from := e.writePage(dictionaryPage, len(p.entries), len(p.dictionary.Firsts), parquet.Encodings.Plain, entries, nil)
		c.entriesFrom, c.entriesTo = uint32(from-c.offset), uint32(e.sink.Tell()-c.offset)
		info.DictPageOffset, used.DictEncodingStats = c.offset, map[parquet.Encoding]int32{parquet.Encodings.Plain: 1}
	}
	info.DataPageOffset = e.sink.Tell()
	c.body = uint32(e.writePage(dataPage, size, rows, p.encoding, data, uncopied) - c.offset)
	headers := int64(c.entriesFrom + c.body - c.entriesTo)
	info.CompressedSize, info.UncompressedSize = e.sink.Tell()-c.offset, headers+int64(len(p.entries)+size)
	return meta.Finish(info, hasDictionary, false, used)
}

// writePage writes a page whose content is in two parts, and returns where that starts in the file.
func (e *encoder) writePage(kind pageKind, plainBytes, values int, encoding parquet.Encoding, first, second []byte) int64 {
	e.header = appendPageHeader(e.header[:0], kind, plainBytes, len(first)+len(second), values, encoding)
	start := e.sink.Tell() + int64(len(e.header))
	for _, part := range [][]byte{e.header, first, second} {
		_, _ = e.sink.Write(part)
	}
	return start
}

func (e *encoder) writeNested(c *chunk, group *metadata.RowGroupMetaDataBuilder, field column.Field, a arrow.Array, stats *skip.Stats) (exact bool, err error) {
	c.form = embeddedFile
	stats.Add(field, a)
	footer, exact, err := embed(&e.sink, a, standardLeaf)
	if err != nil {
		return false, err
	}
	leaves, err := describeLeaves(group, footer, c.offset)
	if err != nil {
		return false, err
	}
	// Only struct fields get statistics: no reader skips on the items of a list.
	byNode := make(map[schema.Node]*metadata.ColumnChunkMetaDataBuilder, len(leaves))
	for _, meta := range leaves {
		byNode[meta.Descr().SchemaNode()] = meta
	}
	top := topNode(leaves[0].Descr().SchemaNode())
	for _, column := range field.Nodes() {
		if meta := byNode[descend(top, column.Path)]; meta != nil {
			setFooterStats(meta, e.pages.dropNulls(vec.Child(a, column.Path)), stats.Of(column.Leaf))
		}
	}
	return exact, nil
}
