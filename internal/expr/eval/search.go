package eval

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/expr/vector"
	"flightd/internal/vec"
)

// Searching gives the value of a map's key, or whether a list has an item.
type Searching struct {
	List, Wanted Evaluator
	Equal        *Comparison // Its left operand is a function of an item.
	IsMap        bool
}

func (s *Searching) children() []Evaluator { return []Evaluator{s.List, s.Wanted} }

func (s *Searching) eval(f *frame, rows []int32) (vector.Vector, error) {
	lists, err := f.eval(s.List, rows)
	if err != nil {
		return lists, err
	}
	wanted, err := f.eval(s.Wanted, rows)
	if err != nil {
		return wanted, err
	}
	keys, starts, ends := f.Items(lists)
	var values arrow.Array
	if entries, ok := keys.(*array.Struct); ok && s.IsMap {
		keys, values = entries.Field(0), entries.Field(1)
	}
	found, err := s.find(f, keys, starts, ends, wanted)
	if err != nil {
		return wanted, err
	} else if s.IsMap {
		return f.GatherFound(values, found), nil
	}
	out := f.NewInts(len(rows))
	for i, row := range found {
		out[i] = int64(vec.Bit(row >= 0))
	}
	return vector.OfInts(out, 0, f.Either(f.Nulls(lists), f.Nulls(wanted))), nil
}

// find returns the row of the first key in each list that is wanted, or -1. It compares a chunk of keys at a time.
func (s *Searching) find(f *frame, keys arrow.Array, starts, ends []int32, wanted vector.Vector) ([]int32, error) {
	found, rows, owners := f.NewRows(len(starts)), f.NewRows(chunkRows)[:0], f.NewRows(chunkRows)[:0]
	items := newFrame([]vec.Column{{Values: keys}})
	defer items.close()
	compareChunk := func() error {
		defer items.Release(items.Mark())
		v, err := items.eval(s.Equal.Left, rows)
		if err == nil {
			v, err = s.Equal.combine(items, v, items.Take(wanted, owners))
		}
		if err != nil {
			return err
		}
		for i, equal := range items.holds(v, true) {
			if equal != 0 && found[owners[i]] < 0 {
				found[owners[i]] = rows[i]
			}
		}
		rows, owners = rows[:0], owners[:0]
		return nil
	}
	for list := range found {
		found[list] = -1
		for row := starts[list]; row < ends[list] && found[list] < 0; row++ {
			if rows, owners = append(rows, row), append(owners, int32(list)); len(rows) == chunkRows {
				if err := compareChunk(); err != nil {
					return nil, err
				}
			}
		}
	}
	if len(rows) == 0 {
		return found, nil
	}
	return found, compareChunk()
}
