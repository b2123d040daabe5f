package expr

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/syntax"
	"flightd/internal/expr/vector"
	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// maxRowValues is the number of bits in which a vector.TupleSet marks the nulls of a row.
const maxRowValues = 64

// subqueryRow returns the only row of a subquery as constants, or NULLs if it has none.
func (b *binder) subqueryRow(n *syntax.Node) ([]term, error) {
	at, batch := position{b.Source, n.Offset}, b.Subqueries[n.Index]
	if batch.Rows > 1 {
		return nil, at.invalid("a subquery that stands for a value gave more than one row; add LIMIT 1, or use IN")
	}
	row := make([]term, len(batch.Columns))
	for i, a := range batch.Columns {
		c := &constant{}
		if batch.Rows == 1 {
			if c.value = value.At(a, 0); !c.value.IsNull() && !value.Orderable(a.DataType()) {
				c.nested = a
			}
		}
		row[i] = term{evaluator: c, typ: a.DataType(), position: at}
	}
	return row, nil
}

func (b *binder) scalarSubquery(n *syntax.Node, at position) (term, error) {
	row, err := b.subqueryRow(n)
	if err != nil {
		return term{}, err
	} else if len(row) != 1 {
		return term{}, at.invalid("a subquery that stands for a value must have one column, not %d", len(row))
	}
	return row[0], nil
}

// inSubquery binds x IN (SELECT …) and (a, b) IN (SELECT …). Each part is first tested against its
// own column, which can skip files. That changes no result: where the test of the whole row is TRUE
// or NULL, those of its parts are at least that.
func (b *binder) inSubquery(n *syntax.Node, at position) (term, error) {
	nodes, batch, before := n.Args[:1], b.Subqueries[n.Args[1].Index], b.steps
	if nodes[0].Kind == syntax.Row {
		nodes = nodes[0].Args
	}
	parts, err := b.bindAll(nodes, b.bind)
	if err != nil {
		return term{}, err
	} else if len(parts) != len(batch.Columns) {
		return term{}, at.invalid("the subquery must have a column for each value before IN: %d, not %d", len(parts), len(batch.Columns))
	} else if len(parts) > maxRowValues {
		return term{}, at.invalid("a row has at most %d values", maxRowValues)
	} else if err := b.addSteps(1+b.steps-before, n); err != nil {
		return term{}, err
	}
	var tests []term
	columns, scales := make([][]value.Value, len(parts)), make([]int32, len(parts))
	for i, a := range batch.Columns {
		if parts[i], columns[i], scales[i], err = alignItems(parts[i], a, at); err != nil {
			return term{}, err
		}
		among, err := inValues(parts[i], columns[i], at)
		if err != nil {
			return term{}, err
		}
		tests = append(tests, among)
	}
	if batch.Rows == 0 {
		return constantTerm(value.Bool(false), booleanType, at), nil
	} else if len(parts) > 1 {
		whole, err := fold(&tupleTest{evaluators(parts), vector.NewTupleSet(columns, scales)}, booleanType, at, parts...)
		if err != nil {
			return term{}, err
		}
		tests = append(tests, whole)
	}
	return connect(predicate.And, at, tests...)
}

// alignItems is align for t and all the values of an array. It also returns the larger of their scales.
func alignItems(t term, a arrow.Array, at position) (_ term, values []value.Value, scale int32, err error) {
	t, items, err := align(t, itemTerm(a.DataType(), at), at)
	if err != nil {
		return t, nil, 0, err
	}
	values = make([]value.Value, 0, a.Len())
	f := newFrame([]vec.Column{vec.ColumnOf(a)})
	defer f.close()
	err = f.each(items.evaluator, vec.AppendRows(nil, a.Len()), func(_ []int32, v vector.Vector) error {
		values = append(values, f.Values(v)...)
		return nil
	})
	return t, values, max(t.scale(), items.scale()), err
}

// inValues binds t IN (values...), for values that are aligned with t.
func inValues(t term, values []value.Value, at position) (term, error) {
	known := slices.DeleteFunc(slices.Clone(values), value.Value.IsNull)
	among, err := test(t, predicate.Points(known, t.scale()), value.Value{}, at)
	if err != nil || len(known) == len(values) {
		return among, err
	}
	return connect(predicate.Or, at, among, constantTerm(value.Value{}, booleanType, at))
}

// tupleTest is (a, b) IN (SELECT …).
type tupleTest struct {
	operands []evaluator
	set      *vector.TupleSet
}

func (t *tupleTest) children() []evaluator { return t.operands }

func (t *tupleTest) eval(f *frame, rows []int32) (vector.Vector, error) {
	columns, err := f.evalBoxed(t.operands, rows)
	if err != nil {
		return vector.Vector{}, err
	}
	return t.set.Test(&f.Scratch, columns)
}
