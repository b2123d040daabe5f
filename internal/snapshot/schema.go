package snapshot

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/vec"
)

// Column is one top-level column of a table.
type Column struct {
	// ID is never reused within a table, so files follow a column through renames and drops.
	ID int32
	// Field is the column exactly as a scan returns it.
	Field arrow.Field
	// Physical is the column's name in Parquet. It never changes, and is unique in the
	// schema whatever the letter case.
	Physical string
	// Categories lists the values of a dictionary column in order, as a plain array, so that scans return the
	// dictionary that was sent. It is nil for other columns. It is also nil for an unordered dictionary that
	// outgrew the limit, and then each batch of a scan gets a dictionary of its own.
	Categories arrow.Array
	// Conversions counts the column's widenings to another kind of type, such as int32 to float64.
	Conversions int32
	// Lineage identifies the fields of the structs in the column, and Reshaped sums up how they have changed.
	Lineage  *column.Lineage
	Reshaped Reshaped
}

// Plain returns the column as filters, statistics and data files see it.
func (c Column) Plain() column.Field {
	return column.Field{
		ID: c.ID, Name: c.Field.Name, Type: vec.PlainOf(c.Field), Lineage: c.Lineage,
		Order: column.OrderOf(c.Field.Type, c.Categories),
	}
}

// IDs returns the column's id, and those of the fields that were added to it.
func (c Column) IDs() []int32 { return append(c.Lineage.AddedIDs(), c.ID) }

// Schema is a table's columns. It is immutable, so equal pointers mean equal schemas.
type Schema struct {
	Columns  []Column
	Metadata arrow.Metadata

	fields []column.Field
	names  []string
	index  map[int32]int
}

// NewSchema returns the schema of columns, which it keeps.
func NewSchema(columns []Column, metadata arrow.Metadata) *Schema {
	s := &Schema{Columns: columns, Metadata: metadata, index: make(map[int32]int, len(columns))}
	for i, column := range columns {
		s.fields = append(s.fields, column.Plain())
		s.names = append(s.names, column.Field.Name)
		s.index[column.ID] = i
	}
	return s
}

// Fields returns every column's Plain form. Callers must not change it.
func (s *Schema) Fields() []column.Field { return slices.Clip(s.fields) }

// Names returns the columns' names. Callers must not change it.
func (s *Schema) Names() []string { return slices.Clip(s.names) }

// Index returns the position of the column with this id, if the schema has it.
func (s *Schema) Index(id int32) (int, bool) {
	i, ok := s.index[id]
	return i, ok
}

// Find returns the position of the column that a user means by name.
func (s *Schema) Find(name string) (int, error) { return fault.Lookup("column", name, s.names) }

// Arrow returns the schema that a scan of all columns has.
func (s *Schema) Arrow() *arrow.Schema {
	fields := make([]arrow.Field, len(s.Columns))
	for i, column := range s.Columns {
		fields[i] = column.Field
	}
	return arrow.NewSchema(fields, &s.Metadata)
}

// SameColumns reports whether both schemas have the same columns, by id, name, type and lineage.
func (s *Schema) SameColumns(other *Schema) bool {
	return s == other || slices.EqualFunc(s.Columns, other.Columns, func(a, b Column) bool {
		return a.ID == b.ID && a.Field.Name == b.Field.Name && arrow.TypeEqual(a.Field.Type, b.Field.Type) && a.Lineage.Equal(b.Lineage)
	})
}

// ConvertedSince returns the columns that have been converted since an earlier schema.
func (s *Schema) ConvertedSince(earlier *Schema) (fields []column.Field) {
	for i, column := range s.Columns {
		if at, ok := earlier.index[column.ID]; ok && earlier.Columns[at].Conversions != column.Conversions {
			fields = append(fields, s.fields[i])
		}
	}
	return fields
}

// Holds reports whether the schema has the field's column, and under the field's type.
func (s *Schema) Holds(field column.Field) bool {
	i, ok := s.index[field.ID]
	return ok && s.fields[i].SameType(field)
}
