package value

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/vec"
)

// EnumKey is the field metadata in which Polars lists an Enum's values, each as its length in
// bytes, a semicolon and its text. Polars trusts the list over the dictionary.
const EnumKey = "_PL_ENUM_VALUES2"

// IsOrdered reports whether t is a dictionary whose categories have an order.
func IsOrdered(t arrow.DataType) bool {
	dictionary, ok := t.(*arrow.DictionaryType)
	return ok && dictionary.Ordered
}

// EnumValues returns the values that a Polars Enum lists, or nil for any other field.
func EnumValues(field arrow.Field) arrow.Array {
	list, ok := field.Metadata.GetValue(EnumKey)
	if !ok || !IsOrdered(field.Type) || vec.Plain(field.Type).ID() != arrow.STRING || !utf8.ValidString(list) {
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
	return values.NewArray()
}
