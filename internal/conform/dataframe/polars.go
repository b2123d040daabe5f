package dataframe

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// MaxCategories bounds a column's categories, which every scan sends whole, in one message.
const MaxCategories = 1 << 16

// EnumValues returns the values that a Polars Enum lists. It returns nil for any other field, and
// for a list that is too long for a column or for the field's indices.
func EnumValues(field arrow.Field) arrow.Array {
	values := value.EnumValues(field)
	if values == nil || values.Len() > min(MaxCategories, vec.IndexCapacity(field.Type.(*arrow.DictionaryType).IndexType)) {
		return nil
	}
	return values
}

// WithEnumValues brings a Polars Enum's list up to date.
func WithEnumValues(metadata arrow.Metadata, categories arrow.Array) arrow.Metadata {
	if metadata.FindKey(value.EnumKey) < 0 {
		return metadata
	}
	var list strings.Builder
	if values, ok := categories.(*array.String); ok {
		for i := range values.Len() {
			fmt.Fprintf(&list, "%d;%s", values.ValueLen(i), values.Value(i))
		}
	}
	return withKey(metadata, value.EnumKey, list.String())
}
