package eval

import (
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/vector"
	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Membership tests a value against constants.
type Membership struct {
	Operand Evaluator
	Type    arrow.DataType // of the operand
	Set     predicate.Set
	IfNull  value.Value // the result for a NULL operand

	// words is made at its first use, as lowering replaces most memberships.
	once  sync.Once
	words predicate.Words
}

func (m *Membership) children() []Evaluator { return []Evaluator{m.Operand} }

func (m *Membership) eval(f *frame, rows []int32) (vector.Vector, error) {
	v, err := f.eval(m.Operand, rows)
	if err != nil {
		return v, err
	}
	out, nulls := f.NewInts(len(rows)), f.Nulls(v)
	if words, ok := m.wordsOf(f, v); ok {
		m.once.Do(func() { m.words = m.Set.Words(m.Type) })
		m.words.Test(words.Ints, out)
	} else {
		for i, boxed := range f.Values(v) {
			out[i] = int64(vec.Bit(m.Set.Has(boxed)))
		}
	}
	if m.IfNull.IsNull() {
		return vector.OfInts(out, 0, nulls), nil
	}
	ifNull := int64(vec.Bit(m.IfNull.Bool()))
	for i, null := range nulls {
		out[i] ^= (out[i] ^ ifNull) & int64(null)
	}
	return vector.OfInts(out, 0, nil), nil
}

// wordsOf returns numbers as predicate.Words takes them.
func (m *Membership) wordsOf(f *frame, v vector.Vector) (vector.Vector, bool) {
	switch v.Form {
	case vector.Float:
		return f.FloatKeys(v), true
	case vector.Exact:
		return f.Exact(v, value.UnitOf(m.Type).Scale)
	}
	return v, false
}

// TupleTest is (a, b) IN (SELECT …).
type TupleTest struct {
	Operands []Evaluator
	Set      *vector.TupleSet
}

func (t *TupleTest) children() []Evaluator { return t.Operands }

func (t *TupleTest) eval(f *frame, rows []int32) (vector.Vector, error) {
	columns, err := f.evalBoxed(t.Operands, rows)
	if err != nil {
		return vector.Vector{}, err
	}
	return t.Set.Test(&f.Scratch, columns)
}
