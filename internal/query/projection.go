package query

import (
	"cmp"
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"

	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// computedBytes is about how much of the computed columns is made at once.
const computedBytes = 8 << 20

// projection computes some expressions from the columns of a source.
type projection struct {
	*Planner
	schema *snapshot.Schema
	// reads is what the source must give.
	reads   fieldSet
	columns []projected
}

// projected is one column of a projection.
type projected struct {
	// compiled is nil for a column that is passed on as it is.
	compiled *expr.Compiled
	growth   expr.Growth
	// inputs holds positions in reads.
	inputs []int
	typ    arrow.DataType
}

func (p *Planner) newProjection(r relation) *projection {
	return &projection{Planner: p, schema: r.source.Schema()}
}

// add adds an expression, converted as the new value of target if that has a type. It returns the position.
func (p *projection) add(tree *syntax.Node, target column.Field) (int, error) {
	if isReference(tree) && target.Type == nil {
		return p.pass(p.schema.Fields()[tree.Index]), nil
	}
	compiled, err := p.Unbound(tree).Assignment(p.schema.Fields(), target)
	if err != nil {
		return 0, err
	}
	return p.addCompiled(tree, compiled), nil
}

// addOrdered adds what an expression orders by: its values, or their ranks if they are ordered categories.
func (p *projection) addOrdered(tree *syntax.Node) (position int, ranked bool, err error) {
	compiled, err := p.Unbound(tree).Compile(p.schema.Fields())
	if err != nil {
		return 0, false, err
	}
	if ranks, _ := compiled.Ranked(); ranks != nil {
		return p.addCompiled(tree, ranks), true, nil
	}
	return p.addCompiled(tree, compiled), false, nil
}

func (p *projection) pass(field column.Field) int {
	p.columns = append(p.columns, projected{inputs: p.reads.add([]column.Field{field}), typ: field.Type})
	return len(p.columns) - 1
}

func (p *projection) addCompiled(tree *syntax.Node, compiled *expr.Compiled) int {
	if in, bare := compiled.Column(); bare && len(in.Path) == 0 {
		position := p.pass(compiled.Fields()[0])
		p.columns[position].typ = compiled.Type() // A cast between UUID and its 16 bytes changes only this.
		return position
	}
	p.columns = append(p.columns, projected{compiled, p.Unbound(tree).Growth(compiled), p.reads.add(compiled.Fields()), compiled.Type()})
	return len(p.columns) - 1
}

// stored returns the source's column or field that a column of the projection passes on unchanged, if it does.
func (p *projection) stored(position int) (column.Column, bool) {
	c := p.columns[position]
	if c.compiled == nil {
		return p.reads.fields[c.inputs[0]].Column(), true
	}
	in, bare := c.compiled.Column()
	return in.Column, bare
}

func (p *projection) types() []arrow.DataType {
	types := make([]arrow.DataType, len(p.columns))
	for i, c := range p.columns {
		types[i] = c.typ
	}
	return types
}

// compute passes on the projection of some rows, in several parts if it is large. The arena may be nil.
func (p *projection) compute(arena *vec.Arena, in vec.Columns, use func(vec.Columns) error) (err error) {
	var bytes int64
	for _, c := range p.columns {
		if c.compiled != nil {
			bytes += c.growth.MostBytes(vec.Columns{Rows: in.Rows, Columns: at(in.Columns, c.inputs)})
		}
	}
	if half := in.Rows / 2; bytes > computedBytes && half > 0 {
		// The arena would keep every part.
		if err := p.compute(nil, in.Slice(0, half), use); err != nil {
			return err
		}
		return p.compute(nil, in.Slice(half, in.Rows), use)
	}
	if most := p.svc.Memory.Total() / 4; bytes > most {
		return fault.Exhausted("the computed values of one row may take %s, and the limit is %s, a quarter of the server's --memory",
			humanize.IBytes(uint64(bytes)), humanize.IBytes(uint64(most)))
	}
	out := vec.Columns{Rows: in.Rows, Columns: make([]vec.Column, len(p.columns))}
	for i, c := range p.columns {
		if c.compiled == nil {
			out.Columns[i] = in.Columns[c.inputs[0]]
		} else if out.Columns[i], err = c.compiled.Compute(arena, vec.Columns{Rows: in.Rows, Columns: at(in.Columns, c.inputs)}); err != nil {
			return err
		}
	}
	return use(out)
}

// of returns the projection of rows, which have the columns of reads.
func (p *projection) of(rows Rows) Rows {
	return Rows{rows.Count, func(ctx context.Context, emit func(vec.Batch) error) error {
		return rows.Each(ctx, func(b vec.Batch) error {
			if b.Rows == 0 {
				return nil
			}
			return p.compute(nil, vec.ColumnsOf(b), func(out vec.Columns) error { return cmp.Or(ctx.Err(), emit(out.Plain(nil))) })
		})
	}}
}
