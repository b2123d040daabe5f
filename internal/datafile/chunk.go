package datafile

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"flightd/internal/column"
	"flightd/internal/vec"
	"flightd/skip"
)

// encoder holds the scratch memory of one WriteGroup.
type encoder struct {
	sink  sink
	pages pages
	// stored is the data page as it goes to the file.
	stored   []byte
	prefixes prefixEncoder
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

func (e *encoder) writePages(c *chunk, meta *metadata.ColumnChunkMetaDataBuilder, rows int) error {
	p := &e.pages
	data, codec := e.compress()
	size := len(p.data) + len(p.uncopied)
	p.uncopied, p.offsets = nil, nil
	c.form, c.encoding = snappyPages, uint8(p.encoding)
	if codec == compress.Codecs.Uncompressed {
		c.form, meta.Contents().MetaData.Codec = plainPages, 0
	}
	// The page writer is never closed, which would only repeat the chunk's metadata after it.
	pager, err := file.NewPageWriter(&e.sink, codec, compress.DefaultCompressionLevel, meta, 0, 0, memory.DefaultAllocator, false, nil, nil)
	if err != nil {
		return err
	}
	info := metadata.ChunkMetaInfo{NumValues: int64(rows), IndexPageOffset: -1}
	used := metadata.EncodingStats{DataEncodingStats: map[parquet.Encoding]int32{p.encoding: 1}}
	hasDictionary := p.encoding == parquet.Encodings.RLEDict
	if hasDictionary {
		page := file.NewDictionaryPage(memory.NewBufferBytes(p.entries), int32(len(p.dictionary.Firsts)), parquet.Encodings.Plain)
		if _, err := pager.WriteDictionaryPage(page); err != nil {
			return err
		}
		c.entriesFrom, c.entriesTo = uint32(e.sink.last-c.offset), uint32(e.sink.Tell()-c.offset)
		info.DictPageOffset, used.DictEncodingStats = c.offset, map[parquet.Encoding]int32{parquet.Encodings.Plain: 1}
	}
	info.DataPageOffset = e.sink.Tell()
	levels := parquet.Encodings.RLE
	page := file.NewDataPageV1(memory.NewBufferBytes(data), int32(rows), p.encoding, levels, levels, int32(size))
	if _, err := pager.WriteDataPage(page); err != nil {
		return err
	}
	c.body = uint32(e.sink.last - c.offset)
	headers := int64(c.entriesFrom + c.body - c.entriesTo)
	info.CompressedSize, info.UncompressedSize = e.sink.Tell()-c.offset, headers+int64(len(p.entries)+size)
	return meta.Finish(info, hasDictionary, false, used)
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
