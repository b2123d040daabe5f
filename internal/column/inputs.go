package column

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// Inputs lists the columns that an expression reads.
type Inputs struct {
	// Fields are the distinct top-level columns that a scan must read for them.
	Fields []Field
	all    []Input
}

// Input is one of the Inputs.
type Input struct {
	Column
	Field int // the index of its top-level column in Inputs.Fields
	Slot  int // the index of its array in the result of Inputs.Arrays
}

// Add returns the Input for a column of the table, and adds it if it is new.
func (in *Inputs) Add(table []Field, c Column) Input {
	if i := slices.IndexFunc(in.all, func(known Input) bool { return known.Leaf == c.Leaf }); i >= 0 {
		return in.all[i]
	}
	holds := func(f Field) bool { return f.ID == c.Leaf.Column }
	field := slices.IndexFunc(in.Fields, holds)
	if field < 0 {
		field, in.Fields = len(in.Fields), append(in.Fields, table[slices.IndexFunc(table, holds)])
	}
	added := Input{c, field, len(in.all)}
	in.all = append(in.all, added)
	return added
}

// Arrays returns the array of each Input, from a batch whose columns follow Fields.
func (in *Inputs) Arrays(b vec.Batch) []arrow.Array {
	arrays := make([]arrow.Array, len(in.all))
	for slot, c := range in.all {
		arrays[slot] = vec.Child(b.Columns[c.Field], c.Path)
	}
	return arrays
}

// Columns is Arrays for columns in any encoding. A struct is always plain.
func (in *Inputs) Columns(b vec.Columns) []vec.Column {
	if len(in.all) == 0 {
		return nil
	}
	columns := make([]vec.Column, in.all[len(in.all)-1].Slot+1)
	for _, c := range in.all {
		if columns[c.Slot] = b.Columns[c.Field]; len(c.Path) > 0 {
			columns[c.Slot] = vec.ColumnOf(vec.Child(columns[c.Slot].Values, c.Path))
		}
	}
	return columns
}

// Only returns some of the inputs, with the Fields that they need. They keep their slots, so Columns leaves the
// others empty. Nothing may be added to the result.
func (in *Inputs) Only(keep func(Input) bool) Inputs {
	var only Inputs
	for _, c := range in.all {
		if keep(c) {
			only.Add(in.Fields, c.Column)
			only.all[len(only.all)-1].Slot = c.Slot
		}
	}
	return only
}

// Clone returns a copy to which other columns can be added.
func (in *Inputs) Clone() Inputs { return Inputs{slices.Clone(in.Fields), slices.Clone(in.all)} }
