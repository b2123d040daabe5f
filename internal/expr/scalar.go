package expr

import (
	"iter"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
)

// frame holds one batch's array for each column that an expression reads.
type frame []arrow.Array

// scalar computes a value for each row, under three-valued logic.
type scalar interface {
	// eval sets out[i] for rows[i]. Both have the same length, of at most chunkRows.
	eval(f frame, rows []int32, out []value.Value) error
}

// chunkRows keeps the operands of an expression in the processor's first cache.
const chunkRows = 256

type chunk [chunkRows]value.Value

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// each yields the value of s for each of rows, and sets *err if it has to stop early.
// A consumer may overwrite the rows that it has been given.
func each(s scalar, f frame, rows []int32, err *error) iter.Seq2[int32, value.Value] {
	return func(yield func(int32, value.Value) bool) {
		out := chunks.Get().(*chunk)
		defer chunks.Put(out)
		for part := range slices.Chunk(rows, chunkRows) {
			if *err = s.eval(f, part, out[:len(part)]); *err != nil {
				return
			}
			for i, row := range part {
				if !yield(row, out[i]) {
					return
				}
			}
		}
	}
}

type constant struct{ value value.Value }

func (c *constant) eval(_ frame, _ []int32, out []value.Value) error {
	for i := range out {
		out[i] = c.value
	}
	return nil
}

// input is a column of the table.
type input struct {
	Column
	field      int         // among the Fields of the expression
	slot       int         // in the frame
	categories *categories // if they are ordered
}

func (in *input) eval(f frame, rows []int32, out []value.Value) error {
	value.Load(f[in.slot], rows, out)
	return nil
}

type (
	unaryFunc  func(value.Value) (value.Value, error)
	binaryFunc func(a, b value.Value) (value.Value, error)
)

// mapping applies a function to the values that are not NULL.
type mapping struct {
	operand scalar
	apply   unaryFunc
	place   place
}

func (m *mapping) eval(f frame, rows []int32, out []value.Value) error {
	err := m.operand.eval(f, rows, out)
	for i := 0; i < len(out) && err == nil; i++ {
		if !out[i].IsNull() {
			if out[i], err = m.apply(out[i]); err != nil {
				return m.place.wrap(err)
			}
		}
	}
	return err
}

// negation and truncation (to a date) are mappings that lowering sees through.
type (
	negation   struct{ mapping }
	truncation struct{ mapping }
)

// parsing is the mapping from strings to timestamps.
type parsing struct{ mapping }

// pairing applies a function of two values. It gives NULL if either is NULL.
type pairing struct {
	left, right scalar
	apply       binaryFunc
	place       place
}

func (p *pairing) eval(f frame, rows []int32, out []value.Value) error {
	right := chunks.Get().(*chunk)
	defer chunks.Put(right)
	err := p.left.eval(f, rows, out)
	if err == nil {
		err = p.right.eval(f, rows, right[:len(out)])
	}
	for i := 0; i < len(out) && err == nil; i++ {
		if out[i].IsNull() || right[i].IsNull() {
			out[i] = value.Value{}
		} else if out[i], err = p.apply(out[i], right[i]); err != nil {
			return p.place.wrap(err)
		}
	}
	return err
}

// comparison is a pairing that lowering may run on the arrays themselves.
type comparison struct {
	pairing
	order order
}

// membership tests a value against constants.
type membership struct {
	operand term
	set     Set
	ifNull  value.Value // the result for a NULL operand
}

func (m *membership) eval(f frame, rows []int32, out []value.Value) error {
	if err := m.operand.eval(f, rows, out); err != nil {
		return err
	}
	for i, v := range out {
		if v.IsNull() {
			out[i] = m.ifNull
		} else {
			out[i] = value.Bool(m.set.Has(v))
		}
	}
	return nil
}

// logic is AND or OR.
type logic struct {
	op       Op
	operands []scalar
}

func (l *logic) eval(f frame, rows []int32, out []value.Value) error {
	decisive := value.Bool(l.op == Or)
	for i := range out {
		out[i] = value.Bool(l.op == And)
	}
	return evalUntil(l.operands, f, rows, func(i int, v value.Value) bool {
		if v.IsNull() || v == decisive {
			out[i] = v
		}
		return v == decisive
	})
}

type coalescence struct{ operands []scalar }

func (c *coalescence) eval(f frame, rows []int32, out []value.Value) error {
	return evalUntil(c.operands, f, rows, func(i int, v value.Value) bool {
		out[i] = v
		return !v.IsNull()
	})
}

// evalUntil passes the operands' values for rows[i] to settle, until that returns true.
// The later operands never see such a row, so it cannot make them fail.
func evalUntil(operands []scalar, f frame, rows []int32, settle func(i int, v value.Value) bool) error {
	values := chunks.Get().(*chunk)
	defer chunks.Put(values)
	rows, indexes := slices.Clone(rows), appendRows(nil, len(rows))
	for _, operand := range operands {
		if err := operand.eval(f, rows, values[:len(rows)]); err != nil {
			return err
		}
		open := 0
		for i := range rows {
			rows[open], indexes[open] = rows[i], indexes[i]
			open += bit(!settle(int(indexes[i]), values[i]))
		}
		rows = rows[:open]
	}
	return nil
}
