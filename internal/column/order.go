package column

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/value"
)

// Order gives the ordered categories of a column, and those of its struct fields.
type Order struct {
	declared   arrow.DataType
	categories arrow.Array
}

// OrderOf returns the Order of a column, or nil if it has no ordered categories. categories is the
// column's own dictionary, if it has one. Struct fields list theirs in the declared type.
func OrderOf(declared arrow.DataType, categories arrow.Array) *Order {
	if !hasOrder(declared) {
		return nil
	}
	return &Order{declared, categories}
}

func hasOrder(t arrow.DataType) bool {
	parent, isStruct := t.(*arrow.StructType)
	for i := 0; isStruct && i < parent.NumFields(); i++ {
		if hasOrder(parent.Field(i).Type) {
			return true
		}
	}
	return value.IsOrdered(t)
}

// Equal reports whether two versions of a column have the same categories. Those of struct
// fields never change.
func (o *Order) Equal(other *Order) bool {
	a, b := o.At(nil), other.At(nil)
	return a == b || a != nil && b != nil && array.Equal(a, b)
}

// At returns the ordered categories of the column, or of the struct field at path, or nil.
func (o *Order) At(path []int) arrow.Array {
	if o == nil {
		return nil
	} else if len(path) == 0 {
		return o.categories
	}
	field := arrow.Field{Type: o.declared}
	for _, i := range path {
		parent, isStruct := field.Type.(*arrow.StructType)
		if !isStruct {
			return nil
		}
		field = parent.Field(i)
	}
	return value.EnumValues(field)
}
