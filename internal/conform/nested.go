package conform

import (
	"errors"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// structField returns the rows of a struct's field that are the struct's own.
func structField(d arrow.ArrayData, i int) arrow.ArrayData {
	return vec.SliceData(d.Children()[i], d.Offset(), d.Offset()+d.Len())
}

// mapFields returns the struct d as the type to, with f applied to each field.
func mapFields(d arrow.ArrayData, to arrow.DataType, valid vec.Bits, f func(int, arrow.ArrayData) (arrow.ArrayData, error)) (arrow.ArrayData, error) {
	fields := make([]arrow.ArrayData, len(d.Children()))
	for i := range fields {
		var err error
		if fields[i], err = f(i, structField(d, i)); err != nil {
			return nil, inField(err, to.(*arrow.StructType).Field(i).Name)
		}
	}
	return vec.NewData(to, d.Len(), valid.Aligned(d.Len()), nil, fields...), nil
}

// lists is a list array of any flavour, taken apart.
type lists struct {
	valid   vec.Bits
	offsets []int32 // from 0 to the number of items
	items   arrow.ArrayData
}

// listsOf takes apart an array whose offsets are sound, and span no more than 32 bits.
func listsOf(d arrow.ArrayData) lists {
	var offsets []int32
	var first int
	switch t := d.DataType().(type) {
	case *arrow.FixedSizeListType:
		offsets, first = evenOffsets(d.Len(), int(t.Len())), d.Offset()*int(t.Len())
	case *arrow.LargeListType:
		offsets, first = rebase[int32](vec.Offsets[int64](d))
	default:
		offsets, first = rebase[int32](vec.Offsets[int32](d))
	}
	return lists{vec.Validity(d), offsets, vec.SliceData(d.Children()[0], first, first+int(offsets[d.Len()]))}
}

func (l lists) rows() int { return len(l.offsets) - 1 }

// blame moves a refusal from an item to its list.
func (l lists) blame(err error) error {
	if r, ok := errors.AsType[*refusal](err); ok {
		r.row = sort.Search(l.rows(), func(row int) bool { return int(l.offsets[row+1]) > r.row })
	}
	return err
}

// build puts the parts together. For a fixed-size type, every list has that size.
func (l lists) build(t arrow.DataType) (arrow.ArrayData, error) {
	var buffers [][]byte
	switch t.ID() {
	case arrow.LARGE_LIST:
		buffers = [][]byte{vec.Raw(vec.Convert[int64](l.offsets))}
	case arrow.MAP:
		if keys := structField(l.items, 0); keys.NullN() > 0 {
			return nil, l.blame(refuse(firstRow(keys, false), "a map cannot have a null key"))
		}
		fallthrough
	case arrow.LIST:
		buffers = [][]byte{vec.Raw(l.offsets)}
	}
	return vec.NewData(t, l.rows(), l.valid.Aligned(l.rows()), buffers, l.items), nil
}

// rebase returns offsets that start at 0, and where they started before.
func rebase[To, From int32 | int64](offsets []From) (rebased []To, first int) {
	if same, ok := any(offsets).([]To); ok && offsets[0] == 0 {
		return same, 0
	}
	rebased, base := make([]To, len(offsets)), offsets[0]
	for i, offset := range offsets {
		rebased[i] = To(offset - base)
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
