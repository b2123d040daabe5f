package expr

import (
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/vector"
	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// chunkRows keeps the operands of an expression in the processor's nearest caches.
const chunkRows = 1024

// maxItems bounds the values that an operator with many operands, such as a list, holds at a time.
const maxItems = 1 << 15

// program is an evaluator that is ready to run. It is safe for concurrent use.
type program struct {
	root evaluator
	// perEntry has the largest parts of root that read just one input, with that input's slot.
	perEntry map[evaluator]int
}

func newProgram(root evaluator) *program {
	p := &program{root, map[evaluator]int{}}
	p.addPerEntry(root, p.findPerEntry(root))
	return p
}

// frame is the state of one run of a program over one batch.
type frame struct {
	vector.Scratch
	columns []vec.Column // by slot
	// perEntry is the program's, or nil if no column is a dictionary. tables has the values of
	// those parts for each entry, and nil for a part that has to be evaluated row by row.
	perEntry   map[evaluator]int
	tables     map[evaluator]*vector.Vector
	tableBytes int64
	allRows    []int32
}

var frames = sync.Pool{New: func() any { return &frame{tables: map[evaluator]*vector.Vector{}} }}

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

func (p *program) start(columns []vec.Column) *frame {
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
func (f *frame) eval(e evaluator, rows []int32) (v vector.Vector, err error) {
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
func (f *frame) evalBoxed(operands []evaluator, rows []int32) ([][]value.Value, error) {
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
func (f *frame) each(e evaluator, rows []int32, use func(rows []int32, v vector.Vector) error) error {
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
func (f *frame) boxed(n int, at position, compute func(i int) (value.Value, error)) (_ vector.Vector, err error) {
	out, bytes := f.NewValues(n), 0
	for i := range out {
		if out[i], err = compute(i); err != nil {
			return vector.Vector{}, at.wrap(err)
		}
		if bytes += out[i].HeapBytes(); bytes > vector.MaxBytes && n > 1 {
			return vector.Vector{}, vector.ErrTooLarge
		}
	}
	return vector.OfValues(out), nil
}

var errTooLarge = fault.Exhausted("the computed values pass 2 GiB in one batch")

// compute returns the values of the first n rows, which must fit the type t.
func (p *program) compute(arena *vec.Arena, t arrow.DataType, columns []vec.Column, n int) (vec.Column, error) {
	f, out := p.start(columns), vector.NewBuilder(arena, t, n)
	defer f.close()
	err := f.each(p.root, f.firstRows(n), func(_ []int32, v vector.Vector) error {
		if !out.Append(&f.Scratch, v) {
			return errTooLarge
		}
		return nil
	})
	if err != nil {
		return vec.Column{}, err
	}
	return out.Column(), nil
}

// selector returns the predicate.Selector of the rows for which a condition's result is accepted.
func selector(condition evaluator, w accepted) func([]vec.Column, []int32) ([]int32, error) {
	p, passes := newProgram(condition), [4]int{vec.Bit(w.no), vec.Bit(w.yes), vec.Bit(w.null), vec.Bit(w.null)}
	return func(columns []vec.Column, rows []int32) ([]int32, error) {
		f, n := p.start(columns), 0
		defer f.close()
		err := f.each(condition, rows, func(chunk []int32, v vector.Vector) error {
			v = f.Booleans(v)
			kept := n
			for i, row := range chunk {
				result := v.Ints[i] & 1
				if v.Nulls != nil {
					result |= int64(v.Nulls[i]) << 1
				}
				rows[kept] = row
				kept += passes[result&3]
			}
			n = kept
			return nil
		})
		return rows[:n], err
	}
}
