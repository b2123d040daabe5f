package datafile

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// toParquet returns d as lists and structs of physical types, which pqarrow neither refuses nor
// alters, and whether they are exact. Only a flat d may be a slice.
func toParquet(d arrow.ArrayData, m mapping) (_ arrow.ArrayData, exact bool) {
	t, n := d.DataType(), d.Len()
	valid := vec.Validity(d).Aligned(n)
	if isFlat(t) {
		l := m(t)
		buffers, exact := l.toParquet(nil, d)
		return vec.NewData(l.arrowType(), n, valid, buffers), exact
	}
	if list, ok := t.(arrow.ListLikeType); ok {
		l := vec.ListsOf(d)
		l.Items, exact = toParquet(l.Items, m)
		return l.Build(arrow.ListOfField(arrow.Field{Name: "item", Type: l.Items.DataType(), Nullable: list.ElemField().Nullable})), exact
	}
	fields, children := make([]arrow.Field, len(partsOf(t))), partsData(d)
	exact = true
	for i, field := range partsOf(t) {
		child, ok := toParquet(children[i], m)
		fields[i] = arrow.Field{Name: strconv.Itoa(i), Type: child.DataType(), Nullable: field.Nullable}
		children[i], exact = child, exact && ok
	}
	return vec.NewData(arrow.StructOf(fields...), n, valid, nil, children...), exact
}

// partsData returns the arrays of a struct's or an interval's partsOf.
func partsData(d arrow.ArrayData) (parts []arrow.ArrayData) {
	t, n := d.DataType(), d.Len()
	if t.ID() == arrow.STRUCT {
		if len(d.Children()) == 0 {
			return append(parts, vec.Nulls(arrow.Null, n).Data())
		}
		return append(parts, d.Children()...)
	}
	whole, stride, at := vec.FixedBytes(d), vec.Width(t), 0
	for _, field := range partsOf(t) {
		width := vec.Width(field.Type)
		values := make([]byte, n*width)
		for i := range n {
			copy(values[i*width:][:width], whole[i*stride+at:])
		}
		parts, at = append(parts, vec.NewData(field.Type, n, nil, [][]byte{values})), at+width
	}
	return parts
}

// fromParquet returns the array of type t that pqarrow read back as d. They may share memory.
func fromParquet(d arrow.ArrayData, t arrow.DataType, m mapping) arrow.ArrayData {
	n := d.Len()
	if n == 0 {
		return vec.Nulls(t, 0).Data()
	}
	valid := vec.Validity(d).Aligned(n)
	if isFlat(t) {
		return vec.NewData(t, n, valid, m(t).fromParquet(nil, t, n, valueBuffers(d)))
	}
	switch t := t.(type) {
	case arrow.ListLikeType:
		l := vec.ListsOf(d)
		l.Items = fromParquet(l.Items, t.Elem(), m)
		if fixed, ok := t.(*arrow.FixedSizeListType); ok {
			l = l.Pad(int(fixed.Len())) // A null list has no items in Parquet.
		}
		return l.Build(t)
	case *arrow.StructType:
		children := make([]arrow.ArrayData, t.NumFields())
		for i := range children {
			children[i] = fromParquet(d.Children()[i], t.Field(i).Type, m)
		}
		return vec.NewData(t, n, valid, nil, children...)
	}
	whole, stride, at := make([]byte, n*vec.Width(t)), vec.Width(t), 0
	for _, child := range d.Children() {
		values, width := vec.FixedBytes(child), vec.Width(child.DataType())
		for i := range n {
			copy(whole[i*stride+at:], values[i*width:][:width])
		}
		at += width
	}
	return vec.NewData(t, n, valid, [][]byte{whole})
}
