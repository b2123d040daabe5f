// Package present gives a scan's plain batches the types that the table declares, such as views and
// dictionaries, in pieces that fit a Flight message.
package present

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/conform/dataframe"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

const (
	// maxMessageBytes is gRPC's usual limit, less room for Flight's own fields.
	maxMessageBytes = 4<<20 - 4<<10
	// arrayFrameBytes covers an array's entries in a message's header, and its buffers' padding.
	arrayFrameBytes = 112
)

// Presenter gives the plain batches of one scan the types that the table declares. Present is
// for one goroutine.
type Presenter struct {
	schema  *arrow.Schema
	columns []*converter
}

// New presents some of a table's columns, in any order.
func New(columns []snapshot.Column, table *snapshot.Schema) *Presenter {
	p, fields := &Presenter{}, make([]arrow.Field, len(columns))
	for i, column := range columns {
		fields[i] = column.Field
		p.columns = append(p.columns, newConverter(column.Field.Type, column.Categories))
	}
	metadata := dataframe.ScanMetadata(table.Metadata, columns)
	p.schema = arrow.NewSchema(fields, &metadata)
	return p
}

// Schema returns the schema of the batches.
func (p *Presenter) Schema() *arrow.Schema { return p.schema }

// Present returns b's rows as one batch, or as several where a dictionary or the size of a
// message needs it.
func (p *Presenter) Present(b vec.Batch) ([]arrow.RecordBatch, error) {
	if b.Rows > 1 && p.messageBytes(b) > maxMessageBytes {
		return p.presentHalves(b)
	}
	rec, err := p.convert(b)
	if errors.Is(err, errTooManyValues) && b.Rows > 1 {
		return p.presentHalves(b)
	}
	if err != nil {
		return nil, err
	}
	return []arrow.RecordBatch{rec}, nil
}

func (p *Presenter) presentHalves(b vec.Batch) ([]arrow.RecordBatch, error) {
	first, err := p.Present(b.Slice(0, b.Rows/2))
	if err != nil {
		return nil, err
	}
	second, err := p.Present(b.Slice(b.Rows/2, b.Rows))
	return append(first, second...), err
}

// messageBytes bounds the size of the IPC message that holds b in its declared types.
func (p *Presenter) messageBytes(b vec.Batch) int64 {
	total := b.Bytes()
	for i, column := range p.columns {
		total += column.addedBytes(b.Columns[i].Data())
	}
	return total
}

func (p *Presenter) convert(b vec.Batch) (arrow.RecordBatch, error) {
	columns := slices.Clone(b.Columns)
	for i, column := range p.columns {
		d, err := column.convert(columns[i].Data())
		if err != nil {
			return nil, fault.Exhausted("column %q: %w", p.schema.Field(i).Name, err)
		}
		if d != columns[i].Data() {
			columns[i] = array.MakeFromData(d)
		}
	}
	return array.NewRecordBatch(p.schema, columns, int64(b.Rows)), nil
}

// Yielding turns a consumer of record batches into one of plain batches.
func (p *Presenter) Yielding(yield func(arrow.RecordBatch) error) func(vec.Batch) error {
	return func(b vec.Batch) error {
		records, err := p.Present(b)
		for _, record := range records {
			if err == nil {
				err = yield(record)
			}
		}
		return err
	}
}
