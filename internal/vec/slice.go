package vec

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Slice returns the rows in [from, to) without copying them. Prefer it to array.NewSlice, whose
// results count their nulls on first use and so cannot be shared between goroutines.
func Slice(a arrow.Array, from, to int) arrow.Array {
	if from == 0 && to == a.Len() {
		return a
	}
	return NewArray(SliceData(a.Data(), from, to))
}

// SliceData is Slice for an array's data.
func SliceData(d arrow.ArrayData, from, to int) *array.Data {
	if from < 0 || from > to || to > d.Len() {
		panic("vec: slice out of range")
	}
	n, offset, nulls := to-from, d.Offset()+from, 0
	switch {
	case n == d.Len() && d.NullN() >= 0:
		nulls = d.NullN()
	case d.DataType().ID() == arrow.NULL:
		nulls = n
	case Validity(d).Bytes != nil:
		nulls = n - bitutil.CountSetBits(Buffer(d, 0), offset, n)
	}
	// Making an array of the null type writes to its data, so the children are not shared.
	var children []arrow.ArrayData
	for _, child := range d.Children() {
		children = append(children, SliceData(child, 0, child.Len()))
	}
	out := array.NewData(d.DataType(), n, d.Buffers(), children, nulls, offset)
	if d.DataType().ID() == arrow.DICTIONARY {
		out.SetDictionary(d.Dictionary())
	}
	return out
}

// NewArray is array.MakeFromData for data that may hold slices. It counts all their nulls now, so
// that goroutines can share the result.
func NewArray(d arrow.ArrayData) arrow.Array { return countNulls(array.MakeFromData(d)) }

func countNulls(a arrow.Array) arrow.Array {
	a.NullN()
	switch a := a.(type) {
	case *array.Struct:
		for i := range a.NumField() {
			countNulls(a.Field(i))
		}
	case array.ListLike:
		countNulls(a.ListValues())
	}
	return a
}

// Child returns the descendant of a struct at path, null wherever an ancestor is.
func Child(a arrow.Array, path []int) arrow.Array {
	var valid Bits
	for _, i := range path {
		valid = valid.And(Validity(a.Data()), a.Len())
		a = a.(*array.Struct).Field(i)
	}
	if valid.Bytes == nil || a.Len() == 0 || a.DataType().ID() == arrow.NULL {
		return a
	}
	d := SliceData(a.Data(), 0, a.Len())
	valid = valid.And(Validity(d), d.Len())
	bitmap := NewBitmap(d.Offset() + d.Len())
	bitutil.CopyBitmap(valid.Bytes, valid.Offset, d.Len(), bitmap, d.Offset())
	buffers := slices.Clone(d.Buffers())
	buffers[0] = memory.NewBufferBytes(bitmap)
	masked := array.NewData(d.DataType(), d.Len(), buffers, d.Children(), array.UnknownNullCount, d.Offset())
	return NewArray(masked)
}

// Nulls returns n nulls.
func Nulls(t arrow.DataType, n int) arrow.Array {
	return array.MakeArrayOfNull(memory.DefaultAllocator, t, n)
}
