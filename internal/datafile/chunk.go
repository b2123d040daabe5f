package datafile

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/klauspost/compress/s2"

	"flightd/internal/column"
	"flightd/internal/vec"
	"flightd/skip"
)

// encoder holds the scratch memory of one WriteGroup.
type encoder struct {
	sink  sink
	pages pages
	// stored is the data page as it goes to the file.
	stored []byte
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

// compress returns the data page as it is to be stored. Snappy costs time on every read, so it
// must save an eighth. A chunk's pages share one codec, so a larger dictionary page also earns it.
//
// The page is compressed block by block, so a huge value is copied only once. A Snappy block is
// its length and then its elements, and the elements of several blocks make one valid block.
func (e *encoder) compress() ([]byte, compress.Compression) {
	const blockBytes, blockOverhead = 1 << 20, 16
	p := &e.pages
	size := len(p.data) + len(p.uncopied)
	page := binary.AppendUvarint(reuse(&e.stored, size+(size/blockBytes+3)*blockOverhead)[:0], uint64(size))
	for _, part := range [][]byte{p.data, p.uncopied} {
		for block := range slices.Chunk(part, blockBytes) {
			packed := s2.EncodeSnappy(page[len(page):cap(page)], block)
			_, header := binary.Uvarint(packed)
			page = append(page, packed[header:]...)
		}
	}
	switch {
	case len(page) <= size-size/8 || len(p.entries) > size:
		return page, compress.Codecs.Snappy
	case len(p.uncopied) == 0:
		return p.data, compress.Codecs.Uncompressed
	}
	return append(append(page[:0], p.data...), p.uncopied...), compress.Codecs.Uncompressed
}

func (e *encoder) writePages(c *chunk, meta *metadata.ColumnChunkMetaDataBuilder, rows int) error {
	p := &e.pages
	data, codec := e.compress()
	size := len(p.data) + len(p.uncopied)
	p.uncopied = nil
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
