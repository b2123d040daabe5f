package wire

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Writer is an ipc.Writer that sends every change of a dictionary.
//
// arrow-go's leaves out a dictionary that is approximately equal to the last, such as [2e-9] after
// [1e-9], and the rows would then take the old values. Writer puts a batch with no rows and empty
// dictionaries between the two.
type Writer struct {
	*ipc.Writer
	sender       *payloadSender
	dictionaries []arrow.ArrayData // of the last batch
}

// Write sends a batch.
func (w *Writer) Write(record arrow.RecordBatch) error { return w.WriteWith(record, nil) }

// WriteWith sends a batch with app metadata, which may be nil.
func (w *Writer) WriteWith(record arrow.RecordBatch, metadata []byte) error {
	last := w.dictionaries
	w.dictionaries = nil
	for _, column := range record.Columns() {
		w.dictionaries = appendDictionaries(w.dictionaries, column.Data())
	}
	if last != nil && !slices.EqualFunc(last, w.dictionaries, isSafeToFollow) {
		columns := make([]arrow.Array, record.NumCols())
		for i, column := range record.Columns() {
			columns[i] = array.MakeArrayOfNull(memory.DefaultAllocator, column.DataType(), 0)
		}
		if err := w.Writer.Write(array.NewRecordBatch(record.Schema(), columns, 0)); err != nil {
			return err
		}
	}
	if metadata != nil {
		w.sender.metadata = metadata
	}
	return w.Writer.Write(record)
}

func appendDictionaries(all []arrow.ArrayData, d arrow.ArrayData) []arrow.ArrayData {
	if d.DataType().ID() == arrow.DICTIONARY {
		return append(all, d.Dictionary())
	}
	for _, child := range d.Children() {
		all = appendDictionaries(all, child)
	}
	return all
}

// isSafeToFollow reports whether two dictionaries are identical, or differ enough for arrow-go to notice.
func isSafeToFollow(last, next arrow.ArrayData) bool {
	if last == next || last.Len() != next.Len() {
		return true
	}
	a, b := array.MakeFromData(last), array.MakeFromData(next)
	_, isText := a.DataType().(arrow.BinaryDataType) // Of floats, Equal takes -0.0 for 0.0.
	return isText && array.Equal(a, b) || !array.ApproxEqual(a, b, array.WithNaNsEqual(true))
}
