package expr

import (
	"encoding/json"
	"slices"
	"sync"

	"flightd/internal/expr/syntax"
	"flightd/internal/vec"
)

// Filter is a predicate bound to one schema. It is immutable and safe for concurrent use.
// A nil *Filter selects every row.
type Filter struct {
	inputs    inputs
	condition *Condition
}

// ParseFilter parses and binds a filter that uses all of params.
func ParseFilter(text string, params []json.RawMessage, fields []Field) (*Filter, error) {
	p := NewParams(params)
	f, err := ParseFilterWith(text, p, fields)
	if err != nil {
		return nil, err
	}
	if err := p.Done(); err != nil {
		return nil, err
	}
	return f, nil
}

// ParseFilterWith parses and binds a filter that takes the next of params, which may be nil.
func ParseFilterWith(text string, params *Params, fields []Field) (*Filter, error) {
	tree, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	return BindFilter(text, tree, params, fields)
}

// BindFilter binds a tree that was parsed from source, such as the WHERE of a statement.
func BindFilter(source string, tree *syntax.Node, params *Params, fields []Field) (*Filter, error) {
	b := &binder{source: source, params: params, table: fields}
	t, err := b.bind(tree)
	if err != nil {
		return nil, err
	}
	if t, err = t.asPredicate(); err != nil {
		return nil, err
	}
	return newFilter(b.inputs.finished(), lower(t.scalar, wanted{yes: true})), nil
}

func newFilter(in inputs, c *Condition) *Filter {
	c.prepare()
	return &Filter{in, c}
}

func (c *Condition) prepare() {
	if c.Op == Within {
		c.keep = withinKeeper(c.input, c.Set, c.Null)
	}
	for _, t := range c.Terms {
		t.prepare()
	}
	c.Terms = groupTerms(c.Op, c.Terms)
}

// Fields returns the distinct top-level columns that f names. Callers must not change it.
func (f *Filter) Fields() []Field {
	if f == nil {
		return nil
	}
	return slices.Clip(f.inputs.fields)
}

// Condition returns the filter in the form that both Select and skipping work from.
func (f *Filter) Condition() *Condition {
	if f == nil {
		return settled(true)
	}
	return f.condition
}

// Select returns those of rows (ascending; nil for all) for which f is TRUE, in a new slice
// that is never nil. The batch's columns follow Fields. Other rows never cause an error.
func (f *Filter) Select(b vec.Batch, rows []int32) ([]int32, error) {
	scratch := selections.Get().(*[]int32)
	defer selections.Put(scratch)
	if rows == nil {
		*scratch = appendRows((*scratch)[:0], b.Rows)
	} else {
		*scratch = append((*scratch)[:0], rows...)
	}
	kept := *scratch
	if f != nil {
		var err error
		if kept, err = f.condition.narrow(f.inputs.frame(b), kept); err != nil {
			return nil, err
		}
	}
	return append([]int32{}, kept...), nil
}

var selections = sync.Pool{New: func() any { return new([]int32) }}

// keeper moves the rows that pass to the front of rows, in order, and returns them.
type keeper func(f frame, rows []int32) ([]int32, error)

// narrow is the keeper of c. Each term sees only the rows that are still undecided.
func (c *Condition) narrow(f frame, rows []int32) (_ []int32, err error) {
	switch {
	case len(rows) == 0:
		return rows, nil
	case c.keep != nil:
		return c.keep(f, rows)
	case c.Op == And:
		for i := 0; i < len(c.Terms) && err == nil; i++ {
			rows, err = c.Terms[i].narrow(f, rows)
		}
		return rows, err
	}
	return reject(f, rows, c.failAll)
}

// failAll keeps the rows that pass none of c's terms.
func (c *Condition) failAll(f frame, rows []int32) (_ []int32, err error) {
	for i := 0; i < len(c.Terms) && err == nil; i++ {
		rows, err = reject(f, rows, c.Terms[i].narrow)
	}
	return rows, err
}

// reject keeps the rows that keep would drop.
func reject(f frame, rows []int32, keep keeper) ([]int32, error) {
	scratch := selections.Get().(*[]int32)
	defer selections.Put(scratch)
	*scratch = append((*scratch)[:0], rows...)
	dropped, err := keep(f, *scratch)
	if err != nil || len(dropped) == 0 {
		return rows, err
	}
	marks := rowMarks.Get().(*[]uint8)
	defer rowMarks.Put(marks)
	if need := int(rows[len(rows)-1]) + 1; len(*marks) < need {
		*marks = make([]uint8, need)
	}
	isDropped, n := *marks, 0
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

// rowMarks holds slices that are all zero.
var rowMarks = sync.Pool{New: func() any { return new([]uint8) }}

// firstRows lets a row group's selection start as one copy.
var firstRows = func() (rows [8192]int32) {
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}()

// appendRows appends the numbers from 0 up to n.
func appendRows(dst []int32, n int) []int32 {
	dst = append(slices.Grow(dst, n), firstRows[:min(n, len(firstRows))]...)
	for row := len(firstRows); row < n; row++ {
		dst = append(dst, int32(row))
	}
	return dst
}

// inputs lists the columns that an expression reads.
type inputs struct {
	fields  []Field
	columns []*input
}

// add returns the input for a column of the table.
func (in *inputs) add(table []Field, c Column) *input {
	if i := slices.IndexFunc(in.columns, func(known *input) bool { return known.Leaf == c.Leaf }); i >= 0 {
		return in.columns[i]
	}
	holds := func(f Field) bool { return f.ID == c.Leaf.Column }
	field := slices.IndexFunc(in.fields, holds)
	if field < 0 {
		field, in.fields = len(in.fields), append(in.fields, table[slices.IndexFunc(table, holds)])
	}
	added := &input{Column: c, field: field, slot: len(in.columns)}
	if list := in.fields[field].Order.at(c.Path); list != nil {
		added.categories = &categories{name: c.Name, list: list}
	}
	in.columns = append(in.columns, added)
	return added
}

// finished returns the inputs of an expression that is now bound.
func (in *inputs) finished() inputs {
	for _, c := range in.columns {
		if c.categories != nil && c.categories.values != nil {
			in.fields[c.field].Ranked = true
		}
	}
	return *in
}

func (in *inputs) frame(b vec.Batch) frame {
	f := make(frame, len(in.columns))
	for slot, c := range in.columns {
		f[slot] = vec.Child(b.Columns[c.field], c.Path)
	}
	return f
}
