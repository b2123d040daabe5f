package eval

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/syntax"
	"flightd/internal/expr/vector"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Item stands for the items of lists, a field of structs or a column of a subquery, in a term that
// converts them. Such a term runs in a frame whose only column holds them, on rows in any order.
type Item struct{}

func (Item) children() []Evaluator { return nil }

func (Item) eval(f *frame, rows []int32) (vector.Vector, error) {
	return f.Gather(f.columns[0].Values, rows, nil), nil
}

// NestedCast computes child i of its result by running Members[i] on child Sources[i] of its operand.
type NestedCast struct {
	Operand  Evaluator
	From, To arrow.DataType
	Position syntax.Position
	Members  []*Program
	Sources  []int // -1 for a field that the operand lacks
}

func (c *NestedCast) children() []Evaluator { return []Evaluator{c.Operand} }

func (c *NestedCast) eval(f *frame, rows []int32) (vector.Vector, error) {
	v, err := f.eval(c.Operand, rows)
	if err != nil {
		return v, err
	} else if v.Len > 1 && v.Bytes() > vector.MaxBytes {
		return v, vector.ErrTooLarge
	}
	// In the copy, nothing lies under a null that could fail to convert.
	d := f.Array(c.From, v).Data()
	children := make([]arrow.ArrayData, len(c.Members))
	for i, field := range vec.Children(c.To) {
		child := vec.Nulls(arrow.Null, v.Len)
		if c.Sources[i] >= 0 {
			child = vec.NewArray(d.Children()[c.Sources[i]])
		}
		converted, err := c.Members[i].Compute(nil, field.Type, []vec.Column{vec.ColumnOf(child)}, child.Len())
		if err != nil {
			return v, err
		}
		children[i] = converted.Plain(nil).Data()
	}
	if !vec.IsList(c.To) {
		return f.Structs(c.To, v.Len, vec.Validity(d), children), nil
	}
	lists := vec.ListsOf(d)
	lists.Items = children[0]
	return f.lists(c.To, lists, c.Position)
}

func (f *frame) lists(t arrow.DataType, lists vec.Lists, at syntax.Position) (vector.Vector, error) {
	v, err := f.Lists(t, lists)
	if err != nil {
		return v, at.Wrap(err)
	}
	return v, nil
}

// Construction makes a list from its items, or a struct from its fields.
type Construction struct {
	Operands []Evaluator
	Type     arrow.DataType
	Position syntax.Position
}

func (c *Construction) children() []Evaluator { return c.Operands }

func (c *Construction) eval(f *frame, rows []int32) (vector.Vector, error) {
	if vec.IsList(c.Type) {
		return c.evalList(f, rows)
	}
	children, bytes, mark := make([]arrow.ArrayData, len(c.Operands)), int64(0), f.Mark()
	for i, field := range vec.Children(c.Type) {
		v, err := f.eval(c.Operands[i], rows)
		if err != nil {
			return v, err
		} else if bytes += v.Bytes() + int64(v.Len); bytes > vector.MaxBytes && len(rows) > 1 {
			return v, vector.ErrTooLarge
		}
		a, err := f.toArray(field.Type, v)
		if err != nil {
			return v, err
		}
		children[i] = a.Data()
		f.Release(mark)
	}
	return f.Structs(c.Type, len(rows), vec.Bits{}, children), nil
}

func (c *Construction) evalList(f *frame, rows []int32) (vector.Vector, error) {
	size, typ := len(c.Operands), vec.Children(c.Type)[0].Type
	if size*len(rows) > maxItems && len(rows) > 1 {
		return vector.Vector{}, vector.ErrTooLarge
	}
	items, at := f.NewMerger(typ, size*len(rows)), f.NewRows(len(rows))
	items.PerRow = size
	mark := f.Mark()
	for i, operand := range c.Operands {
		for row := range at {
			at[row] = int32(row*size + i)
		}
		v, err := f.eval(operand, rows)
		if err == nil {
			err = items.Put(v, at)
		}
		if err != nil {
			return v, err
		}
		f.Release(mark)
	}
	a, err := f.toArray(typ, items.Vector())
	if err != nil {
		return vector.Vector{}, err
	}
	offsets := make([]int32, len(rows)+1)
	for row := range offsets {
		offsets[row] = int32(row * size)
	}
	return f.lists(c.Type, vec.Lists{Offsets: offsets, Items: a.Data()}, c.Position)
}

func (f *frame) toArray(t arrow.DataType, v vector.Vector) (arrow.Array, error) {
	b := vector.NewBuilder(nil, t, v.Len)
	if !b.Append(&f.Scratch, v) {
		return nil, ErrTooLarge
	}
	return b.Column().Plain(nil), nil
}

// MapItems returns the values of e, a function of an Item, for each row of an array.
func MapItems(e Evaluator, a arrow.Array) ([]value.Value, error) {
	values := make([]value.Value, 0, a.Len())
	f := newFrame([]vec.Column{vec.ColumnOf(a)})
	defer f.close()
	err := f.each(e, vec.AppendRows(nil, a.Len()), func(_ []int32, v vector.Vector) error {
		values = append(values, f.Values(v)...)
		return nil
	})
	return values, err
}
