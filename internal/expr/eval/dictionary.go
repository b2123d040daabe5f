package eval

import (
	"errors"
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"flightd/internal/expr/vector"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// A function of one dictionary column is computed once for each entry, and once for NULL. Some of
// those may be in no row that is asked for. So an error only means that the rows are evaluated instead.

// What findPerEntry returns in place of a slot.
const (
	noInput    = -1
	manyInputs = -2
)

// findPerEntry returns the slot of the one input that e reads. If it reads several, its parts that
// read one are added to p.perEntry.
func (p *Program) findPerEntry(e Evaluator) int {
	if in, ok := e.(*Input); ok {
		return in.Slot
	}
	children := e.children()
	slots, slot := make([]int, len(children)), noInput
	for i, child := range children {
		if slots[i] = p.findPerEntry(child); slot == noInput {
			slot = slots[i]
		} else if slots[i] != noInput && slots[i] != slot {
			slot = manyInputs
		}
	}
	for i := 0; i < len(children) && slot == manyInputs; i++ {
		p.addPerEntry(children[i], slots[i])
	}
	return slot
}

func (p *Program) addPerEntry(e Evaluator, slot int) {
	if _, bare := e.(*Input); !bare && slot >= 0 {
		p.perEntry[e] = slot
	}
}

// maxTableBytes bounds the values that a frame keeps for entries.
const maxTableBytes = 4 << 20

// makeTables computes the parts whose dictionaries have fewer entries than there are rows to evaluate.
func (f *frame) makeTables(rows int) {
	for e, slot := range f.perEntry {
		c := f.columns[slot]
		if c.Entries == nil || c.Entries.Len() >= rows || f.tableBytes > maxTableBytes {
			continue
		}
		if table, ok := f.makeTable(e, slot); ok {
			f.tables[e] = &table
			f.tableBytes += int64(table.Len)*int64(unsafe.Sizeof(value.Value{})) + table.Bytes()
		}
	}
}

func (f *frame) makeTable(e Evaluator, slot int) (vector.Vector, bool) {
	entries := newFrame(withEntries(slot, f.columns[slot]))
	defer entries.close()
	var table *vector.Merger
	n, mark := entries.columns[slot].Len(), f.Mark()
	err := entries.each(e, entries.firstRows(n), func(rows []int32, v vector.Vector) error {
		if v.Form == vector.Nested {
			return errors.ErrUnsupported
		} else if table == nil {
			table = f.NewMergerLike(v, n)
		}
		return table.Put(v, rows)
	})
	if err != nil || table == nil {
		f.Release(mark)
		return vector.Vector{}, false
	}
	return table.Vector(), true
}

// withEntries returns the inputs in which a dictionary column has a row for each entry, and then
// a null if it has any.
func withEntries(slot int, c vec.Column) []vec.Column {
	columns, entries := make([]vec.Column, slot+1), c.Entries
	if c.Values.NullN() > 0 {
		entries = vec.Concat([]arrow.Array{entries, vec.Nulls(c.Type, 1)})
	}
	columns[slot] = vec.ColumnOf(entries)
	return columns
}

// lookUp returns the rows' values from a table of those of withEntries.
func (f *frame) lookUp(table *vector.Vector, c vec.Column, rows []int32) vector.Vector {
	codes := f.Codes(c, rows)
	if valid := vec.Validity(c.Values.Data()); valid.Bytes != nil {
		for i, row := range rows {
			if !valid.Has(int(row)) {
				codes[i] = int32(table.Len - 1)
			}
		}
	}
	return f.Take(*table, codes)
}

// ComputeEntries is Compute for a function of one dictionary column. The result keeps the codes.
// It returns false if the rows must be evaluated.
func (p *Program) ComputeEntries(arena *vec.Arena, t arrow.DataType, columns []vec.Column) (vec.Column, bool) {
	slot, single := p.perEntry[p.root]
	if !single || columns[slot].Entries == nil || !value.Orderable(t) {
		return vec.Column{}, false
	}
	c := columns[slot]
	if n := c.Entries.Len(); n > c.Len() || n > math.MaxUint16 || c.Len() == 0 {
		return vec.Column{}, false
	}
	inputs := withEntries(slot, c)
	computed, err := p.Compute(arena, t, inputs, inputs[slot].Len())
	if err != nil {
		return vec.Column{}, false
	}
	entries := computed.Plain(arena).Data()
	codes, nullCode := c.Values, entries.Len()-1
	if valid := vec.Validity(entries); entries.NullN() != vec.Bit(codes.NullN() > 0) || codes.NullN() > 0 && valid.Has(nullCode) {
		codes = recode(arena, codes, valid, uint16(nullCode))
	}
	// Entries have no nulls. The place of a null holds some value, which no row then has.
	buffers := [][]byte{vec.Buffer(entries, 1), vec.Buffer(entries, 2)}[:len(entries.Buffers())-1]
	return vec.Column{Type: t, Values: codes, Entries: vec.NewArray(vec.NewData(t, entries.Len(), nil, buffers))}, true
}

// recode gives the null rows nullCode, and then makes those rows null whose entry is not valid.
func recode(arena *vec.Arena, codes arrow.Array, validEntries vec.Bits, nullCode uint16) arrow.Array {
	out, valid, validRows := vec.Alloc[uint16](arena, codes.Len()), vec.NewBitmap(codes.Len()), vec.Validity(codes.Data())
	for row, code := range vec.Values[uint16](codes.Data()) {
		if !validRows.Has(row) {
			code = nullCode
		}
		out[row] = code
		bitutil.SetBitTo(valid, row, validEntries.Has(int(code)))
	}
	return vec.NewFixed(codes.DataType(), valid, out)
}
