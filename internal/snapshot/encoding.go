package snapshot

import (
	"bytes"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/fxamacker/cbor/v2"

	"flightd/internal/column"
	"flightd/internal/ipccheck"
)

type storedSchema struct {
	// Arrow is an IPC stream with no batches.
	Arrow   []byte         `cbor:"1,keyasint"`
	Columns []storedColumn `cbor:"2,keyasint"`
}

type storedColumn struct {
	ID       int32  `cbor:"1,keyasint"`
	Physical []byte `cbor:"2,keyasint"`
	// Categories is an IPC stream with one batch of one column.
	Categories  []byte          `cbor:"3,keyasint,omitempty"`
	Conversions int32           `cbor:"4,keyasint,omitempty"`
	Lineage     *column.Lineage `cbor:"5,keyasint,omitempty"`
	Reshaped    Reshaped        `cbor:"6,keyasint,omitempty"`
}

// MarshalBinary implements encoding.BinaryMarshaler.
func (s *Schema) MarshalBinary() (_ []byte, err error) {
	stored := storedSchema{Columns: make([]storedColumn, len(s.Columns))}
	if stored.Arrow, err = writeIPC(s.Arrow()); err != nil {
		return nil, err
	}
	for i, column := range s.Columns {
		stored.Columns[i] = storedColumn{ID: column.ID, Physical: []byte(column.Physical), Conversions: column.Conversions}
		stored.Columns[i].Lineage, stored.Columns[i].Reshaped = column.Lineage, column.Reshaped
		if values := column.Categories; values != nil {
			schema := arrow.NewSchema([]arrow.Field{{Type: values.DataType(), Nullable: true}}, nil)
			batch := array.NewRecordBatch(schema, []arrow.Array{values}, int64(values.Len()))
			if stored.Columns[i].Categories, err = writeIPC(schema, batch); err != nil {
				return nil, err
			}
		}
	}
	return cbor.Marshal(stored)
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (s *Schema) UnmarshalBinary(data []byte) error {
	var stored storedSchema
	if err := cbor.Unmarshal(data, &stored); err != nil {
		return err
	}
	reader, err := ipccheck.OpenStored(stored.Arrow)
	if err != nil {
		return err
	}
	schema := reader.Schema()
	if schema.NumFields() != len(stored.Columns) {
		return errors.New("the schema and its column ids differ in number")
	}
	columns := make([]Column, len(stored.Columns))
	for i, column := range stored.Columns {
		columns[i] = Column{ID: column.ID, Field: schema.Field(i), Physical: string(column.Physical), Conversions: column.Conversions}
		columns[i].Lineage, columns[i].Reshaped = column.Lineage, column.Reshaped
		if column.Categories != nil {
			if columns[i].Categories, err = readArray(column.Categories); err != nil {
				return err
			}
		}
	}
	*s = *NewSchema(columns, schema.Metadata())
	return nil
}

func writeIPC(schema *arrow.Schema, batches ...arrow.RecordBatch) ([]byte, error) {
	var out bytes.Buffer
	writer := ipc.NewWriter(&out, ipc.WithSchema(schema))
	for _, batch := range batches {
		if err := writer.Write(batch); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return out.Bytes(), err
}

func readArray(data []byte) (arrow.Array, error) {
	reader, err := ipccheck.OpenStored(data)
	if err != nil {
		return nil, err
	}
	batch, err := reader.Read()
	if err != nil {
		return nil, err
	}
	if batch.NumCols() != 1 {
		return nil, errors.New("a column's categories are not one array")
	}
	return batch.Column(0), nil
}
