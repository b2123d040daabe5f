package predicate

import (
	"slices"
	"sync"

	"flightd/internal/column"
	"flightd/internal/vec"
)

// Filter is a predicate bound to one schema. It is immutable and safe for concurrent use.
// A nil *Filter selects every row.
type Filter struct {
	inputs    column.Inputs
	condition *Condition
}

// NewFilter returns the filter for a condition over these inputs.
func NewFilter(in column.Inputs, c *Condition) *Filter {
	c.prepare()
	return &Filter{in, c}
}

func (c *Condition) prepare() {
	if c.Op == Within {
		c.keep = withinSelector(c.input, c.Set, c.Null)
	}
	for _, t := range c.Terms {
		t.prepare()
	}
	c.Terms = groupTerms(c.Op, c.Terms)
}

// Fields returns the distinct top-level columns that f names. Callers must not change it.
func (f *Filter) Fields() []column.Field {
	if f == nil {
		return nil
	}
	return slices.Clip(f.inputs.Fields)
}

// Condition returns the filter in the form that both Select and skipping work from.
func (f *Filter) Condition() *Condition {
	if f == nil {
		return Constant(true)
	}
	return f.condition
}

// Without returns the filter for rows that are known to pass some terms of its outermost And. It leaves out those terms,
// and if only tests of single columns remain, the other Fields too.
func (f *Filter) Without(known func(*Condition) bool) *Filter {
	terms := f.condition.conjuncts()
	rest := slices.DeleteFunc(slices.Clone(terms), known)
	if len(rest) == len(terms) {
		return f
	}
	inputs := f.inputs.Only(func(in column.Input) bool {
		return slices.ContainsFunc(rest, func(t *Condition) bool { return t.Op != Within || t.Leaf == in.Leaf })
	})
	return &Filter{inputs, &Condition{Op: And, Terms: rest, mayFail: f.MayFail()}}
}

// MayFail reports whether testing a row can cause an error.
func (f *Filter) MayFail() bool { return f.Condition().mayFail }

// conjuncts returns conditions that a row must all pass.
func (c *Condition) conjuncts() []*Condition {
	if c.Op == And && c.keep == nil {
		return c.Terms
	}
	return []*Condition{c}
}

// Select returns those of rows (ascending; nil for all) for which f is TRUE, in a new slice that
// is never nil. The columns follow Fields. A row that is not in rows never causes an error.
func (f *Filter) Select(b vec.Columns, rows []int32) ([]int32, error) {
	return f.SelectIn(nil, b, rows, nil)
}

// SelectIn is Select into an arena, which may be nil. sorted, if set, reports whether the column with an id IsSorted. Such a
// column is searched.
func (f *Filter) SelectIn(arena *vec.Arena, b vec.Columns, rows []int32, sorted func(id int32) bool) (_ []int32, err error) {
	scratch := selections.Get().(*[]int32)
	defer selections.Put(scratch)
	if rows == nil {
		*scratch = vec.AppendRows((*scratch)[:0], b.Rows)
	} else {
		*scratch = append((*scratch)[:0], rows...)
	}
	kept := *scratch
	if f != nil {
		columns := f.inputs.Columns(b)
		var tested []*Condition
		for _, t := range f.condition.conjuncts() {
			if sorted != nil && t.worthSearching(len(kept)) && sorted(t.Leaf.Column) {
				kept = search(columns[t.input.Slot], &t.Set, kept)
			} else {
				tested = append(tested, t)
			}
		}
		for _, t := range tested {
			if kept, err = t.narrow(columns, kept); err != nil {
				return nil, err
			}
		}
	}
	return append(vec.Alloc[int32](arena, len(kept))[:0], kept...), nil
}

var selections = sync.Pool{New: func() any { return new([]int32) }}

// Selector moves the rows that pass a test to the front of rows, in order, and returns them.
// columns holds the values of each input, by its slot.
type Selector func(columns []vec.Column, rows []int32) ([]int32, error)

// narrow is the Selector of c. Each term sees only the rows that are still undecided.
func (c *Condition) narrow(columns []vec.Column, rows []int32) (_ []int32, err error) {
	switch {
	case len(rows) == 0:
		return rows, nil
	case c.keep != nil:
		return c.keep(columns, rows)
	case c.Op == And:
		for i := 0; i < len(c.Terms) && err == nil; i++ {
			rows, err = c.Terms[i].narrow(columns, rows)
		}
		return rows, err
	}
	return reject(columns, rows, c.failAll)
}

// failAll keeps the rows that pass none of c's terms.
func (c *Condition) failAll(columns []vec.Column, rows []int32) (_ []int32, err error) {
	for i := 0; i < len(c.Terms) && err == nil; i++ {
		rows, err = reject(columns, rows, c.Terms[i].narrow)
	}
	return rows, err
}

// reject keeps the rows that keep would drop.
func reject(columns []vec.Column, rows []int32, keep Selector) ([]int32, error) {
	scratch := selections.Get().(*[]int32)
	defer selections.Put(scratch)
	*scratch = append((*scratch)[:0], rows...)
	dropped, err := keep(columns, *scratch)
	if err != nil || len(dropped) == 0 {
		return rows, err
	}
	flags := rowFlags.Get().(*[]uint8)
	defer rowFlags.Put(flags)
	if need := int(rows[len(rows)-1]) + 1; len(*flags) < need {
		*flags = make([]uint8, need)
	}
	isDropped, n := *flags, 0
	for _, row := range dropped {
		isDropped[row] = 1
	}
	for _, row := range rows {
		rows[n] = row
		n += 1 - int(isDropped[row])
		isDropped[row] = 0
	}
	return rows[:n], nil
}

// rowFlags holds slices that are all zero. reject clears each flag that it sets.
var rowFlags = sync.Pool{New: func() any { return new([]uint8) }}
