package expr

import (
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// evaluator computes a value for each row, under three-valued logic.
type evaluator interface {
	// eval sets out[i] for rows[i]. Both have the same length, of at most chunkRows.
	eval(arrays []arrow.Array, rows []int32, out []value.Value) error
}

// chunkRows keeps the operands of an expression in the processor's L1 cache.
const chunkRows = 256

// maxChunkBytes bounds the strings that one operator computes at a time, since they are not
// reserved. Past it, the operator returns errLargeChunk, unless it was given a single row.
const maxChunkBytes = 1 << 20

var errLargeChunk = errors.New("too many rows were evaluated at once")

type chunk [chunkRows]value.Value

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// each yields the value of s for each of rows, and sets *err if it has to stop early.
// A consumer may overwrite the rows that it has been given.
func each(s evaluator, arrays []arrow.Array, rows []int32, err *error) iter.Seq2[int32, value.Value] {
	return func(yield func(int32, value.Value) bool) {
		out := chunks.Get().(*chunk)
		defer chunks.Put(out)
		for rest, size := rows, chunkRows; len(rest) > 0; {
			part := rest[:min(size, len(rest))]
			if *err = s.eval(arrays, part, out[:len(part)]); errors.Is(*err, errLargeChunk) {
				size = len(part) / 2
				continue
			} else if *err != nil {
				return
			}
			rest = rest[len(part):]
			for i, row := range part {
				if !yield(row, out[i]) {
					return
				}
			}
		}
	}
}

type constant struct{ value value.Value }

func (c *constant) eval(_ []arrow.Array, _ []int32, out []value.Value) error {
	for i := range out {
		out[i] = c.value
	}
	return nil
}

// input is a column of the table.
type input struct {
	column.Input
	categories *categories // if they are ordered
}

func (in *input) eval(arrays []arrow.Array, rows []int32, out []value.Value) error {
	value.Load(arrays[in.Slot], rows, out)
	return nil
}

type (
	unaryFunc  func(value.Value) (value.Value, error)
	binaryFunc func(a, b value.Value) (value.Value, error)
)

// unary applies a function to the values that are not NULL.
type unary struct {
	operand  evaluator
	apply    unaryFunc
	position position
}

func (m *unary) eval(arrays []arrow.Array, rows []int32, out []value.Value) error {
	err := m.operand.eval(arrays, rows, out)
	for i, bytes := 0, 0; i < len(out) && err == nil; i++ {
		if !out[i].IsNull() {
			if out[i], err = m.apply(out[i]); err != nil {
				return m.position.wrap(err)
			}
		}
		if bytes += out[i].HeapBytes(); bytes > maxChunkBytes && len(out) > 1 {
			return errLargeChunk
		}
	}
	return err
}

// negation is NOT, and truncation is a cast to a date. They have their own types so that lowering
// can invert them.
type (
	negation   struct{ unary }
	truncation struct{ unary }
)

// parsing is a cast from strings to timestamps. It has its own type so that inZoneOf can redo it in a zone.
type parsing struct{ unary }

// binary applies a function of two values. It gives NULL if either is NULL.
type binary struct {
	left, right evaluator
	apply       binaryFunc
	position    position
}

func (p *binary) eval(arrays []arrow.Array, rows []int32, out []value.Value) error {
	right := chunks.Get().(*chunk)
	defer chunks.Put(right)
	err := p.left.eval(arrays, rows, out)
	if err == nil {
		err = p.right.eval(arrays, rows, right[:len(out)])
	}
	for i, bytes := 0, 0; i < len(out) && err == nil; i++ {
		if out[i].IsNull() || right[i].IsNull() {
			out[i] = value.Value{}
		} else if out[i], err = p.apply(out[i], right[i]); err != nil {
			return p.position.wrap(err)
		}
		if bytes += out[i].HeapBytes(); bytes > maxChunkBytes && len(out) > 1 {
			return errLargeChunk
		}
	}
	return err
}

// comparison is a binary that lowering may replace by predicate.CompareColumns.
type comparison struct {
	binary
	order predicate.Comparison
}

// membership tests a value against constants.
type membership struct {
	operand term
	set     predicate.Set
	ifNull  value.Value // the result for a NULL operand
}

func (m *membership) eval(arrays []arrow.Array, rows []int32, out []value.Value) error {
	if err := m.operand.eval(arrays, rows, out); err != nil {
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
	op       predicate.Op
	operands []evaluator
}

func (l *logic) eval(arrays []arrow.Array, rows []int32, out []value.Value) error {
	decisive := value.Bool(l.op == predicate.Or)
	for i := range out {
		out[i] = value.Bool(l.op == predicate.And)
	}
	return evalUntil(l.operands, arrays, rows, func(i int, v value.Value) bool {
		if v.IsNull() || v == decisive {
			out[i] = v
		}
		return v == decisive
	})
}

type coalescence struct{ operands []evaluator }

func (c *coalescence) eval(arrays []arrow.Array, rows []int32, out []value.Value) error {
	return evalUntil(c.operands, arrays, rows, func(i int, v value.Value) bool {
		out[i] = v
		return !v.IsNull()
	})
}

// evalUntil short-circuits. It passes each operand's value for rows[i] to decide, until that
// returns true. Later operands are not evaluated for that row, so it cannot make them fail.
func evalUntil(operands []evaluator, arrays []arrow.Array, rows []int32, decide func(i int, v value.Value) bool) error {
	values := chunks.Get().(*chunk)
	defer chunks.Put(values)
	rows, indexes := slices.Clone(rows), vec.AppendRows(nil, len(rows))
	for _, operand := range operands {
		if err := operand.eval(arrays, rows, values[:len(rows)]); err != nil {
			return err
		}
		open := 0
		for i := range rows {
			rows[open], indexes[open] = rows[i], indexes[i]
			open += vec.Bit(!decide(int(indexes[i]), values[i]))
		}
		rows = rows[:open]
	}
	return nil
}
