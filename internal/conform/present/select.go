package present

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/conform/dataframe"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// selection takes columns and struct fields from the columns that a scan reads.
type selection struct {
	read   []column.Field
	inputs []column.Input
}

// Select presents the columns and struct fields that names mean, or all columns for nil. A field comes as a
// column that is named by its path. The presenter takes batches of the columns that Select returns.
func Select(names []string, table *snapshot.Schema) (*Presenter, []column.Field, error) {
	if names == nil {
		return New(table.Columns, table), table.Fields(), nil
	}
	named, err := table.FindPaths(names)
	if err != nil {
		return nil, nil, err
	}
	s, columns := &selection{}, make([]snapshot.Column, len(named))
	positions, hasFields := map[int32]int{}, false
	for i, c := range named {
		at, _ := table.Index(c.Leaf.Column)
		if _, known := positions[c.Leaf.Column]; !known {
			positions[c.Leaf.Column], s.read = len(s.read), append(s.read, table.Fields()[at])
		}
		s.inputs = append(s.inputs, column.Input{Column: c, Field: positions[c.Leaf.Column]})
		if columns[i] = table.Columns[at]; len(c.Path) > 0 {
			columns[i], hasFields = FieldAsColumn(columns[i].Field, c), true
		}
	}
	p := New(columns, table)
	if hasFields {
		p.selection = s
	}
	return p, s.read, nil
}

// FieldAsColumn returns a field of a declared struct. It is null wherever a struct around it is.
func FieldAsColumn(field arrow.Field, c column.Column) snapshot.Column {
	nullable := field.Nullable
	for _, i := range c.Path {
		field = vec.Children(field.Type)[i]
		nullable = nullable || field.Nullable
	}
	field.Name, field.Nullable = c.Name, nullable
	return snapshot.Column{Field: field, Categories: dataframe.EnumValues(field)}
}

// of returns b itself for a nil selection.
func (s *selection) of(b vec.Batch) vec.Batch {
	if s == nil {
		return b
	}
	selected := vec.Batch{Rows: b.Rows, Columns: make([]arrow.Array, len(s.inputs))}
	for i, in := range s.inputs {
		selected.Columns[i] = vec.Child(b.Columns[in.Field], in.Path)
	}
	return selected
}
