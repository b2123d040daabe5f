package expr

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/vector"
	"flightd/internal/vec"
)

// item stands for the items of lists, a field of structs or a column of a subquery, in a term that
// converts them. Such a term runs in a frame whose only column holds them, on rows in any order.
type item struct{}

func itemTerm(t arrow.DataType, at position) term {
	return term{evaluator: item{}, typ: t, position: at}
}

func (item) children() []evaluator { return nil }

func (item) eval(f *frame, rows []int32) (vector.Vector, error) {
	return f.Gather(f.columns[0].Values, rows, nil), nil
}

// castNested converts a list, map or struct to another type of them. Fields go by their names.
func castNested(t term, to arrow.DataType, at position) (_ term, err error) {
	switch {
	case t.parts != nil:
		return castParts(t, to)
	case arrow.TypeEqual(t.typ, to):
		return t, nil
	case !arrow.IsNested(t.typ.ID()) || !arrow.IsNested(to.ID()) || vec.IsList(t.typ) != vec.IsList(to):
		return term{}, at.invalid("cannot convert %s to %s", t, typeName(to))
	}
	p, c := t.members(), &nestedCast{operand: t.evaluator, from: t.typ, to: to, position: at, sources: []int{0}}
	if vec.IsList(to) {
		p.terms[0], err = storable(p.terms[0], vec.Children(to)[0].Type)
	} else {
		p.terms, c.sources, err = castFields(p, to, at)
	}
	if err != nil {
		return term{}, err
	}
	for _, member := range p.terms {
		c.members = append(c.members, newProgram(member.evaluator))
	}
	return fold(c, to, at, t)
}

// nestedCast computes child i of its result by running members[i] on child sources[i] of its operand.
type nestedCast struct {
	operand  evaluator
	from, to arrow.DataType
	position position
	members  []*program
	sources  []int // -1 for a field that the operand lacks
}

func (c *nestedCast) children() []evaluator { return []evaluator{c.operand} }

func (c *nestedCast) eval(f *frame, rows []int32) (vector.Vector, error) {
	v, err := f.eval(c.operand, rows)
	if err != nil {
		return v, err
	} else if v.Len > 1 && v.Bytes() > vector.MaxBytes {
		return v, vector.ErrTooLarge
	}
	// In the copy, nothing lies under a null that could fail to convert.
	d := f.Array(c.from, v).Data()
	children := make([]arrow.ArrayData, len(c.members))
	for i, field := range vec.Children(c.to) {
		child := vec.Nulls(arrow.Null, v.Len)
		if c.sources[i] >= 0 {
			child = vec.NewArray(d.Children()[c.sources[i]])
		}
		converted, err := c.members[i].compute(nil, field.Type, []vec.Column{vec.ColumnOf(child)}, child.Len())
		if err != nil {
			return v, err
		}
		children[i] = converted.Plain(nil).Data()
	}
	if !vec.IsList(c.to) {
		return f.Structs(c.to, v.Len, vec.Validity(d), children), nil
	}
	lists := vec.ListsOf(d)
	lists.Items = children[0]
	return f.lists(c.to, lists, c.position)
}

func (f *frame) lists(t arrow.DataType, lists vec.Lists, at position) (vector.Vector, error) {
	v, err := f.Lists(t, lists)
	if err != nil {
		return v, at.wrap(err)
	}
	return v, nil
}

// construction makes a list from its items, or a struct from its fields.
type construction struct {
	operands []evaluator
	typ      arrow.DataType
	position position
}

func (c *construction) children() []evaluator { return c.operands }

func (c *construction) eval(f *frame, rows []int32) (vector.Vector, error) {
	if vec.IsList(c.typ) {
		return c.evalList(f, rows)
	}
	children, bytes, mark := make([]arrow.ArrayData, len(c.operands)), int64(0), f.Mark()
	for i, field := range vec.Children(c.typ) {
		v, err := f.eval(c.operands[i], rows)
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
	return f.Structs(c.typ, len(rows), vec.Bits{}, children), nil
}

func (c *construction) evalList(f *frame, rows []int32) (vector.Vector, error) {
	size, typ := len(c.operands), vec.Children(c.typ)[0].Type
	if size*len(rows) > maxItems && len(rows) > 1 {
		return vector.Vector{}, vector.ErrTooLarge
	}
	items, at := f.NewMerger(typ, size*len(rows)), f.NewRows(len(rows))
	items.PerRow = size
	mark := f.Mark()
	for i, operand := range c.operands {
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
	return f.lists(c.typ, vec.Lists{Offsets: offsets, Items: a.Data()}, c.position)
}

func (f *frame) toArray(t arrow.DataType, v vector.Vector) (arrow.Array, error) {
	b := vector.NewBuilder(nil, t, v.Len)
	if !b.Append(&f.Scratch, v) {
		return nil, errTooLarge
	}
	return b.Column().Plain(nil), nil
}
