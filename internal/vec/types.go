package vec

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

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
		return arrow.MapOf(PlainOf(t.KeyField()), PlainOf(t.ItemField()))
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOf(t.Len(), PlainOf(t.ElemField()))
	case arrow.ListLikeType:
		return arrow.ListOf(PlainOf(t.ElemField()))
	case *arrow.StructType:
		fields := make([]arrow.Field, t.NumFields())
		for i, field := range t.Fields() {
			fields[i] = arrow.Field{Name: field.Name, Type: PlainOf(field), Nullable: true}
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

// Children returns the fields of a nested type, or of a dictionary's nested values.
func Children(t arrow.DataType) []arrow.Field {
	if nested, ok := ValueType(t).(arrow.NestedType); ok {
		return nested.Fields()
	}
	return nil
}

// WithChildren returns the nested type t around other fields, or t itself if they are its own.
func WithChildren(t arrow.DataType, fields []arrow.Field) arrow.DataType {
	if slices.EqualFunc(Children(t), fields, arrow.Field.Equal) {
		return t
	}
	switch t := t.(type) {
	case *arrow.MapType:
		entry := Children(fields[0].Type)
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

// ValueType returns the type of a dictionary's values, or any other type as it is.
func ValueType(t arrow.DataType) arrow.DataType {
	if dictionary, ok := t.(*arrow.DictionaryType); ok {
		return dictionary.ValueType
	}
	return t
}

// IsList reports whether t is a list of any flavour, or a map.
func IsList(t arrow.DataType) bool {
	_, ok := t.(arrow.ListLikeType)
	return ok
}

// Names returns the fields' names.
func Names(fields []arrow.Field) []string {
	out := make([]string, len(fields))
	for i, field := range fields {
		out[i] = field.Name
	}
	return out
}

// MapFields returns a field with change applied to it and to all within it, innermost first.
func MapFields(field arrow.Field, change func(arrow.Field) arrow.Field) arrow.Field {
	if nested, ok := field.Type.(arrow.NestedType); ok {
		fields := nested.Fields()
		for i := range fields {
			fields[i] = MapFields(fields[i], change)
		}
		field.Type = WithChildren(nested, fields)
	}
	return change(field)
}

// IndexCapacity returns how many values a dictionary with this index type can have.
func IndexCapacity(index arrow.DataType) int {
	bits := 8 * Width(index)
	switch {
	case bits >= 32:
		return math.MaxInt32
	case arrow.IsSignedInteger(index.ID()):
		return 1 << (bits - 1)
	}
	return 1 << bits
}

// WithIndexCapacity widens t's indices, if they are too narrow for count values.
func WithIndexCapacity(t *arrow.DictionaryType, count int) *arrow.DictionaryType {
	choices := []arrow.DataType{t.IndexType, arrow.PrimitiveTypes.Int16, arrow.PrimitiveTypes.Int32}
	if arrow.IsUnsignedInteger(t.IndexType.ID()) {
		choices = []arrow.DataType{t.IndexType, arrow.PrimitiveTypes.Uint16, arrow.PrimitiveTypes.Uint32}
	}
	wider := *t
	wider.IndexType = choices[slices.IndexFunc(choices, func(index arrow.DataType) bool { return IndexCapacity(index) >= count })]
	return &wider
}
