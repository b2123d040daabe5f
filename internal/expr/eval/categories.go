package eval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/predicate"
	"flightd/internal/value"
)

// Categories gives the values of an ordered column their ranks: their positions in its list.
type Categories struct {
	Name string
	List arrow.Array

	// The rest is set by Index, at the first test of order.
	Values  []value.Value
	byValue []int // the ranks, sorted by their values
	visited int   // the categories that lowering has looked at
}

// Index prepares c for Rank and Includes.
func (c *Categories) Index() {
	if c.Values != nil {
		return
	}
	c.Values, c.byValue = make([]value.Value, c.List.Len()), make([]int, c.List.Len())
	for rank := range c.Values {
		c.Values[rank], c.byValue[rank] = value.View(c.List, rank), rank
	}
	slices.SortFunc(c.byValue, func(a, b int) int { return value.Compare(c.Values[a], c.Values[b]) })
}

// Rank returns the position of a value among the categories.
func (c *Categories) Rank(v value.Value) (rank int, found bool) {
	i, found := slices.BinarySearchFunc(c.byValue, v, func(rank int, v value.Value) int { return value.Compare(c.Values[rank], v) })
	if !found {
		return -1, false
	}
	return c.byValue[i], true
}

// Includes reports whether c has all the categories of other, in the same order.
func (c *Categories) Includes(other *Categories) bool {
	last := -1
	for _, v := range other.Values {
		rank, _ := c.Rank(v)
		if rank <= last {
			return false
		}
		last = rank
	}
	return true
}

// String names the column and its first categories in messages.
func (c *Categories) String() string {
	const most = 8
	var names []string
	for _, v := range c.Values[:min(len(c.Values), most)] {
		names = append(names, v.Describe(c.List.DataType()))
	}
	if len(c.Values) > most {
		names = append(names, "…")
	}
	return fmt.Sprintf("column %q (%s)", c.Name, strings.Join(names, " < "))
}

// Copy returns the categories with an index of their own, which does not mark their column as Ranked.
func (c *Categories) Copy() *Categories {
	copied := &Categories{Name: c.Name, List: c.List}
	copied.Index()
	return copied
}

// Ranking maps categories to their ranks. It has its own type so that lowerTest can invert it.
type Ranking struct {
	Unary
	Categories *Categories
}

// maxVisited bounds the time and memory that lowering spends on one column's categories.
// Past it, tests of their order are evaluated row by row.
const maxVisited = 1 << 20

// lower turns a test of ranks into a list of values, because statistics hold values and not ranks.
// It returns nil if the test must be evaluated row by row.
func (r *Ranking) lower(ranks predicate.Set, null bool) *predicate.Condition {
	in, isColumn := r.Operand.(*Input)
	c := r.Categories
	if c.visited += len(c.Values); !isColumn || c.visited > maxVisited {
		return nil
	}
	var members []value.Value
	for _, rank := range c.byValue {
		if ranks.Has(value.Int(int64(rank))) {
			members = append(members, c.Values[rank])
		}
	}
	return predicate.NewWithin(in.Input, predicate.Points(members, value.UnitOf(in.Type).Scale), null)
}
