package predicate

import (
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// rowsPerSearch is about how many rows a loop tests in the time of one binary search.
const rowsPerSearch = 512

// IsSorted reports whether a column is known to have no nulls and to ascend. It looks at integers, times,
// decimals that fit 64 bits, and text.
func IsSorted(c vec.Column) bool {
	d := c.Values.Data()
	switch t := d.DataType(); {
	case d.NullN() > 0:
		return false
	case c.Entries != nil:
		return slices.IsSorted(vec.Values[uint16](d)) && IsSorted(vec.ColumnOf(c.Entries))
	case arrow.IsBinaryLike(t.ID()):
		texts, row := value.TextsOf(c.Values), 1
		for row < c.Len() && texts.At(row-1) <= texts.At(row) {
			row++
		}
		return row >= c.Len()
	case !value.StoredAsInteger(t) || arrow.IsUnsignedInteger(t.ID()):
		return false
	case vec.Width(t) == 1:
		return slices.IsSorted(vec.Values[int8](d))
	case vec.Width(t) == 2:
		return slices.IsSorted(vec.Values[int16](d))
	case vec.Width(t) == 4:
		return slices.IsSorted(vec.Values[int32](d))
	default:
		return vec.Width(t) == 8 && slices.IsSorted(vec.Values[int64](d))
	}
}

// worthSearching reports whether c tests a top-level column against few enough cuts for this many rows.
func (c *Condition) worthSearching(rows int) bool {
	return c.Op == Within && c.Leaf.Node == 0 && len(c.Set.cuts)*rowsPerSearch <= rows
}

// search keeps the rows of a sorted column whose values are in a set.
func search(c vec.Column, set *Set, rows []int32) []int32 {
	kept, member := rows[:0], set.start
	for _, cut := range set.cuts {
		below := sort.Search(len(rows), func(i int) bool { return value.Compare(valueAt(c, int(rows[i])), cut) >= 0 })
		if member {
			kept = append(kept, rows[:below]...)
		}
		rows, member = rows[below:], !member
	}
	if member {
		kept = append(kept, rows...)
	}
	return kept
}

// valueAt is value.View for a column in any encoding.
func valueAt(c vec.Column, row int) value.Value {
	v := value.View(c.Values, row)
	switch {
	case v.IsNull() || !c.Encoded():
		return v
	case c.Entries != nil:
		return value.View(c.Entries, int(v.Words()[0]))
	}
	return value.UnitOf(c.Type).Value(int64(v.Words()[0]))
}
