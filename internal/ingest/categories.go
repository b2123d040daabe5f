package ingest

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform/cast"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// Prunable reports whether a column's unused categories may be dropped. Ordered ones are part of the type.
func Prunable(column snapshot.Column) bool {
	t, ok := column.Field.Type.(*arrow.DictionaryType)
	return ok && !t.Ordered && column.Categories != nil
}

// withNewCategories leaves an uploaded column only the categories that the upload's base
// lacked, so that it does not bring back those that were pruned meanwhile.
func withNewCategories(written snapshot.Column, base *snapshot.Schema) snapshot.Column {
	if i, known := base.Index(written.ID); known && Prunable(written) && Prunable(base.Columns[i]) {
		written.Categories = Except(written.Categories, base.Columns[i].Categories)
	}
	return written
}

// Except returns the categories that are not among some values, whose column may have been widened since.
func Except(categories, unwanted arrow.Array) arrow.Array {
	unwanted, err := cast.Widen(unwanted, categories.DataType(), "")
	if err != nil {
		return categories
	}
	return vec.Take(categories, vec.NewDifference(categories.Data()).Subtract(unwanted.Data()).Rows())
}
