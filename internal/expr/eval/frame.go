package eval

import (
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/syntax"
	"flightd/internal/expr/vector"
	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// chunkRows keeps the operands of an expression in the processor's nearest caches.
const chunkRows = 1024

// maxItems bounds the values that an operator with many operands, such as a list, holds at a time.
const maxItems = 1 << 15

// Program is an evaluator that is ready to run. It is safe for concurrent use.
type Program struct {
	root Evaluator
	// perEntry has the largest parts of root that read just one input, with that input's slot.
	perEntry map[Evaluator]int
}

// NewProgram prepares an evaluator to run.
func NewProgram(root Evaluator) *Program {
	p := &Program{root, map[Evaluator]int{}}
	p.addPerEntry(root, p.findPerEntry(root))
	return p
}

// frame is the state of one run of a program over one batch.
type frame struct {
	vector.Scratch
	columns []vec.Column // by slot
	// perEntry is the program's, or nil if no column is a dictionary. tables has the values of
	// those parts for each entry, and nil for a part that has to be evaluated row by row.
	perEntry   map[Evaluator]int
	tables     map[Evaluator]*vector.Vector
	tableBytes int64
	allRows    []int32
}

var frames = sync.Pool{New: func() any { return &frame{tables: map[Evaluator]*vector.Vector{}} }}

func newFrame(columns []vec.Column) *frame {
	f := frames.Get().(*frame)
	f.columns = columns
	return f
}

func (f *frame) close() {
	f.Release(vector.Mark{})
	clear(f.tables)
	f.columns, f.perEntry, f.tableBytes = nil, nil, 0
	frames.Put(f)
}

func (p *Program) start(columns []vec.Column) *frame {
	f := newFrame(columns)
	for _, c := range columns {
		if c.Entries != nil {
			f.perEntry = p.perEntry
		}
	}
	return f
}

// firstRows returns the row numbers below n. The caller must not change them.
func (f *frame) firstRows(n int) []int32 {
	if len(f.allRows) < n {
		f.allRows = vec.AppendRows(nil, n)
	}
	return f.allRows[:n]
}

// eval evaluates an operand, and frees what that took beside its result.
func (f *frame) eval(e Evaluator, rows []int32) (v vector.Vector, err error) {
	mark := f.Mark()
	if table := f.tables[e]; table != nil {
		v = f.lookUp(table, f.columns[f.perEntry[e]], rows)
	} else {
		v, err = e.eval(f, rows)
	}
	f.Keep(mark, &v)
	return v, err
}

// evalBoxed evaluates several operands, and boxes their values.
func (f *frame) evalBoxed(operands []Evaluator, rows []int32) ([][]value.Value, error) {
	if len(operands)*len(rows) > maxItems && len(rows) > 1 {
		return nil, vector.ErrTooLarge
	}
	columns := make([][]value.Value, len(operands))
	for i, operand := range operands {
		v, err := f.eval(operand, rows)
		if err != nil {
			return nil, err
		}
		columns[i] = f.Values(v)
	}
	return columns, nil
}

// each passes the values of e to use, a chunk of rows at a time. use may overwrite the rows up to
// the end of its chunk.
func (f *frame) each(e Evaluator, rows []int32, use func(rows []int32, v vector.Vector) error) error {
	f.makeTables(len(rows))
	mark := f.Mark()
	for size := chunkRows; len(rows) > 0; f.Release(mark) {
		chunk := rows[:min(size, len(rows))]
		v, err := f.eval(e, chunk)
		if errors.Is(err, vector.ErrTooLarge) {
			size = len(chunk) / 2
			continue
		} else if err == nil {
			err = use(chunk, v)
		}
		if err != nil {
			return err
		}
		rows = rows[len(chunk):]
	}
	return nil
}

// boxed computes n values one at a time.
func (f *frame) boxed(n int, at syntax.Position, compute func(i int) (value.Value, error)) (_ vector.Vector, err error) {
	out, bytes := f.NewValues(n), 0
	for i := range out {
		if out[i], err = compute(i); err != nil {
			return vector.Vector{}, at.Wrap(err)
		}
		if bytes += out[i].HeapBytes(); bytes > vector.MaxBytes && n > 1 {
			return vector.Vector{}, vector.ErrTooLarge
		}
	}
	return vector.OfValues(out), nil
}

// ErrTooLarge is the error for a result that no array can hold.
var ErrTooLarge = fault.Exhausted("the computed values pass 2 GiB in one batch")

// Compute returns the values of the first n rows, which must fit the type t.
func (p *Program) Compute(arena *vec.Arena, t arrow.DataType, columns []vec.Column, n int) (vec.Column, error) {
	f, out := p.start(columns), vector.NewBuilder(arena, t, n)
	defer f.close()
	err := f.each(p.root, f.firstRows(n), func(_ []int32, v vector.Vector) error {
		if !out.Append(&f.Scratch, v) {
			return ErrTooLarge
		}
		return nil
	})
	if err != nil {
		return vec.Column{}, err
	}
	return out.Column(), nil
}

// ConstantOf evaluates an e that reads no input. With an error it returns NULL.
func ConstantOf(e Evaluator) (*Constant, error) {
	f := newFrame(nil)
	defer f.close()
	v, err := e.eval(f, f.firstRows(1))
	if err != nil {
		return &Constant{}, err
	}
	c := &Constant{Value: f.Values(v)[0]}
	if v.Form == vector.Nested && !v.IsNull(0) {
		c.Nested = vec.Slice(v.Array, int(v.Rows[0]), int(v.Rows[0])+1)
	}
	return c, nil
}
