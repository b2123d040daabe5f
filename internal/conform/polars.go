package conform

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/vec"
)

// enumKey is the field metadata in which Polars lists an Enum's values, each as its length in
// bytes, a semicolon and its text. Polars trusts the list over the dictionary.
const enumKey = "_PL_ENUM_VALUES2"

// enumValues returns the values that a Polars Enum lists, or nil for any other field.
func enumValues(field arrow.Field) arrow.Array {
	list, ok := field.Metadata.GetValue(enumKey)
	if !ok || !isOrdered(field.Type) || vec.Plain(field.Type).ID() != arrow.STRING || !utf8.ValidString(list) {
		return nil
	}
	values, seen := array.NewStringBuilder(memory.DefaultAllocator), map[string]bool{}
	for list != "" {
		digits, rest, _ := strings.Cut(list, ";")
		n, err := strconv.Atoi(digits)
		if err != nil || n < 0 || n > len(rest) || seen[rest[:n]] {
			return nil
		}
		values.Append(rest[:n])
		seen[rest[:n]], list = true, rest[n:]
	}
	if values.Len() > min(maxCategories, capacity(field.Type.(*arrow.DictionaryType).IndexType)) {
		return nil
	}
	return values.NewArray()
}

// withEnumValues brings a Polars Enum's list up to date.
func withEnumValues(metadata arrow.Metadata, categories arrow.Array) arrow.Metadata {
	if metadata.FindKey(enumKey) < 0 {
		return metadata
	}
	var list strings.Builder
	if values, ok := categories.(*array.String); ok {
		for i := range values.Len() {
			fmt.Fprintf(&list, "%d;%s", values.ValueLen(i), values.Value(i))
		}
	}
	return withKey(metadata, enumKey, list.String())
}
