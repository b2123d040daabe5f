package cast

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"flightd/internal/vec"
)

func castLists(d arrow.ArrayData, to arrow.ListLikeType, memory *MemoryLimit) (arrow.ArrayData, error) {
	l := vec.ListsOf(d)
	items, err := convert(l.Items, to.Elem(), memory)
	if err != nil {
		return nil, inList(err, l)
	}
	l.Items = items
	if fixed, ok := to.(*arrow.FixedSizeListType); ok {
		for row := range l.Len() {
			if n := l.Offsets[row+1] - l.Offsets[row]; n != fixed.Len() && l.Valid.Has(row) {
				return nil, refuse(row, "the list has %d items, but the table's lists have %d", n, fixed.Len())
			}
		}
		l = l.Pad(int(fixed.Len()))
	} else if d.DataType().ID() == arrow.FIXED_SIZE_LIST && d.NullN() > 0 {
		l = withEmptyNulls(l)
	}
	return buildLists(l, to)
}

func (f *normalizer) normalizeLists(d arrow.ArrayData, valid vec.Bits) (arrow.ArrayData, error) {
	if f.plain.ID() != arrow.FIXED_SIZE_LIST {
		if err := checkOffsets(d, d.Children()[0].Len()); err != nil {
			return nil, err
		}
	}
	l := vec.ListsOf(d)
	l.Valid = valid
	live := liveItems(l)
	var err error
	if l.Items, err = f.children[0].normalize(l.Items, live); err != nil {
		return nil, inList(err, l)
	}
	if live.Bytes != nil && f.plain.ID() != arrow.FIXED_SIZE_LIST {
		l = withEmptyNulls(l)
	}
	return buildLists(l, f.plain)
}

// liveItems returns the items whose list is not null.
func liveItems(l vec.Lists) (live vec.Bits) {
	if l.Valid.Bytes == nil {
		return live
	}
	for row := range l.Len() {
		if from, to := l.Offsets[row], l.Offsets[row+1]; from < to && !l.Valid.Has(row) {
			if live.Bytes == nil {
				live.Bytes = vec.NewBitmap(l.Items.Len())
				bitutil.SetBitsTo(live.Bytes, 0, int64(l.Items.Len()), true)
			}
			bitutil.SetBitsTo(live.Bytes, int64(from), int64(to-from), false)
		}
	}
	return live
}

// withEmptyNulls drops the items of null lists.
func withEmptyNulls(l vec.Lists) vec.Lists {
	offsets, kept := make([]int32, len(l.Offsets)), make([]int32, 0, l.Items.Len())
	for row := range l.Len() {
		if l.Valid.Has(row) {
			kept = vec.AppendRange(kept, l.Offsets[row], l.Offsets[row+1])
		}
		offsets[row+1] = int32(len(kept))
	}
	return vec.Lists{Valid: l.Valid, Offsets: offsets, Items: vec.Take(array.MakeFromData(l.Items), kept).Data()}
}

// buildLists is Build, but refuses a map with a null key.
func buildLists(l vec.Lists, t arrow.DataType) (arrow.ArrayData, error) {
	if t.ID() == arrow.MAP {
		if keys := vec.StructField(l.Items, 0); keys.NullN() > 0 {
			return nil, inList(refuse(firstRow(keys, false), "a map cannot have a null key"), l)
		}
	}
	return l.Build(t), nil
}
