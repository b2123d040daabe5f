package eval

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/vector"
	"flightd/internal/predicate"
	"flightd/internal/value"
)

// Evaluator computes a value for each row, under three-valued logic.
type Evaluator interface {
	// eval returns the values of one or more rows, which ascend. It gets those of an operand from f.eval.
	eval(f *frame, rows []int32) (vector.Vector, error)
	children() []Evaluator
}

// Constant is one value. A nested one reads as TRUE, and is the only row of Nested.
type Constant struct {
	Value  value.Value
	Nested arrow.Array
}

func (c *Constant) children() []Evaluator { return nil }

func (c *Constant) eval(f *frame, rows []int32) (vector.Vector, error) {
	if c.Nested == nil {
		return f.Repeat(c.Value, len(rows)), nil
	}
	first := f.NewRows(len(rows))
	clear(first)
	return f.Gather(c.Nested, first, nil), nil
}

// Input is a column of the table.
type Input struct {
	column.Input
	Categories *Categories // if they are ordered
}

func (in *Input) children() []Evaluator { return nil }

func (in *Input) eval(f *frame, rows []int32) (vector.Vector, error) {
	return f.Load(f.columns[in.Slot], rows), nil
}

// These functions define an operator, one value at a time. They are not given NULL.
type (
	UnaryFunc  func(value.Value) (value.Value, error)
	BinaryFunc func(a, b value.Value) (value.Value, error)
	NaryFunc   func([]value.Value) (value.Value, error)
)

// Unary applies a function to the values that are not NULL.
type Unary struct {
	Operand  Evaluator
	Apply    UnaryFunc
	Position syntax.Position
	// Loop, if set, is a faster way to the same results. Where it fails, Apply decides.
	Loop vector.Loop
}

// unaryLike is a unary, or a type that embeds one.
type unaryLike interface{ base() *Unary }

func (m *Unary) base() *Unary { return m }

func (m *Unary) children() []Evaluator { return []Evaluator{m.Operand} }

func (m *Unary) eval(f *frame, rows []int32) (vector.Vector, error) {
	v, err := f.eval(m.Operand, rows)
	if err != nil {
		return v, err
	}
	if m.Loop != nil {
		if out, ok := m.Loop(&f.Scratch, v); ok {
			return out, nil
		}
	}
	values := f.Values(v)
	return f.boxed(len(rows), m.Position, func(i int) (value.Value, error) {
		if values[i].IsNull() {
			return value.Value{}, nil
		}
		return m.Apply(values[i])
	})
}

// Negation is NOT. It has its own type so that lowering can invert it.
type Negation struct{ Unary }

// Binary applies a function of two values. It gives NULL if either is NULL.
type Binary struct {
	Left, Right Evaluator
	Apply       BinaryFunc
	Position    syntax.Position
	Loop        vector.BinaryLoop // as in Unary
}

func (p *Binary) children() []Evaluator { return []Evaluator{p.Left, p.Right} }

func (p *Binary) eval(f *frame, rows []int32) (vector.Vector, error) {
	a, err := f.eval(p.Left, rows)
	if err != nil {
		return a, err
	}
	b, err := f.eval(p.Right, rows)
	if err != nil {
		return b, err
	}
	return p.combine(f, a, b)
}

func (p *Binary) combine(f *frame, a, b vector.Vector) (vector.Vector, error) {
	if p.Loop != nil {
		if out, ok := p.Loop(&f.Scratch, a, b); ok {
			return out, nil
		}
	}
	left, right := f.Values(a), f.Values(b)
	return f.boxed(a.Len, p.Position, func(i int) (value.Value, error) {
		if left[i].IsNull() || right[i].IsNull() {
			return value.Value{}, nil
		}
		return p.Apply(left[i], right[i])
	})
}

// Comparison is a Binary that lowering may replace by predicate.CompareColumns.
type Comparison struct {
	Binary
	Order predicate.Comparison
}

// Nary applies a function of a few values. It gives NULL if any is NULL.
type Nary struct {
	Operands []Evaluator
	Apply    NaryFunc
	Position syntax.Position
}

func (n *Nary) children() []Evaluator { return n.Operands }

func (n *Nary) eval(f *frame, rows []int32) (vector.Vector, error) {
	operands, err := f.evalBoxed(n.Operands, rows)
	if err != nil {
		return vector.Vector{}, err
	}
	args := f.NewValues(len(operands))
	return f.boxed(len(rows), n.Position, func(row int) (value.Value, error) {
		for i := range args {
			if args[i] = operands[i][row]; args[i].IsNull() {
				return value.Value{}, nil
			}
		}
		return n.Apply(args)
	})
}

// Invalid fails if it is evaluated. It stands for a term that has no values.
type Invalid struct {
	Err      error
	Position syntax.Position
}

func (Invalid) children() []Evaluator { return nil }

func (i Invalid) eval(*frame, []int32) (vector.Vector, error) {
	return vector.Vector{}, i.Position.Wrap(i.Err)
}
