package vec

import "github.com/apache/arrow-go/v18/arrow"

// Plain returns the one type that stands for all encodings of t's values: no views, large
// offsets, dictionaries or extensions, and children that are nullable and have no metadata.
func Plain(t arrow.DataType) arrow.DataType {
	switch t := t.(type) {
	case arrow.ExtensionType:
		return Plain(t.StorageType())
	case *arrow.LargeStringType, *arrow.StringViewType:
		return arrow.BinaryTypes.String
	case *arrow.LargeBinaryType, *arrow.BinaryViewType:
		return arrow.BinaryTypes.Binary
	case *arrow.DictionaryType:
		return Plain(t.ValueType)
	case *arrow.MapType:
		return arrow.MapOf(Plain(t.KeyType()), Plain(t.ItemType()))
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOf(t.Len(), Plain(t.Elem()))
	case arrow.ListLikeType:
		return arrow.ListOf(Plain(t.Elem()))
	case *arrow.StructType:
		fields := make([]arrow.Field, t.NumFields())
		for i, field := range t.Fields() {
			fields[i] = arrow.Field{Name: field.Name, Type: Plain(field.Type), Nullable: true}
		}
		return arrow.StructOf(fields...)
	}
	return t
}

// CanWiden reports whether the plain type to is of from's kind, and has all its values.
func CanWiden(from, to arrow.DataType) bool { return EachLeaf(from, to, canWidenLeaf) }

func canWidenLeaf(from, to arrow.DataType) bool {
	switch f, t := from.ID(), to.ID(); {
	case arrow.IsInteger(f) && arrow.IsInteger(t):
		return Width(from) < Width(to) && (arrow.IsUnsignedInteger(f) || arrow.IsSignedInteger(t))
	case IsFloat(from) && IsFloat(to):
		return Width(from) < Width(to)
	case arrow.IsDecimal(f) && arrow.IsDecimal(t):
		a, b := from.(arrow.DecimalType), to.(arrow.DecimalType)
		return a.GetScale() <= b.GetScale() && a.GetPrecision()-a.GetScale() <= b.GetPrecision()-b.GetScale()
	}
	return from.ID() == arrow.NULL
}

// EachLeaf reports whether two plain types nest alike, and accept holds for each pair of their
// leaves that differ.
func EachLeaf(from, to arrow.DataType, accept func(from, to arrow.DataType) bool) bool {
	if arrow.TypeEqual(from, to) {
		return true
	}
	f, t := from.ID(), to.ID()
	a, nested := from.(arrow.NestedType)
	if !nested {
		return accept(from, to)
	}
	if f != t || a.NumFields() != to.(arrow.NestedType).NumFields() {
		return false
	}
	if list, ok := from.(*arrow.FixedSizeListType); ok && list.Len() != to.(*arrow.FixedSizeListType).Len() {
		return false
	}
	targets := to.(arrow.NestedType).Fields()
	for i, field := range a.Fields() {
		if f == arrow.STRUCT && field.Name != targets[i].Name || !EachLeaf(field.Type, targets[i].Type, accept) {
			return false
		}
	}
	return true
}

// IsFloat reports whether t is float16, float32 or float64.
func IsFloat(t arrow.DataType) bool {
	return t.ID() == arrow.FLOAT16 || t.ID() == arrow.FLOAT32 || t.ID() == arrow.FLOAT64
}
