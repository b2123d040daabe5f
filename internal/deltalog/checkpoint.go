package deltalog

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// groupBytes is about the most statistics and inline vectors in a row group of a checkpoint.
const groupBytes = 1 << 20

// checkpointSchema has no tombstones, which serve only Delta's own vacuum.
var checkpointSchema = func() *arrow.Schema {
	text, i32, i64 := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64
	texts, pairs := arrow.ListOf(text), arrow.MapOf(text, text)
	f := func(name string, t arrow.DataType) arrow.Field {
		return arrow.Field{Name: name, Type: t, Nullable: true}
	}
	group := func(name string, fields ...arrow.Field) arrow.Field { return f(name, arrow.StructOf(fields...)) }
	return arrow.NewSchema([]arrow.Field{
		group("protocol", f("minReaderVersion", i32), f("minWriterVersion", i32), f("readerFeatures", texts), f("writerFeatures", texts)),
		group("metaData", f("id", text), group("format", f("provider", text), f("options", pairs)), f("schemaString", text),
			f("partitionColumns", texts), f("configuration", pairs), f("createdTime", i64)),
		group("add", f("path", text), f("partitionValues", pairs), f("size", i64), f("modificationTime", i64),
			f("dataChange", arrow.FixedWidthTypes.Boolean), f("stats", text),
			group("deletionVector", f("storageType", text), f("pathOrInlineDv", text), f("offset", i32), f("sizeInBytes", i32), f("cardinality", i64))),
	}, nil)
}()

var checkpointProperties = parquet.NewWriterProperties(
	parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryDefault(false), parquet.WithStats(false))

// writeCheckpoint stores all of a version. If the version is committed, an existing checkpoint has the same
// content, and is no error.
func (l *Log) writeCheckpoint(ctx context.Context, s state, committed bool) error {
	if err := l.write(ctx, l.versionPath(s.version, checkpointSuffix), func(w io.Writer) error {
		file, err := pqarrow.NewFileWriter(checkpointSchema, w, checkpointProperties, pqarrow.DefaultWriterProps())
		if err != nil {
			return err
		}
		return errors.Join(l.writeRows(ctx, file, s), file.Close())
	}); err != nil && (!committed || !errors.Is(err, fs.ErrExist)) {
		return err
	}
	return l.store.SyncDir(ctx, l.path(logDir))
}

// writeLastCheckpoint writes the file that tells readers which checkpoint is the latest.
func (l *Log) writeLastCheckpoint(ctx context.Context, s state) error {
	if err := l.write(ctx, l.path(logDir, lastCheckpoint), func(w io.Writer) error {
		return json.NewEncoder(w).Encode(map[string]int64{"version": s.version, "size": int64(2 + s.files.Len())})
	}); err != nil {
		return err
	}
	return l.store.SyncDir(ctx, l.path(logDir))
}

func (l *Log) writeRows(ctx context.Context, file *pqarrow.FileWriter, s state) error {
	rows := array.NewRecordBuilder(memory.DefaultAllocator, checkpointSchema)
	p, m := s.protocolAndMetadata()
	appendRow(rows, 0, p.MinReaderVersion, p.MinWriterVersion, optional(p.ReaderFeatures != nil, p.ReaderFeatures), p.WriterFeatures)
	appendRow(rows, 1, m.ID, []any{m.Format.Provider, m.Format.Options}, m.Schema, m.PartitionColumns, m.Configuration, m.CreatedTime)
	addActions, size := l.addActions(s.table, false), 0
	for e := range s.files.Values() {
		if size > groupBytes {
			if err := errors.Join(ctx.Err(), file.Write(rows.NewRecordBatch())); err != nil {
				return err
			}
			size = 0
		}
		a := addActions(e)
		var deleted any
		if v := a.Vector; v != nil {
			deleted = []any{v.Storage, v.Place, optional(v.inFile(), int(v.Offset)), int(v.Size), v.Cardinality}
			size += len(v.Place)
		}
		appendRow(rows, 2, a.Path, a.PartitionValues, a.Size, a.ModificationTime, a.DataChange, a.Stats, deleted)
		size += len(a.Stats)
	}
	return file.Write(rows.NewRecordBatch())
}

func optional(present bool, value any) any {
	if present {
		return value
	}
	return nil
}

// appendRow appends a row in which only one column is set.
func appendRow(rows *array.RecordBuilder, column int, fields ...any) {
	for i, b := range rows.Fields() {
		appendValue(b, optional(i == column, fields))
	}
}

// appendValue takes the fields of a struct as a slice.
func appendValue(b array.Builder, value any) {
	switch v := value.(type) {
	case nil:
		b.AppendNull()
	case bool:
		b.(*array.BooleanBuilder).Append(v)
	case int:
		b.(*array.Int32Builder).Append(int32(v))
	case int64:
		b.(*array.Int64Builder).Append(v)
	case string:
		b.(*array.StringBuilder).Append(v)
	case []string:
		list := b.(*array.ListBuilder)
		list.Append(true)
		list.ValueBuilder().(*array.StringBuilder).AppendValues(v, nil)
	case settings:
		pairs := b.(*array.MapBuilder)
		pairs.Append(true)
		for _, key := range slices.Sorted(maps.Keys(v)) {
			appendValue(pairs.KeyBuilder(), key)
			appendValue(pairs.ItemBuilder(), v[key])
		}
	case []any:
		group := b.(*array.StructBuilder)
		group.Append(true)
		for i, field := range v {
			appendValue(group.FieldBuilder(i), field)
		}
	}
}
