package present

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/vec"
)

var errTooManyValues = errors.New("one row has more distinct values than the dictionary's index type allows")

// encoder turns plain arrays into dictionary arrays. While their values are all among the
// categories they share one dictionary, which is then sent only once.
type encoder struct {
	declared   *arrow.DictionaryType
	values     *converter
	categories arrow.Array
	ids        vec.ValueSet    // of the categories, made on first use
	shared     arrow.ArrayData // the categories, in the declared type
}

func newEncoder(declared *arrow.DictionaryType, categories arrow.Array) *encoder {
	if categories == nil {
		categories = vec.Nulls(vec.Plain(declared), 0)
	}
	return &encoder{declared: declared, values: newConverter(declared.ValueType, nil), categories: categories}
}

func (e *encoder) encode(d arrow.ArrayData) (_ arrow.ArrayData, err error) {
	if e.ids == nil {
		if e.shared, err = e.values.convert(vec.SliceData(e.categories.Data(), 0, e.categories.Len())); err != nil {
			return nil, err
		}
		e.ids = vec.NewValueSet(e.categories)
	}
	ids, unknown := e.ids.Find(d)
	dictionary := e.shared
	if unknown {
		if dictionary, err = e.ownDictionary(d, ids); err != nil {
			return nil, err
		}
	}
	if d.NullN() != 0 {
		for row, id := range ids {
			ids[row] = max(id, 0)
		}
	}
	indices := vec.Raw(ids)
	switch vec.Width(e.declared) {
	case 1:
		indices = vec.Convert[uint8](ids)
	case 2:
		indices = vec.Raw(vec.Convert[uint16](ids))
	case 8:
		indices = vec.Raw(vec.Convert[uint64](ids))
	}
	out := vec.NewData(e.declared, d.Len(), vec.Validity(d).Aligned(d.Len()), [][]byte{indices})
	out.SetDictionary(dictionary)
	return out, nil
}

// ownDictionary returns the categories followed by d's other values, and renumbers ids to match.
// Where the indices are too narrow for all those, the categories that d does not use are left out.
func (e *encoder) ownDictionary(d arrow.ArrayData, ids []int32) (arrow.ArrayData, error) {
	others, rows := array.MakeFromData(d), []int32{}
	for row, id := range ids {
		if id == vec.UnknownID {
			rows = append(rows, int32(row))
		}
	}
	if len(rows) < d.Len() {
		others = vec.Take(others, rows)
	}
	room, distinct, kept := vec.IndexCapacity(e.declared.IndexType), vec.ValueSet{}, e.categories
	firstRows := distinct.Add(others.Data(), room)
	if kept.Len()+len(distinct) > room {
		kept = keepUsed(kept, ids)
	}
	if kept.Len()+len(distinct) > room {
		return nil, errTooManyValues
	}
	otherIDs, _ := distinct.Find(others.Data())
	for i, row := range rows {
		ids[row] = int32(kept.Len()) + otherIDs[i]
	}
	return e.values.convert(vec.Concat([]arrow.Array{kept, vec.Take(others, firstRows)}).Data())
}

// keepUsed returns the values that ids number, in their order, and renumbers ids to match.
func keepUsed(values arrow.Array, ids []int32) arrow.Array {
	used := slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return id < 0 })
	slices.Sort(used)
	used = slices.Compact(used)
	for row, id := range ids {
		if position, ok := slices.BinarySearch(used, id); ok {
			ids[row] = int32(position)
		}
	}
	return vec.Take(values, used)
}
