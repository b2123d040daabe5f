package dataframe

import (
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// RestoreOrder marks as ordered the dictionary columns whose pandas or Polars metadata says that
// they are, for a client that loses the flag.
func RestoreOrder(sent vec.Stream) vec.Stream {
	fields, metadata := sent.Schema.Fields(), sent.Schema.Metadata()
	pandas := ReadPandas(metadata)
	var changed []int
	for i, field := range fields {
		t, isDictionary := field.Type.(*arrow.DictionaryType)
		if isDictionary && (field.Metadata.FindKey(value.EnumKey) >= 0 || pandas.isOrdered(field.Name)) {
			fields[i].Type = &arrow.DictionaryType{IndexType: t.IndexType, ValueType: t.ValueType, Ordered: true}
			changed = append(changed, i)
		}
	}
	if changed == nil {
		return sent
	}
	schema := arrow.NewSchema(fields, &metadata)
	return vec.Stream{Schema: schema, Each: func(yield func(arrow.RecordBatch) error) error {
		return sent.Each(func(batch arrow.RecordBatch) error {
			columns := slices.Clone(batch.Columns())
			for _, i := range changed {
				old := columns[i].(*array.Dictionary)
				columns[i] = array.NewDictionaryArray(fields[i].Type, old.Indices(), old.Dictionary())
			}
			return yield(array.NewRecordBatch(schema, columns, batch.NumRows()))
		})
	}}
}

func (f *Pandas) isOrdered(name string) bool {
	return f != nil && slices.ContainsFunc(f.Columns, func(c pandasColumn) bool {
		var categorical struct{ Ordered bool }
		return c.Field == name && json.Unmarshal(c.Metadata, &categorical) == nil && categorical.Ordered
	})
}
