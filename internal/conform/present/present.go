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

// Presenter gives the plain batches of one scan the types that the table declares. It is for
// one goroutine.
type Presenter struct {
	schema  *arrow.Schema
	columns []*converter
	// selection is nil if the plain batches have just the columns of the schema.
	selection *selection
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

// Converts reports whether some column's declared type is not its plain one.
func (p *Presenter) Converts() bool {
	return slices.ContainsFunc(p.columns, func(c *converter) bool {
		plain := vec.Plain(c.declared)
		return plain != c.declared && !arrow.TypeEqual(plain, c.declared)
	})
}

// Empty returns a plain batch with no rows.
func (p *Presenter) Empty() (none vec.Batch) {
	if p.selection != nil {
		for _, field := range p.selection.read {
			none.Columns = append(none.Columns, vec.Nulls(field.Type, 0))
		}
		return none
	}
	for _, field := range p.schema.Fields() {
		none.Columns = append(none.Columns, vec.Nulls(vec.PlainOf(field), 0))
	}
	return none
}

// Yielding turns a consumer of record batches into one of plain batches. A batch is cut in halves
// until each piece fits a message, and its values the indices of its dictionaries.
func (p *Presenter) Yielding(yield func(arrow.RecordBatch) error) func(vec.Batch) error {
	return func(b vec.Batch) error { return p.present(p.selection.of(b), yield) }
}

func (p *Presenter) present(b vec.Batch, yield func(arrow.RecordBatch) error) error {
	if b.Rows <= 1 || p.messageBytes(b) <= maxMessageBytes {
		record, err := p.convert(b)
		if err == nil {
			return yield(record)
		} else if b.Rows <= 1 || !errors.Is(err, errTooManyValues) {
			return err
		}
	}
	if err := p.present(b.Slice(0, b.Rows/2), yield); err != nil {
		return err
	}
	return p.present(b.Slice(b.Rows/2, b.Rows), yield)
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
