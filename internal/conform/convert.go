package conform

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/fault"
	"flightd/internal/vec"
)

// This file lends the rules of an upload to code that has no table.

// Cast returns a's values in the type of a field, or refuses to lose any. The result has no
// buffer that a slice left unused. Errors count rows from firstRow.
func Cast(a arrow.Array, to arrow.Field, firstRow int64) (arrow.Array, error) {
	if err := checkFields([]arrow.Field{{Name: to.Name, Type: a.DataType()}}); err != nil {
		return nil, err
	}
	allowance := &allowance{limit: math.MaxInt32}
	d, err := a.Data(), checkSizes(a.Data())
	if err == nil {
		d, err = newFlattener(a.DataType(), allowance).flatten(d, vec.Bits{})
	}
	if err == nil {
		d, err = allowance.cast(d, vec.Plain(to.Type))
	}
	if err == nil {
		d, err = newDresser(to.Type, nil).dress(d)
	}
	if err != nil {
		return nil, inColumn(err, to.Name, firstRow)
	}
	return array.MakeFromData(d), nil
}

// Relabel gives each int64, duration and timestamp within a the type that has its place in like,
// and keeps its bits. The two types nest alike.
func Relabel(a arrow.Array, like arrow.DataType) arrow.Array {
	return array.MakeFromData(relabel(a.Data(), like))
}

func relabel(d arrow.ArrayData, like arrow.DataType) arrow.ArrayData {
	t, parts := d.DataType(), slices.Clone(d.Children())
	switch t.ID() {
	case arrow.INT64, arrow.DURATION, arrow.TIMESTAMP:
		t = like
	case arrow.STRUCT, arrow.LIST, arrow.MAP:
		fields, likes := children(t), children(like)
		for i := range parts {
			parts[i] = relabel(parts[i], likes[i].Type)
			fields[i].Type = parts[i].DataType()
		}
		t = withChildren(t, fields)
	default:
		return d
	}
	return array.NewData(t, d.Len(), d.Buffers(), parts, d.NullN(), d.Offset())
}

// Unite returns one field for the values of two. Where neither type holds all of the other's
// values it has the first's, and Cast judges each value.
func Unite(first, other arrow.Field) (arrow.Field, error) {
	united := evolution{leaf: unitedLeaf}.child(first, other)
	united.Nullable = first.Nullable || other.Nullable
	a, isDictionary := united.Type.(*arrow.DictionaryType)
	if b, ok := other.Type.(*arrow.DictionaryType); isDictionary && ok {
		united.Type = withCapacity(a, capacity(b.IndexType))
	} else if isDictionary && other.Type.ID() != arrow.NULL {
		united.Type = a.ValueType // Plain values say nothing of the categories' order.
	}
	if err := checkExtensions(first, other); err != nil {
		return united, fault.Invalid("column %q has two different extension types", first.Name)
	}
	return united, nil
}

// unitedLeaf takes floats over integers, which pandas turns into floats wherever one is missing.
func unitedLeaf(have, other arrow.DataType) arrow.DataType {
	if arrow.IsInteger(have.ID()) && other.ID() == arrow.FLOAT64 {
		return other
	}
	return widerLeaf(have, other)
}

// MapFields returns a field with change applied to it and to all within it, innermost first.
func MapFields(field arrow.Field, change func(arrow.Field) arrow.Field) arrow.Field {
	if nested, ok := field.Type.(arrow.NestedType); ok {
		fields := slices.Clone(nested.Fields())
		for i := range fields {
			fields[i] = MapFields(fields[i], change)
		}
		field.Type = WithFields(nested, fields)
	}
	return change(field)
}

// WithFields returns a struct, list or map like t around other fields.
func WithFields(t arrow.NestedType, fields []arrow.Field) arrow.DataType {
	if slices.EqualFunc(t.Fields(), fields, arrow.Field.Equal) {
		return t
	}
	return withChildren(t, fields)
}

// RangeIndex returns the name of a pandas index that a schema holds as metadata alone, and the
// index's values. It returns "" if there is none.
func RangeIndex(schema *arrow.Schema) (name string, start, step, count int64) {
	if labels := readFrame(schema.Metadata()).labels(); labels != nil && !schema.HasField(labels.Name) {
		return labels.Name, labels.Start, labels.Step, labels.count()
	}
	return "", 0, 0, 0
}
