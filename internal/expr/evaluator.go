package expr

import (
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/expr/vector"
	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// evaluator computes a value for each row, under three-valued logic.
type evaluator interface {
	// eval returns the values of one or more rows, which ascend. It gets those of an operand from f.eval.
	eval(f *frame, rows []int32) (vector.Vector, error)
	children() []evaluator
}

// constant is one value. A nested one reads as TRUE, and is the only row of nested.
type constant struct {
	value  value.Value
	nested arrow.Array
}

func (c *constant) children() []evaluator { return nil }

func (c *constant) eval(f *frame, rows []int32) (vector.Vector, error) {
	if c.nested == nil {
		return f.Repeat(c.value, len(rows)), nil
	}
	first := f.NewRows(len(rows))
	clear(first)
	return f.Gather(c.nested, first, nil), nil
}

// input is a column of the table.
type input struct {
	column.Input
	categories *categories // if they are ordered
}

func (in *input) children() []evaluator { return nil }

func (in *input) eval(f *frame, rows []int32) (vector.Vector, error) {
	return f.Load(f.columns[in.Slot], rows), nil
}

// These functions define an operator, one value at a time. They are not given NULL.
type (
	unaryFunc  func(value.Value) (value.Value, error)
	binaryFunc func(a, b value.Value) (value.Value, error)
	naryFunc   func([]value.Value) (value.Value, error)
)

// unary applies a function to the values that are not NULL.
type unary struct {
	operand  evaluator
	apply    unaryFunc
	position position
	// loop, if set, is a faster way to the same results. Where it fails, apply decides.
	loop vector.Loop
}

// unary returns the evaluator that applies a function to t.
func (t term) unary(at position, apply unaryFunc) unary {
	return unary{operand: t.evaluator, apply: apply, position: at}
}

// unaryLike is a unary, or a type that embeds one.
type unaryLike interface{ base() *unary }

func (m *unary) base() *unary { return m }

func (m *unary) children() []evaluator { return []evaluator{m.operand} }

func (m *unary) eval(f *frame, rows []int32) (vector.Vector, error) {
	v, err := f.eval(m.operand, rows)
	if err != nil {
		return v, err
	}
	if m.loop != nil {
		if out, ok := m.loop(&f.Scratch, v); ok {
			return out, nil
		}
	}
	values := f.Values(v)
	return f.boxed(len(rows), m.position, func(i int) (value.Value, error) {
		if values[i].IsNull() {
			return value.Value{}, nil
		}
		return m.apply(values[i])
	})
}

// negation is NOT. It has its own type so that lowering can invert it.
type negation struct{ unary }

// parsing is a cast from strings to timestamps. It has its own type so that inZoneOf can redo it in a zone.
type parsing struct {
	unary
	lenient bool // as in TRY_CAST
}

// binary applies a function of two values. It gives NULL if either is NULL.
type binary struct {
	left, right evaluator
	apply       binaryFunc
	position    position
	loop        vector.BinaryLoop // as in unary
}

func (p *binary) children() []evaluator { return []evaluator{p.left, p.right} }

func (p *binary) eval(f *frame, rows []int32) (vector.Vector, error) {
	a, err := f.eval(p.left, rows)
	if err != nil {
		return a, err
	}
	b, err := f.eval(p.right, rows)
	if err != nil {
		return b, err
	}
	return p.combine(f, a, b)
}

func (p *binary) combine(f *frame, a, b vector.Vector) (vector.Vector, error) {
	if p.loop != nil {
		if out, ok := p.loop(&f.Scratch, a, b); ok {
			return out, nil
		}
	}
	left, right := f.Values(a), f.Values(b)
	return f.boxed(a.Len, p.position, func(i int) (value.Value, error) {
		if left[i].IsNull() || right[i].IsNull() {
			return value.Value{}, nil
		}
		return p.apply(left[i], right[i])
	})
}

// comparison is a binary that lowering may replace by predicate.CompareColumns.
type comparison struct {
	binary
	order predicate.Comparison
}

// nary applies a function of a few values. It gives NULL if any is NULL.
type nary struct {
	operands []evaluator
	apply    naryFunc
	position position
}

func (n *nary) children() []evaluator { return n.operands }

func (n *nary) eval(f *frame, rows []int32) (vector.Vector, error) {
	operands, err := f.evalBoxed(n.operands, rows)
	if err != nil {
		return vector.Vector{}, err
	}
	args := f.NewValues(len(operands))
	return f.boxed(len(rows), n.position, func(row int) (value.Value, error) {
		for i := range args {
			if args[i] = operands[i][row]; args[i].IsNull() {
				return value.Value{}, nil
			}
		}
		return n.apply(args)
	})
}

// membership tests a value against constants.
type membership struct {
	operand term
	set     predicate.Set
	ifNull  value.Value // the result for a NULL operand

	// words is made at its first use, as lowering replaces most memberships.
	once  sync.Once
	words predicate.Words
}

func newMembership(t term, set predicate.Set, ifNull value.Value) *membership {
	return &membership{operand: t, set: set, ifNull: ifNull}
}

func (m *membership) children() []evaluator { return []evaluator{m.operand.evaluator} }

func (m *membership) eval(f *frame, rows []int32) (vector.Vector, error) {
	v, err := f.eval(m.operand.evaluator, rows)
	if err != nil {
		return v, err
	}
	out, nulls := f.NewInts(len(rows)), f.Nulls(v)
	if words, ok := m.wordsOf(f, v); ok {
		m.once.Do(func() { m.words = m.set.Words(m.operand.typ) })
		m.words.Test(words.Ints, out)
	} else {
		for i, boxed := range f.Values(v) {
			out[i] = int64(vec.Bit(m.set.Has(boxed)))
		}
	}
	if m.ifNull.IsNull() {
		return vector.OfInts(out, 0, nulls), nil
	}
	ifNull := int64(vec.Bit(m.ifNull.Bool()))
	for i, null := range nulls {
		out[i] ^= (out[i] ^ ifNull) & int64(null)
	}
	return vector.OfInts(out, 0, nil), nil
}

// wordsOf returns numbers as predicate.Words takes them.
func (m *membership) wordsOf(f *frame, v vector.Vector) (vector.Vector, bool) {
	switch v.Form {
	case vector.Float:
		return f.FloatKeys(v), true
	case vector.Exact:
		return f.Exact(v, value.UnitOf(m.operand.typ).Scale)
	}
	return v, false
}
