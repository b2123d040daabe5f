package datafile

import (
	"bytes"
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"flightd/internal/vec"
)

// A nested column's chunk is a whole Parquet file of one column and one row group, which pqarrow
// writes and reads. The outer footer points other readers at the pages inside it, and flightd
// reads it without parsing the outer footer.

var embeddedProperties = parquet.NewWriterProperties(
	parquet.WithCompression(compress.Codecs.Snappy),
	parquet.WithDictionaryDefault(false),
	parquet.WithStats(false),
	parquet.WithCreatedBy(""),
)

// embed writes a as a Parquet file. It returns the file's footer, and whether it holds a exactly.
// If a is nested, it comes from compact.
func embed(w io.Writer, a arrow.Array, m mapping) (footer *metadata.FileMetaData, exact bool, err error) {
	stored, exact := toParquet(a.Data(), m)
	sc := arrow.NewSchema([]arrow.Field{nullable("c", stored.DataType())}, nil)
	writer, err := pqarrow.NewFileWriter(sc, w, embeddedProperties, pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, false, err
	}
	if err := writer.NewRowGroupChecked(); err != nil {
		return nil, false, err
	}
	if err := writer.WriteColumnData(array.MakeFromData(stored)); err != nil {
		return nil, false, err
	}
	if err := writer.Close(); err != nil {
		return nil, false, err
	}
	footer, err = writer.FileMetadata()
	return footer, exact, err
}

// describeLeaves adds the leaves of an embedded file, which starts at offset, to the outer footer.
func describeLeaves(group *metadata.RowGroupMetaDataBuilder, embedded *metadata.FileMetaData, offset int64) ([]*metadata.ColumnChunkMetaDataBuilder, error) {
	var leaves []*metadata.ColumnChunkMetaDataBuilder
	for _, column := range embedded.RowGroups[0].Columns {
		inner, outer := column.MetaData, group.NextColumnChunk()
		info := metadata.ChunkMetaInfo{
			NumValues: inner.NumValues, IndexPageOffset: -1, DataPageOffset: offset + inner.DataPageOffset,
			CompressedSize: inner.TotalCompressedSize, UncompressedSize: inner.TotalUncompressedSize,
		}
		if inner.IsSetDictionaryPageOffset() {
			info.DictPageOffset = offset + inner.GetDictionaryPageOffset()
		}
		if err := outer.Finish(info, false, false, metadata.EncodingStats{}); err != nil {
			return nil, err
		}
		described := outer.Contents().MetaData
		described.Codec, described.Encodings, described.EncodingStats = inner.Codec, inner.Encodings, inner.EncodingStats
		leaves = append(leaves, outer)
	}
	return leaves, nil
}

// readEmbedded returns the array that embed wrote.
func readEmbedded(ctx context.Context, stored []byte, t arrow.DataType, rows int, m mapping) (arrow.Array, error) {
	inner, err := file.NewParquetReader(bytes.NewReader(stored))
	if err != nil {
		return nil, err
	}
	reader, err := pqarrow.NewFileReader(inner, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	column, err := reader.GetColumn(ctx, 0)
	if err != nil {
		return nil, err
	}
	batch, err := column.NextBatch(int64(rows))
	if err != nil {
		return nil, err
	}
	// pqarrow's buffers have room to grow, which a cache would hold without counting it.
	return compact(array.MakeFromData(fromParquet(batch.Chunk(0).Data(), t, m))), nil
}

// compact copies an array into buffers that hold its rows and nothing else.
func compact(a arrow.Array) arrow.Array { return vec.Concat([]arrow.Array{a}) }
