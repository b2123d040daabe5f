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

// fitter gives the batches of one file the schema of all.
type fitter struct {
	file   *file
	schema *arrow.Schema
	// rows counts those passed on.
	rows int64
	// index is the file's pandas range index, if it is one of several files. A stream's metadata
	// holds only one range, so each file's becomes a column here.
	index *dataframe.RangeIndex
}

func newFitter(f *file, schema *arrow.Schema) *fitter {
	t := &fitter{file: f, schema: schema}
	if !f.alone {
		t.index = f.rangeIndex()
	}
	return t
}

func (f *file) rangeIndex() *dataframe.RangeIndex {
	return dataframe.ReadPandas(f.schema.Metadata()).RangeIndex(f.schema)
}

func (t *fitter) fit(record arrow.RecordBatch, yield func(arrow.RecordBatch) error) error {
	rows, bytes := record.NumRows(), int64(0)
	for i, column := range record.Columns() {
		if int64(column.Len()) != rows {
			return unreadable(fmt.Sprintf("column %q has another number of rows than the rest", record.ColumnName(i)))
		}
		bytes += bufferBytes(column.Data())
	}
	// A folder's values and missing columns take room too.
	bytes += 16 * rows * int64(t.schema.NumFields()-int(record.NumCols()))
	pieces := 1 + bytes/messageBytes
	step := (rows + pieces - 1) / pieces
	// A batch with no rows goes on as well, for its dictionaries.
	for from := int64(0); ; from += step {
		piece := record
		if step < rows {
			piece = record.NewSlice(from, min(from+step, rows))
		}
		columns := make([]arrow.Array, t.schema.NumFields())
		for i := range columns {
			var err error
			if columns[i], err = t.column(piece, t.schema.Field(i), step < rows); err != nil {
				return err
			}
		}
		t.rows += piece.NumRows()
		if err := yield(array.NewRecordBatch(t.schema, columns, piece.NumRows())); err != nil || from+step >= rows {
			return err
		}
	}
}

func (t *fitter) column(record arrow.RecordBatch, field arrow.Field, sliced bool) (arrow.Array, error) {
	n := int(record.NumRows())
	if at := t.file.schema.FieldIndices(field.Name); len(at) > 0 {
		if sliced && hasViews(field) { // Each slice would be sent with the strings of all.
			return conform.Cast(record.Column(at[0]), field, t.rows)
		}
		return convert(record.Column(at[0]), field, t.rows)
	}
	if value, has := t.file.partitions[field.Name]; has {
		return repeatPartition(field, value, n)
	}
	if t.index == nil || field.Name != t.index.Name {
		return nulls(field, n)
	}
	return convert(t.index.Values(t.rows, int64(n)), field, t.rows)
}

func (t *fitter) finish() error {
	if t.index != nil && t.rows != t.index.Len() {
		return fault.Invalid("its pandas index %q is a range of %d values, and it has %d rows; write it after reset_index()", t.index.Name, t.index.Len(), t.rows)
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
