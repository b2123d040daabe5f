package conform

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/value"
)

// enumValues returns the values that a Polars Enum lists, or nil for any other field.
func enumValues(field arrow.Field) arrow.Array {
	values := value.EnumValues(field)
	if values == nil || values.Len() > min(maxCategories, capacity(field.Type.(*arrow.DictionaryType).IndexType)) {
		return nil
	}
	return values
}

// withEnumValues brings a Polars Enum's list up to date.
func withEnumValues(metadata arrow.Metadata, categories arrow.Array) arrow.Metadata {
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
