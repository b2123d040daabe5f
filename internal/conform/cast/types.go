package cast

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/extensions"

	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/internal/vec"
)

const (
	// maxDepth bounds the levels of a column's type. A map takes two.
	maxDepth = 32
	// maxFixedBytes bounds the space that a value takes even when it is null.
	maxFixedBytes = 16 << 20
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

// CheckFields refuses the first column that cannot be stored.
func CheckFields(fields []arrow.Field) error {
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
	fields := vec.Children(t)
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
		if !CanBeCategory(t.ValueType) {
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

// CanBeCategory reports whether a dictionary may have values of type t: a flat type, or a struct
// of them as pandas' cut produces.
func CanBeCategory(t arrow.DataType) bool {
	return t.ID() != arrow.DICTIONARY && !vec.IsList(t) &&
		!slices.ContainsFunc(vec.Children(t), func(f arrow.Field) bool { return !CanBeCategory(f.Type) })
}

// fixedBytes returns about the space that one null of a type takes.
func fixedBytes(t arrow.DataType) int64 {
	switch t := vec.ValueType(t).(type) {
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
