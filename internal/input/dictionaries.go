package input

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// withFreshDictionaries puts an empty batch, with empty dictionaries, before each one whose
// dictionaries are new. The IPC writer would not send one that is approximately equal to the
// last, and the rows would take the old values.
func withFreshDictionaries(yield func(arrow.RecordBatch) error) func(arrow.RecordBatch) error {
	var last []arrow.ArrayData
	return func(record arrow.RecordBatch) (err error) {
		var own []arrow.ArrayData
		for _, column := range record.Columns() {
			own = appendDictionaries(own, column.Data())
		}
		if last != nil && !slices.Equal(own, last) {
			blank := make([]arrow.Array, record.NumCols())
			for i := range blank {
				if blank[i], err = nulls(record.Schema().Field(i), 0); err != nil {
					return err
				}
			}
			if err := yield(array.NewRecordBatch(record.Schema(), blank, 0)); err != nil {
				return err
			}
		}
		last = own
		return yield(record)
	}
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
