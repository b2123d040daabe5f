package input

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"

	"flightd/internal/conform"
	"flightd/internal/conform/dataframe"
	"flightd/internal/fault"
	"flightd/internal/vec"
)

// messageBytes is the size that a larger batch is cut to, far under any server's limit.
const messageBytes = 8 << 20

// adapter gives the batches of one file the schema of all.
type adapter struct {
	file   *file
	schema *arrow.Schema
	// rows counts the rows passed on so far.
	rows int64
	// index is the file's pandas range index, if it is one of several files. A stream's metadata
	// holds only one range, so each file's becomes a column here.
	index *dataframe.RangeIndex
}

func newAdapter(f *file, schema *arrow.Schema) *adapter {
	p := &adapter{file: f, schema: schema}
	if !f.isOnly {
		p.index = f.rangeIndex()
	}
	return p
}

func (f *file) rangeIndex() *dataframe.RangeIndex {
	return dataframe.ReadPandas(f.schema.Metadata()).RangeIndex(f.schema)
}

func (p *adapter) adapt(record arrow.RecordBatch, yield func(arrow.RecordBatch) error) error {
	rows, bytes := record.NumRows(), int64(0)
	for i, column := range record.Columns() {
		if int64(column.Len()) != rows {
			return unreadable(fmt.Sprintf("column %q has another number of rows than the rest", record.ColumnName(i)))
		}
		bytes += bufferBytes(column.Data())
	}
	// A folder's values and missing columns take room too.
	bytes += 16 * rows * int64(p.schema.NumFields()-int(record.NumCols()))
	pieces := 1 + bytes/messageBytes
	step := (rows + pieces - 1) / pieces
	// A batch with no rows goes on as well, for its dictionaries.
	for from := int64(0); ; from += step {
		piece := record
		if step < rows {
			piece = record.NewSlice(from, min(from+step, rows))
		}
		columns := make([]arrow.Array, p.schema.NumFields())
		for i := range columns {
			var err error
			if columns[i], err = p.column(piece, p.schema.Field(i), step < rows); err != nil {
				return err
			}
		}
		p.rows += piece.NumRows()
		if err := yield(array.NewRecordBatch(p.schema, columns, piece.NumRows())); err != nil || from+step >= rows {
			return err
		}
	}
}

func (p *adapter) column(record arrow.RecordBatch, field arrow.Field, sliced bool) (arrow.Array, error) {
	n := int(record.NumRows())
	if at := p.file.schema.FieldIndices(field.Name); len(at) > 0 {
		if sliced && hasViews(field) { // Each slice would be sent with the strings of all.
			return conform.Cast(record.Column(at[0]), field, p.rows)
		}
		return convert(record.Column(at[0]), field, p.rows)
	}
	if value, has := p.file.partitions[field.Name]; has {
		return repeatPartition(field, value, n)
	}
	if p.index == nil || field.Name != p.index.Name {
		return nulls(field, n)
	}
	return convert(p.index.Values(p.rows, int64(n)), field, p.rows)
}

func (p *adapter) finish() error {
	if p.index != nil && p.rows != p.index.Len() {
		return fault.Invalid("its pandas index %q is a range of %d values, and it has %d rows; write it after reset_index()", p.index.Name, p.index.Len(), p.rows)
	}
	return nil
}

// convert leaves a dictionary as it is where it can, as its order and unused values have meaning.
func convert(a arrow.Array, to arrow.Field, firstRow int64) (arrow.Array, error) {
	if arrow.TypeEqual(a.DataType(), to.Type) {
		return a, nil
	}
	from, isDictionary := a.(*array.Dictionary)
	t, staysOne := to.Type.(*arrow.DictionaryType)
	if !isDictionary || !staysOne {
		return conform.Cast(a, to, firstRow)
	}
	indices, err := compute.CastArray(context.Background(), from.Indices(), compute.SafeCastOptions(t.IndexType))
	if err != nil {
		return nil, err
	}
	values, err := convert(from.Dictionary(), arrow.Field{Name: to.Name, Type: t.ValueType}, 0)
	if err != nil {
		return nil, err
	}
	return array.NewDictionaryArray(t, indices, values), nil
}

func nulls(field arrow.Field, n int) (arrow.Array, error) {
	return convert(array.NewNull(n), field, 0)
}

// bufferBytes leaves out dictionaries, which slicing does not shrink.
func bufferBytes(d arrow.ArrayData) (total int64) {
	for _, buffer := range d.Buffers() {
		if buffer != nil {
			total += int64(buffer.Len())
		}
	}
	for _, child := range d.Children() {
		total += bufferBytes(child)
	}
	return total
}

func hasViews(field arrow.Field) (found bool) {
	vec.MapFields(field, func(f arrow.Field) arrow.Field {
		_, isView := f.Type.(arrow.BinaryViewDataType)
		found = found || isView
		return f
	})
	return found
}
