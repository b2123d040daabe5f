package sql

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/conform"
	"flightd/internal/snapshot"
	"flightd/internal/table"
)

// relabel gives a stream other fields of the same types, and no metadata of its own.
func relabel(rows table.Source, fields []arrow.Field) table.Source {
	schema := arrow.NewSchema(fields, nil)
	return table.Source{Schema: schema, Each: func(yield func(arrow.RecordBatch) error) error {
		return rows.Each(func(batch arrow.RecordBatch) error {
			return yield(array.NewRecordBatch(schema, batch.Columns(), batch.NumRows()))
		})
	}}
}

// Retype checks a stream and converts it, as an upload would be, to the fields that to returns.
// Their types must be plain.
func Retype(rows table.Source, to func(arrow.Field) arrow.Field) (table.Source, error) {
	sent := rows.Schema.Fields()
	fields, columns := make([]arrow.Field, len(sent)), make([]snapshot.Column, len(sent))
	for i := range sent {
		fields[i] = to(sent[i])
		sent[i].Name += " #" + strconv.Itoa(i+1) // A result may repeat a name.
		columns[i] = snapshot.Column{ID: int32(i + 1), Field: arrow.Field{Name: sent[i].Name, Type: fields[i].Type, Nullable: true}}
	}
	rows = relabel(rows, sent)
	intake, err := conform.NewIntake(snapshot.NewSchema(columns, arrow.Metadata{}), rows.Schema, conform.Options{})
	schema := arrow.NewSchema(fields, nil)
	return table.Source{Schema: schema, Each: func(yield func(arrow.RecordBatch) error) error {
		return rows.Each(func(batch arrow.RecordBatch) error {
			b, err := intake.Convert(batch)
			if err != nil {
				return err
			}
			return yield(array.NewRecordBatch(schema, b.Columns, int64(b.Rows)))
		})
	}}, err
}
