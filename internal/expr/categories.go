package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/predicate"
	"flightd/internal/value"
)

// categories gives the values of an ordered column their ranks: their positions in its list.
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

// widestCategories returns the categories that order all the terms, or nil if none has any.
func widestCategories(at position, terms ...term) (widest *categories, _ error) {
	for _, t := range terms {
		x, y := widest, t.categories
		if y == nil || y == x {
			continue
		} else if y.index(); x == nil || y.list.Len() > x.list.Len() {
			x, y = y, x
		}
		if widest = x; y != nil && !x.includes(y) {
			return nil, at.invalid("%s and %s have no common order; %s", x, y, plainOrderHint)
		}
	}
	return widest, nil
}

// sharedCategories returns the categories of a CASE's results, if every one is NULL or among those of the others.
func sharedCategories(results []term) (shared *categories) {
	for _, t := range results {
		shared = cmp.Or(shared, t.categories)
	}
	if shared == nil {
		return nil
	}
	known := shared.copy()
	for _, t := range results {
		v, fixed := t.constant()
		if _, member := known.rank(v); t.categories != shared && !t.isNull() && (!fixed || !member) {
			return nil
		}
	}
	return shared
}

// copy returns the categories with an index of their own, which does not mark their column as Ranked.
func (c *categories) copy() *categories {
	copied := &categories{name: c.name, list: c.list}
	copied.index()
	return copied
}

// byRank replaces the operands of <, <=, > or >= by their ranks. At least one has categories.
func byRank(a, b term, at position) (_, _ term, _ error) {
	c, err := widestCategories(at, a, b)
	if err == nil {
		a, err = c.ranks(a)
	}
	if err == nil {
		b, err = c.ranks(b)
	}
	return a, b, err
}

// valuesOf reverses ranks.
func (c *categories) valuesOf(rank term) (term, error) {
	t, err := rank.apply(c.list.DataType(), rank.position, func(v value.Value) (value.Value, error) {
		i, _ := v.Digits()
		return c.values[i], nil
	})
	t.categories = c
	return t, err
}

func (c *categories) ranks(t term) (term, error) {
	find := func(v value.Value) (value.Value, error) {
		rank, found := c.rank(v)
		if !found {
			return value.Value{}, fmt.Errorf("%s is not a category of %s, so it has no place in its order; %s", v.Describe(t.typ), c, plainOrderHint)
		}
		return value.Int(int64(rank)), nil
	}
	return fold(&ranking{t.unary(t.position, find), c}, integerType, t.position, t)
}

// ranking maps categories to their ranks. It has its own type so that lowerTest can invert it.
type ranking struct {
	unary
	categories *categories
}

// maxVisited bounds the time and memory that lowering spends on one column's categories.
// Past it, tests of their order are evaluated row by row.
const maxVisited = 1 << 20

// lower turns a test of ranks into a list of values, because statistics hold values and not ranks.
// It returns nil if the test must be evaluated row by row.
func (r *ranking) lower(ranks predicate.Set, null bool) *predicate.Condition {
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
	return predicate.NewWithin(in.Input, predicate.Points(members, value.UnitOf(in.Type).Scale), null)
}
