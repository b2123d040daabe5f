package vector

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// Array copies nested values of type t into an array of their own.
func (s *Scratch) Array(t arrow.DataType, v Vector) arrow.Array {
	if v.Form != Nested {
		return vec.Nulls(t, v.Len)
	}
	m := s.NewMerger(t, v.Len)
	m.put(v, vec.AppendRows(s.NewRows(v.Len)[:0], v.Len))
	return vec.NewGatherer(m.arrays).Gather(m.refs)
}

// Structs puts n structs together from their fields.
func (s *Scratch) Structs(t arrow.DataType, n int, valid vec.Bits, fields []arrow.ArrayData) Vector {
	return s.LoadAll(vec.NewArray(vec.NewData(t, n, valid.Aligned(n), nil, fields...)))
}

// Lists puts lists or maps together, of which the null ones have no items or the fixed size. It refuses a list that lacks its type's fixed size, and a map with a null or repeated key.
func (s *Scratch) Lists(t arrow.DataType, lists vec.Lists) (Vector, error) {
	if fixed, ok := t.(*arrow.FixedSizeListType); ok {
		for row := range lists.Len() {
			if size := lists.Offsets[row+1] - lists.Offsets[row]; size != fixed.Len() && lists.Valid.Has(row) {
				return Vector{}, fmt.Errorf("the list must have exactly %d items, not %d", fixed.Len(), size)
			}
		}
		lists = lists.Pad(int(fixed.Len()))
	} else if t.ID() == arrow.MAP {
		if err := checkKeys(lists); err != nil {
			return Vector{}, err
		}
	}
	return s.LoadAll(vec.NewArray(lists.Build(t))), nil
}

func checkKeys(maps vec.Lists) error {
	keys := vec.Child(vec.NewArray(maps.Items), []int{0})
	if vec.Validity(keys.Data()).Bytes != nil && keys.Len() > 0 {
		return errors.New("a key of a map cannot be NULL")
	}
	lastMap := map[value.Key]int{}
	for row := 0; row < maps.Len() && value.Orderable(keys.DataType()); row++ {
		for i := maps.Offsets[row]; i < maps.Offsets[row+1]; i++ {
			v := value.View(keys, int(i))
			key := value.Key(v.AppendKey(nil))
			if last, seen := lastMap[key]; seen && last == row {
				return fmt.Errorf("a map cannot have the key %s twice", v.Describe(keys.DataType()))
			}
			lastMap[key] = row
		}
	}
	return nil
}

// Field returns the loop that takes field i of structs.
func Field(i int) Loop {
	return func(s *Scratch, v Vector) (Vector, bool) {
		if v.Form != Nested {
			return s.Repeat(value.Value{}, v.Len), true
		}
		return s.Gather(v.Array.(*array.Struct).Field(i), v.Rows, v.Nulls), true
	}
}

// Items returns the array that holds the items of lists, and where each list starts and ends in
// it. A null has no items. The array is nil if v is not Nested.
func (s *Scratch) Items(v Vector) (items arrow.Array, starts, ends []int32) {
	starts, ends = fill(s.NewRows(v.Len), 0), fill(s.NewRows(v.Len), 0)
	if v.Form != Nested {
		return nil, starts, ends
	}
	lists := v.Array.(array.ListLike)
	for i, row := range v.Rows {
		if !v.IsNull(i) {
			start, end := lists.ValueOffsets(int(row))
			starts[i], ends[i] = int32(start), int32(end)
		}
	}
	return lists.ListValues(), starts, ends
}

// Length is the loop that counts the items of lists.
func Length(s *Scratch, v Vector) (Vector, bool) {
	_, starts, ends := s.Items(v)
	out := s.NewInts(v.Len)
	for i := range out {
		out[i] = int64(ends[i] - starts[i])
	}
	return OfInts(out, 0, s.Nulls(v)), true
}

// Element is the loop of list[index]. It counts from 1, or from the end if negative, and gives NULL outside the list.
func Element(s *Scratch, lists, index Vector) (Vector, bool) {
	items, starts, ends := s.Items(lists)
	index = s.Floats(index) // Any integer converts, and those that could be in a list do so exactly.
	found := s.NewRows(lists.Len)
	for i, n := range index.Floats {
		switch size := float64(ends[i] - starts[i]); {
		case n == 0 || n > size || n < -size || index.IsNull(i):
			found[i] = -1
		case n > 0:
			found[i] = starts[i] + int32(n) - 1
		default:
			found[i] = ends[i] + int32(n)
		}
	}
	return s.GatherFound(items, found), true
}

// GatherFound is Gather with a negative row for each null. It overwrites rows. The array may be nil if all are negative.
func (s *Scratch) GatherFound(a arrow.Array, rows []int32) Vector {
	if a == nil {
		return s.Repeat(value.Value{}, len(rows))
	}
	nulls := s.NewFlags(len(rows))
	for i, row := range rows {
		rows[i], nulls[i] = max(row, 0), uint8(vec.Bit(row < 0))
	}
	return s.Gather(a, rows, nulls)
}
