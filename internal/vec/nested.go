package vec

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// StructField returns field i of a struct, sliced to the struct's own rows.
func StructField(d arrow.ArrayData, i int) arrow.ArrayData {
	return SliceData(d.Children()[i], d.Offset(), d.Offset()+d.Len())
}

// Lists is the parts of a list or map array of any flavour.
type Lists struct {
	Valid   Bits
	Offsets []int32 // from 0 to the number of items
	Items   arrow.ArrayData
}

// ListsOf takes apart an array whose offsets are valid, and span no more than 32 bits.
func ListsOf(d arrow.ArrayData) Lists {
	offsets, first := offsetsOf(d)
	return Lists{Validity(d), offsets, SliceData(d.Children()[0], first, first+int(offsets[d.Len()]))}
}

// Len returns the number of lists.
func (l Lists) Len() int { return len(l.Offsets) - 1 }

// Build puts the parts together. For a fixed-size type, every list must have that size.
func (l Lists) Build(t arrow.DataType) arrow.ArrayData {
	var buffers [][]byte
	switch t.ID() {
	case arrow.LARGE_LIST:
		buffers = [][]byte{Raw(Convert[int64](l.Offsets))}
	case arrow.LIST, arrow.MAP:
		buffers = [][]byte{Raw(l.Offsets)}
	}
	return NewData(t, l.Len(), l.Valid.Aligned(l.Len()), buffers, l.Items)
}

// Pad fills each empty list with size nulls, as a null fixed-size list still takes its full size.
// Every other list must have that size already.
func (l Lists) Pad(size int) Lists {
	if l.Items.Len() == l.Len()*size {
		return l
	}
	const items, null = 0, 1
	refs := make([]Ref, 0, l.Len()*size)
	for row := range l.Len() {
		for i := range int32(size) {
			if l.Offsets[row] == l.Offsets[row+1] {
				refs = append(refs, Ref{Chunk: null})
			} else {
				refs = append(refs, Ref{Chunk: items, Row: l.Offsets[row] + i})
			}
		}
	}
	chunks := []arrow.Array{items: array.MakeFromData(l.Items), null: Nulls(l.Items.DataType(), 1)}
	return Lists{l.Valid, evenOffsets(l.Len(), size), NewGatherer(chunks).gather(refs)}
}

// Strings is the values of a string or binary array.
type Strings struct {
	Bytes   []byte
	Offsets []int32 // from 0 to the number of bytes
}

// StringsOf returns d's own rows. It takes any flavour but views, with offsets as for ListsOf.
func StringsOf(d arrow.ArrayData) Strings {
	offsets, first := offsetsOf(d)
	return Strings{Buffer(d, len(d.Buffers())-1)[first:][:offsets[d.Len()]], offsets}
}

// At returns one row's bytes.
func (s *Strings) At(row int) []byte { return s.Bytes[s.Offsets[row]:s.Offsets[row+1]] }

// offsetsOf returns d's offsets counted from its first item, and the position of that item.
func offsetsOf(d arrow.ArrayData) (offsets []int32, first int) {
	switch t := d.DataType().(type) {
	case *arrow.FixedSizeListType:
		return evenOffsets(d.Len(), int(t.Len())), d.Offset() * int(t.Len())
	case *arrow.FixedSizeBinaryType:
		return evenOffsets(d.Len(), t.ByteWidth), d.Offset() * t.ByteWidth
	case *arrow.LargeListType, *arrow.LargeStringType, *arrow.LargeBinaryType:
		return rebase(Offsets[int64](d))
	}
	if offsets = Offsets[int32](d); offsets[0] == 0 {
		return offsets, 0
	}
	return rebase(offsets)
}

func rebase[O int32 | int64](offsets []O) (rebased []int32, first int) {
	rebased, base := make([]int32, len(offsets)), offsets[0]
	for i, offset := range offsets {
		rebased[i] = int32(offset - base)
	}
	return rebased, int(base)
}

func evenOffsets(rows, size int) []int32 {
	offsets := make([]int32, rows+1)
	for i := range offsets {
		offsets[i] = int32(i * size)
	}
	return offsets
}
