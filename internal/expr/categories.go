package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/value"
)

// Order gives the ordered categories of a column, and those of its struct fields.
type Order struct {
	declared   arrow.DataType
	categories arrow.Array
}

// OrderOf returns the Order of a column, from its declared type and its categories if it is a
// dictionary. It is nil if the column has no ordered categories.
func OrderOf(declared arrow.DataType, categories arrow.Array) *Order {
	if !hasOrder(declared) {
		return nil
	}
	return &Order{declared, categories}
}

func hasOrder(t arrow.DataType) bool {
	parent, isStruct := t.(*arrow.StructType)
	for i := 0; isStruct && i < parent.NumFields(); i++ {
		if hasOrder(parent.Field(i).Type) {
			return true
		}
	}
	return value.IsOrdered(t)
}

// Equal reports whether two versions of a column have the same categories. Those of struct
// fields never change.
func (o *Order) Equal(other *Order) bool {
	a, b := o.at(nil), other.at(nil)
	return a == b || a != nil && b != nil && array.Equal(a, b)
}

// at returns the categories of the column or of one of its descendants, or nil.
func (o *Order) at(path []int) arrow.Array {
	if o == nil {
		return nil
	} else if len(path) == 0 {
		return o.categories
	}
	field := arrow.Field{Type: o.declared}
	for _, i := range path {
		parent, isStruct := field.Type.(*arrow.StructType)
		if !isStruct {
			return nil
		}
		field = parent.Field(i)
	}
	return value.EnumValues(field)
}

// categories ranks the values of one input of an expression.
type categories struct {
	name string
	list arrow.Array

	// The rest is set by index, at the first test of order.
	values  []value.Value
	byValue []int // the ranks, sorted by their values
	visited int   // the categories that lowering has looked at
}

func (c *categories) index() {
	if c.values != nil {
		return
	}
	c.values, c.byValue = make([]value.Value, c.list.Len()), make([]int, c.list.Len())
	for rank := range c.values {
		c.values[rank], c.byValue[rank] = value.View(c.list, rank), rank
	}
	slices.SortFunc(c.byValue, func(a, b int) int { return value.Compare(c.values[a], c.values[b]) })
}

func (c *categories) rank(v value.Value) (rank int, found bool) {
	i, found := slices.BinarySearchFunc(c.byValue, v, func(rank int, v value.Value) int { return value.Compare(c.values[rank], v) })
	if !found {
		return -1, false
	}
	return c.byValue[i], true
}

// includes reports whether c has all the categories of other, in the same order.
func (c *categories) includes(other *categories) bool {
	last := -1
	for _, v := range other.values {
		rank, _ := c.rank(v)
		if rank <= last {
			return false
		}
		last = rank
	}
	return true
}

// String names the column and its first categories in messages.
func (c *categories) String() string {
	const most = 8
	var names []string
	for _, v := range c.values[:min(len(c.values), most)] {
		names = append(names, v.Describe(c.list.DataType()))
	}
	if len(c.values) > most {
		names = append(names, "…")
	}
	return fmt.Sprintf("column %q (%s)", c.name, strings.Join(names, " < "))
}

const plainOrderHint = "to compare plain values instead, put each categorical column in a CAST, as in CAST(c AS VARCHAR)"

// byRank returns the operands of a test of order as their ranks. Either x or y, their
// categories, may be nil.
func byRank(a, b term, x, y *categories, at place) (_, _ term, err error) {
	if x == nil || y != nil && y.list.Len() > x.list.Len() {
		x, y = y, x
	}
	if x.index(); y != nil {
		if y.index(); !x.includes(y) {
			return a, b, at.invalid("%s and %s have no common order; %s", x, y, plainOrderHint)
		}
	}
	if a, err = x.ranks(a); err == nil {
		b, err = x.ranks(b)
	}
	return a, b, err
}

func (c *categories) ranks(t term) (term, error) {
	find := func(v value.Value) (value.Value, error) {
		rank, found := c.rank(v)
		if !found {
			return value.Value{}, fmt.Errorf("%s is not a category of %s, so it has no place in its order; %s", v.Describe(t.typ), c, plainOrderHint)
		}
		return value.Int(int64(rank)), nil
	}
	return derive(&ranking{mapping{t.scalar, find, t.place}, c}, integerType, t.place, t)
}

// ranking is the mapping from categories to their ranks, which lowering sees through.
type ranking struct {
	mapping
	categories *categories
}

// maxVisited bounds the time and memory that lowering spends on one column's categories.
// Past it, tests of their order are evaluated row by row.
const maxVisited = 1 << 20

// lower turns a test of ranks into a list of values, as statistics know only those. It may return nil.
func (r *ranking) lower(ranks Set, null bool) *Condition {
	in, isColumn := r.operand.(*input)
	c := r.categories
	if c.visited += len(c.values); !isColumn || c.visited > maxVisited {
		return nil
	}
	var members []value.Value
	for _, rank := range c.byValue {
		if ranks.Has(value.Int(int64(rank))) {
			members = append(members, c.values[rank])
		}
	}
	return within(in, points(members, value.UnitOf(in.Type).Scale), null)
}
