package output

import (
	"encoding/base64"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"flightd/internal/conform"
	"flightd/internal/fault"
	"flightd/internal/vec"
)

// rowGroupBytes is the size of the rows after which a row group ends. The writer holds one in memory.
const rowGroupBytes = 64 << 20

// parquetWriter gives pqarrow only simple types. Readers get the rest back from the stored Arrow schema.
type parquetWriter struct {
	file *pqarrow.FileWriter
	// Each column is cast to its field of simple, then labelled as in stored.
	simple           []arrow.Field
	stored           *arrow.Schema
	rows, groupBytes int64
}

func writeParquet(out io.Writer, rows Rows) error {
	w, err := newParquetWriter(out, rows.Schema())
	if err != nil {
		return err
	}
	if err := each(rows, w.write); err != nil {
		return err
	}
	return w.file.Close()
}

func newParquetWriter(out io.Writer, schema *arrow.Schema) (w *parquetWriter, err error) {
	simple, stored := schema.Fields(), schema.Fields()
	for i, field := range schema.Fields() {
		if !keepsOrder(field) {
			simple[i] = vec.MapFields(field, simplify)
		}
		stored[i] = vec.MapFields(simple[i], durationAsInteger)
		if _, err := pqarrow.ToParquet(arrow.NewSchema(stored[i:i+1], nil), nil, pqarrow.DefaultWriterProps()); err != nil {
			return nil, fault.Invalid("column %q has the type %s, which Parquet lacks; write Arrow instead", field.Name, field.Type)
		}
	}
	metadata := schema.Metadata().ToMap()
	metadata["ARROW:schema"] = base64.StdEncoding.EncodeToString(flight.SerializeSchema(schema, memory.DefaultAllocator))
	w = &parquetWriter{simple: simple, stored: arrow.NewSchema(stored, new(arrow.MetadataFrom(metadata)))}
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy))
	w.file, err = pqarrow.NewFileWriter(w.stored, out, properties, pqarrow.DefaultWriterProps())
	return w, err
}

func (w *parquetWriter) write(record arrow.RecordBatch) (err error) {
	if record.NumRows() == 0 {
		return nil
	}
	if w.groupBytes > rowGroupBytes {
		if w.groupBytes, err = 0, w.file.NewBufferedRowGroupChecked(); err != nil {
			return err
		}
	}
	columns := make([]arrow.Array, len(w.simple))
	for i, column := range record.Columns() {
		if !keepsOrder(w.simple[i]) {
			if column, err = conform.Cast(column, w.simple[i], w.rows); err != nil {
				return err
			}
		}
		columns[i] = conform.Relabel(column, w.stored.Field(i).Type)
		w.groupBytes += vec.Bytes(column)
	}
	w.rows += record.NumRows()
	return w.file.WriteBuffered(array.NewRecordBatch(w.stored, columns, record.NumRows()))
}

// keepsOrder reports whether a column is written with its own dictionary, which holds the order
// of its categories. Readers restore only dictionaries of strings and bytes.
func keepsOrder(field arrow.Field) bool {
	t, ok := field.Type.(*arrow.DictionaryType)
	return ok && t.Ordered && arrow.IsBaseBinary(t.ValueType.ID())
}

// simplify returns the type that pyarrow would store a field as.
func simplify(field arrow.Field) arrow.Field {
	switch t := field.Type.(type) {
	case *arrow.Decimal32Type, *arrow.Decimal64Type:
		decimal := t.(arrow.DecimalType)
		field.Type = &arrow.Decimal128Type{Precision: decimal.GetPrecision(), Scale: decimal.GetScale()}
	case *arrow.FixedSizeListType, *arrow.LargeListType:
		field.Type = arrow.ListOfField(t.(arrow.ListLikeType).ElemField())
	case *arrow.DictionaryType, arrow.BinaryViewDataType:
		field.Type = vec.Plain(t)
		return vec.MapFields(field, simplify)
	case *arrow.Date64Type:
		field.Type = arrow.FixedWidthTypes.Date32
	case *arrow.Time32Type:
		field.Type = arrow.FixedWidthTypes.Time32ms
	case *arrow.TimestampType:
		field.Type = &arrow.TimestampType{Unit: max(t.Unit, arrow.Millisecond), TimeZone: t.TimeZone}
	}
	return field
}

func durationAsInteger(field arrow.Field) arrow.Field {
	if field.Type.ID() == arrow.DURATION {
		field.Type = arrow.PrimitiveTypes.Int64
	}
	return field
}
