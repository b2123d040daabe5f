package snapshot

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr"
	"flightd/skip"
)

// Caveat says what in a file's column could mislead another engine.
type Caveat struct {
	Column int32 `cbor:"1,keyasint"`
	// BeyondMicros says that it has a time that 64 bits of microseconds cannot hold.
	BeyondMicros bool `cbor:"2,keyasint,omitempty"`
	// Coarseness and Conversions are those of the column when the file was written.
	Coarseness  int32 `cbor:"3,keyasint,omitempty"`
	Conversions int32 `cbor:"4,keyasint,omitempty"`
}

// Caveat returns what a file that is written now records of the column's type.
func (c Column) Caveat() Caveat {
	return Caveat{Column: c.ID, Coarseness: Coarseness(c.Plain()), Conversions: c.Conversions}
}

// Outdated returns a function that finds a column which a file holds under an older type: one of
// another kind, or with coarser fractions. Other engines may misread such a file.
func (s *Schema) Outdated() func(*File) (name string, found bool) {
	current := make([]Caveat, len(s.Columns))
	for i, column := range s.Columns {
		current[i] = column.Caveat()
	}
	return func(f *File) (string, bool) {
		caveats := f.Caveats // They are in the order of the statistics.
		for _, b := range f.Stats.Columns {
			var written Caveat
			if len(caveats) > 0 && caveats[0].Column == b.Leaf.Column {
				written, caveats = caveats[0], caveats[1:]
			}
			at, present := s.index[b.Leaf.Column]
			if present && b.Leaf.Node == 0 && (written.Coarseness > current[at].Coarseness || written.Conversions < current[at].Conversions) {
				return s.names[at], true
			}
		}
		return "", false
	}
}

// NeedsPurge returns a function that reports whether a purge rewrites a file: it has deleted rows,
// values of a column that the schema lacks, or an outdated type.
func (s *Schema) NeedsPurge() func(*File) bool {
	outdated := s.Outdated()
	return func(f *File) bool {
		_, old := outdated(f)
		return old || f.DeletedRows() > 0 || slices.ContainsFunc(f.Stats.Columns, func(b skip.Bounds) bool {
			_, present := s.index[b.Leaf.Column]
			return !present && b.Nulls < f.Rows
		})
	}
}

// Coarseness falls whenever a column, or a struct field in it, is widened to finer fractions.
// It is 0 where none can be. The numbers are stored, so they never change.
func Coarseness(field expr.Field) (total int32) {
	const aboveAnyScale = 77
	for _, node := range field.Nodes() {
		switch t := node.Type.(type) {
		case *arrow.Float16Type:
			total += 2
		case *arrow.Float32Type:
			total++
		case arrow.DecimalType:
			total += aboveAnyScale - t.GetScale()
		}
	}
	return total
}
