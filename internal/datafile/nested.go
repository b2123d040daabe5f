package datafile

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/vec"
)

// lower returns d as lists and structs of physical types, which pqarrow neither refuses nor
// alters, and whether raise undoes it. Only a flat d may be a slice.
func lower(d arrow.ArrayData, m mapping) (_ arrow.ArrayData, exact bool) {
	t, n := d.DataType(), d.Len()
	valid := vec.Validity(d).Aligned(n)
	if isFlat(t) {
		l := m(t)
		buffers, exact := l.lower(nil, d)
		return vec.NewData(l.arrowType(), n, valid, buffers), exact
	}
	if list, ok := t.(arrow.ListLikeType); ok {
		items, exact := lower(d.Children()[0], m)
		item := arrow.Field{Name: "item", Type: items.DataType(), Nullable: list.ElemField().Nullable}
		return vec.NewData(arrow.ListOfField(item), n, valid, [][]byte{vec.Raw(listOffsets(d))}, items), exact
	}
	fields, children := make([]arrow.Field, len(partsOf(t))), partsData(d)
	exact = true
	for i, field := range partsOf(t) {
		child, ok := lower(children[i], m)
		fields[i] = arrow.Field{Name: strconv.Itoa(i), Type: child.DataType(), Nullable: field.Nullable}
		children[i], exact = child, exact && ok
	}
	return vec.NewData(arrow.StructOf(fields...), n, valid, nil, children...), exact
}

func listOffsets(d arrow.ArrayData) []int32 {
	fixed, ok := d.DataType().(*arrow.FixedSizeListType)
	if !ok {
		return vec.Offsets[int32](d)
	}
	offsets := make([]int32, d.Len()+1)
	for i := range offsets {
		offsets[i] = int32(i) * fixed.Len()
	}
	return offsets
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

// raise returns the array of type t that pqarrow read back as d. They may share memory.
func raise(d arrow.ArrayData, t arrow.DataType, m mapping) arrow.ArrayData {
	n := d.Len()
	if n == 0 {
		return vec.Nulls(t, 0).Data()
	}
	valid := vec.Validity(d).Aligned(n)
	if isFlat(t) {
		return vec.NewData(t, n, valid, m(t).raise(nil, t, n, valueBuffers(d)))
	}
	switch t := t.(type) {
	case *arrow.FixedSizeListType:
		return vec.NewData(t, n, valid, nil, fillNullLists(d, raise(d.Children()[0], t.Elem(), m), int(t.Len())))
	case arrow.ListLikeType:
		return vec.NewData(t, n, valid, [][]byte{vec.Buffer(d, 1)}, raise(d.Children()[0], t.Elem(), m))
	case *arrow.StructType:
		children := make([]arrow.ArrayData, t.NumFields())
		for i := range children {
			children[i] = raise(d.Children()[i], t.Field(i).Type, m)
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

// fillNullLists returns the items of a fixed-size list. A null list has none in Parquet, but
// takes its full size in Arrow.
func fillNullLists(lists, items arrow.ArrayData, size int) arrow.ArrayData {
	if items.Len() == lists.Len()*size {
		return items
	}
	const stored, filler = 0, 1
	refs, offsets := make([]vec.Ref, 0, lists.Len()*size), vec.Offsets[int32](lists)
	for i := range lists.Len() {
		for j := range int32(size) {
			if offsets[i] == offsets[i+1] {
				refs = append(refs, vec.Ref{Chunk: filler})
			} else {
				refs = append(refs, vec.Ref{Chunk: stored, Row: offsets[i] + j})
			}
		}
	}
	chunks := []arrow.Array{stored: array.MakeFromData(items), filler: vec.Nulls(items.DataType(), 1)}
	return vec.NewGatherer(chunks).Gather(refs).Data()
}
