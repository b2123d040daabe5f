package snapshot

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/skip"
)

// Compatibility records what, in one column of one file, could mislead a reader of the Delta log or needs a purge.
type Compatibility struct {
	Column int32 `cbor:"1,keyasint"`
	// BeyondMicros says that the column has a timestamp that 64 bits of microseconds cannot hold.
	BeyondMicros bool `cbor:"2,keyasint,omitempty"`
	// Coarseness and Conversions are those of the column when the file was written.
	Coarseness  int32 `cbor:"3,keyasint,omitempty"`
	Conversions int32 `cbor:"4,keyasint,omitempty"`
	// Untyped is 0 unless the column then had the null type in it, at any depth. Otherwise it counts the types
	// that make up the column's type: 2 for list<null>. A higher count later, such as 3 for list<list<int64>>,
	// shows that a null has become a nested type.
	Untyped int32 `cbor:"5,keyasint,omitempty"`
	// Drops is how many of its fields the column had dropped by then.
	Drops int32 `cbor:"6,keyasint,omitempty"`
}

// Reshaped sums up the struct fields that were added to a column or dropped from it.
type Reshaped struct {
	Drops int32 `cbor:"1,keyasint,omitempty"`
	// Coarseness and Types are what the dropped fields counted for in a Compatibility, less what the added ones did.
	// Adding them back leaves numbers that only a change of a type moves.
	Coarseness int32 `cbor:"2,keyasint,omitempty"`
	Types      int32 `cbor:"3,keyasint,omitempty"`
	// Renewed is what Drops was after the last drop that left a struct with only newer fields. A file from
	// before it may share no field with that struct.
	Renewed int32 `cbor:"4,keyasint,omitempty"`
}

// WithFields returns the column with a type that has more or fewer struct fields.
func (c Column) WithFields(t arrow.DataType, lineage *column.Lineage) Column {
	before := c.Plain()
	c.Field.Type, c.Lineage = t, lineage
	typesBefore, _ := countTypes(before.Type)
	types, _ := countTypes(c.Plain().Type)
	c.Reshaped.Coarseness += Coarseness(before) - Coarseness(c.Plain())
	c.Reshaped.Types += typesBefore - types
	return c
}

// Compatibility returns what a file that is written now records of the column's type.
func (c Column) Compatibility() Compatibility {
	entry := Compatibility{Column: c.ID, Coarseness: Coarseness(c.Plain()) + c.Reshaped.Coarseness, Conversions: c.Conversions, Drops: c.Reshaped.Drops}
	if types, hasNull := countTypes(c.Plain().Type); hasNull {
		entry.Untyped = types + c.Reshaped.Types
	}
	return entry
}

func countTypes(t arrow.DataType) (count int32, hasNull bool) {
	count, hasNull = 1, t.ID() == arrow.NULL
	if nested, ok := t.(arrow.NestedType); ok {
		for _, field := range nested.Fields() {
			more, null := countTypes(field.Type)
			count, hasNull = count+more, hasNull || null
		}
	}
	return count, hasNull
}

// Outdated returns a function that names a column which a file stores under an older type that other engines may
// misread: one of another kind (int32, now float64), one with coarser fractions (float32, now float64), null
// where the column is now nested, or a struct that has none of its present fields.
func (s *Schema) Outdated() func(*File) (name string, found bool) {
	return s.findStale(func(r Reshaped) int32 { return r.Renewed })
}

// findStale is Outdated, given how many of a column's drops a file must have been written after.
func (s *Schema) findStale(drops func(Reshaped) int32) func(*File) (name string, found bool) {
	current := make([]Compatibility, len(s.Columns))
	for i, column := range s.Columns {
		current[i] = column.Compatibility()
		types, _ := countTypes(s.fields[i].Type)
		current[i].Untyped, current[i].Drops = types+column.Reshaped.Types, drops(column.Reshaped)
	}
	return func(f *File) (string, bool) {
		compatibility := f.Compatibility // They are in the order of the statistics.
		for _, b := range f.Stats.Columns {
			var written Compatibility
			if len(compatibility) > 0 && compatibility[0].Column == b.Leaf.Column {
				written, compatibility = compatibility[0], compatibility[1:]
			}
			at, present := s.index[b.Leaf.Column]
			if present && b.Leaf.Node == 0 && written.before(current[at]) {
				return s.names[at], true
			}
		}
		return "", false
	}
}

func (c Compatibility) before(now Compatibility) bool {
	return c.Coarseness > now.Coarseness || c.Conversions < now.Conversions || c.Untyped > 0 && c.Untyped < now.Untyped || c.Drops < now.Drops
}

// NeedsPurge returns a function that reports whether a purge rewrites a file: it has deleted rows,
// values of a column or field that the schema lacks, or an outdated type.
func (s *Schema) NeedsPurge() func(*File) bool {
	outdated := s.findStale(func(r Reshaped) int32 { return r.Drops })
	return func(f *File) bool {
		_, old := outdated(f)
		return old || f.DeletedRows() > 0 || slices.ContainsFunc(f.Stats.Columns, func(b skip.Bounds) bool {
			_, present := s.index[b.Leaf.Column]
			return !present && b.Nulls < f.Rows
		})
	}
}

// Coarseness returns a number that falls whenever a column, or a struct field in it, is widened to finer
// fractions: 1 for float32 and 0 for float64. The numbers are stored, so they must never change.
func Coarseness(field column.Field) (total int32) {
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
