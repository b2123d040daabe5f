package conform

import (
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// WithFields gives a stream other fields of the same types, and no metadata of its own.
func WithFields(rows vec.Stream, fields []arrow.Field) vec.Stream {
	schema := arrow.NewSchema(fields, nil)
	return vec.Stream{Schema: schema, Each: func(yield func(arrow.RecordBatch) error) error {
		return rows.Each(func(batch arrow.RecordBatch) error {
			return yield(array.NewRecordBatch(schema, batch.Columns(), batch.NumRows()))
		})
	}}
}

// Retype checks a stream and converts it, as an upload would be, to fields of plain types.
func Retype(rows vec.Stream, fields []arrow.Field) (vec.Stream, error) {
	sent, columns := rows.Schema.Fields(), make([]snapshot.Column, len(fields))
	for i, field := range fields {
		sent[i].Name += " #" + strconv.Itoa(i+1) // A result may repeat a name.
		columns[i] = snapshot.Column{ID: int32(i + 1), Field: arrow.Field{Name: sent[i].Name, Type: field.Type, Nullable: true}}
	}
	rows = WithFields(rows, sent)
	converter, err := NewConverter(snapshot.NewSchema(columns, arrow.Metadata{}), rows.Schema, Options{})
	if err != nil {
		return vec.Stream{}, err
	}
	fields = slices.Clone(fields)
	for i, column := range converter.Columns() {
		fields[i].Type = column.Plain().Type // A null type has adopted the stream's.
	}
	schema := arrow.NewSchema(fields, nil)
	return vec.Stream{Schema: schema, Each: func(yield func(arrow.RecordBatch) error) error {
		return rows.Each(func(batch arrow.RecordBatch) error {
			b, err := converter.Convert(batch)
			if err != nil {
				return err
			}
			return yield(array.NewRecordBatch(schema, b.Columns, int64(b.Rows)))
		})
	}}, nil
}
