// Package conform turns the arrays that clients send into a table's plain arrays, and plain
// arrays back into the types that the table declares. No other package sees the rest.
package conform

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/extensions"

	"flightd/internal/fault"
	"flightd/internal/value"
)

const (
	// maxDepth bounds the levels of a column's type. A map takes two.
	maxDepth = 32
	// maxFixedBytes bounds the space that a value takes even when it is null.
	maxFixedBytes = 16 << 20

	extensionNameKey     = "ARROW:extension:name"
	extensionMetadataKey = "ARROW:extension:metadata"
)

// With no extension type registered, all of them travel alike: as their storage type and two
// keys of field metadata, which come back byte for byte.
func init() {
	for _, name := range []string{
		(&extensions.Bool8Type{}).ExtensionName(),
		(&extensions.JSONType{}).ExtensionName(),
		(&extensions.OpaqueType{}).ExtensionName(),
		(&extensions.TimestampWithOffsetType{}).ExtensionName(),
		(&extensions.UUIDType{}).ExtensionName(),
		extensions.VariantExtensionName,
		extensions.LegacyVariantExtensionName,
	} {
		_ = arrow.UnregisterExtensionType(name) // It fails only if there is nothing to remove.
	}
}

// children returns the fields of a nested type, or of a dictionary's nested values.
func children(t arrow.DataType) []arrow.Field {
	if nested, ok := valueType(t).(arrow.NestedType); ok {
		return nested.Fields()
	}
	return nil
}

// withChildren returns the nested type t around other fields.
func withChildren(t arrow.DataType, fields []arrow.Field) arrow.DataType {
	switch t := t.(type) {
	case *arrow.MapType:
		entry := children(fields[0].Type)
		rebuilt := arrow.MapOfFields(entry[0], entry[1])
		rebuilt.KeysSorted = t.KeysSorted
		return rebuilt
	case *arrow.ListType:
		return arrow.ListOfField(fields[0])
	case *arrow.LargeListType:
		return arrow.LargeListOfField(fields[0])
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOfField(t.Len(), fields[0])
	}
	return arrow.StructOf(fields...)
}

// valueType looks through a dictionary.
func valueType(t arrow.DataType) arrow.DataType {
	if dictionary, ok := t.(*arrow.DictionaryType); ok {
		return dictionary.ValueType
	}
	return t
}

func isList(t arrow.DataType) bool {
	_, ok := t.(arrow.ListLikeType)
	return ok
}

func names(fields []arrow.Field) []string {
	out := make([]string, len(fields))
	for i, field := range fields {
		out[i] = field.Name
	}
	return out
}

// checkFields refuses the first column that cannot be stored.
func checkFields(fields []arrow.Field) error {
	if err := checkNames(fields); err != nil {
		return fault.Invalid("the schema has %w", err)
	}
	for _, field := range fields {
		if err := checkType(field.Type, 1); err != nil {
			return fault.Invalid("column %q has %w", field.Name, err)
		}
	}
	return nil
}

func checkNames(fields []arrow.Field) error {
	seen := make(map[string]bool, len(fields))
	for _, field := range fields {
		if seen[field.Name] {
			return fmt.Errorf("the name %q twice; rename or drop one", field.Name)
		}
		if !utf8.ValidString(field.Name) {
			return fmt.Errorf("the name %q, which is not UTF-8; rename it", field.Name)
		}
		seen[field.Name] = true
	}
	return nil
}

func checkType(t arrow.DataType, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("a type nested over %d levels deep; flatten it", maxDepth)
	}
	if fix := unsupported(t); fix != "" {
		return fmt.Errorf("the type %s, which cannot be stored; %s", t, fix)
	}
	fields := children(t)
	for _, field := range fields {
		if err := checkType(field.Type, depth+1); err != nil {
			return err
		}
	}
	if fixedBytes(t) > maxFixedBytes {
		return fmt.Errorf("the type %s, whose fixed size is over %d MiB; use a list or binary", t, maxFixedBytes>>20)
	}
	return checkNames(fields)
}

// unsupported says what to do about a type that cannot be stored whatever its children are.
func unsupported(t arrow.DataType) (fix string) {
	switch t := t.(type) {
	case arrow.ExtensionType:
		return "send its storage type"
	case arrow.UnionType:
		return "convert it to a struct or a string"
	case *arrow.RunEndEncodedType:
		return "decode it first"
	case *arrow.ListViewType, *arrow.LargeListViewType:
		return "rebuild it as a list" // pyarrow's cast gives a broken one.
	case *arrow.DictionaryType:
		if !canBeCategory(t.ValueType) {
			return "decode the dictionary first"
		}
		return unsupported(t.ValueType)
	case *arrow.FixedSizeListType:
		if t.Len() < 1 {
			return "cast it to a list"
		}
	case *arrow.FixedSizeBinaryType:
		if t.ByteWidth < 1 {
			return "cast it to binary"
		}
	case arrow.DecimalType:
		return value.DecimalFix(t)
	}
	return ""
}

// canBeCategory allows flat types and structs of them, which pandas' cut produces.
func canBeCategory(t arrow.DataType) bool {
	return t.ID() != arrow.DICTIONARY && !isList(t) &&
		!slices.ContainsFunc(children(t), func(f arrow.Field) bool { return !canBeCategory(f.Type) })
}

// fixedBytes returns about the space that one null of a type takes.
func fixedBytes(t arrow.DataType) int64 {
	switch t := valueType(t).(type) {
	case arrow.FixedWidthDataType:
		return int64(t.Bytes())
	case *arrow.FixedSizeListType:
		return int64(t.Len()) * fixedBytes(t.Elem())
	case *arrow.StructType:
		var total int64
		for _, field := range t.Fields() {
			total += fixedBytes(field.Type)
		}
		return max(total, 1)
	case *arrow.NullType:
		return 1
	}
	return 4 // An offset.
}

// extensionOf returns a field's extension type and its parameters, or "" if it has none.
func extensionOf(field arrow.Field) string {
	name, ok := field.Metadata.GetValue(extensionNameKey)
	if !ok {
		return ""
	}
	parameters, _ := field.Metadata.GetValue(extensionMetadataKey)
	return name + strings.TrimSuffix(strings.Join(strings.Fields(parameters), ""), "{}")
}

// withKey returns metadata in which key has the value. An empty value removes the key.
func withKey(metadata arrow.Metadata, key, value string) arrow.Metadata {
	keys, values := slices.Clone(metadata.Keys()), slices.Clone(metadata.Values())
	switch i := metadata.FindKey(key); {
	case i >= 0 && value == "":
		keys, values = slices.Delete(keys, i, i+1), slices.Delete(values, i, i+1)
	case i >= 0:
		values[i] = value
	case value != "":
		keys, values = append(keys, key), append(values, value)
	}
	return arrow.NewMetadata(keys, values)
}
