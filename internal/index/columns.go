package index

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/value"
)

// Named returns the columns that a table's index_columns names.
func Named(d *snapshot.Definition) []column.Column {
	columns, _ := d.Schema.FindPaths(d.Properties.IndexColumns) // Carry keeps the property valid.
	return columns
}

// Carry returns the definition that an edit gives a table, which is nil where the edit has none. A new index_columns
// is checked. One that stays follows its columns through renames, and loses those that are dropped.
func Carry(before *snapshot.Snapshot, d *snapshot.Definition) (*snapshot.Definition, error) {
	if d == nil || len(d.Properties.IndexColumns) == 0 {
		return d, nil
	}
	names := snapshot.IndexColumns{}
	if before.Exists() && slices.Equal(before.Properties.IndexColumns, d.Properties.IndexColumns) {
		for _, was := range Named(before.Definition) {
			if is, ok := follow(was, before.Schema, d.Schema); ok && !slices.Contains(names, is.Name) {
				names = append(names, is.Name)
			}
		}
	} else {
		columns, err := d.Schema.FindPaths(d.Properties.IndexColumns)
		for i := 0; err == nil && i < len(columns); i++ {
			err = check(columns[i])
		}
		if err != nil {
			return nil, fault.Invalid("in index_columns: %w", err)
		}
		names = column.Names(columns)
	}
	if slices.Equal(names, d.Properties.IndexColumns) {
		return d, nil
	}
	carried := *d
	carried.Properties.IndexColumns = names
	return &carried, nil
}

// follow finds a column in a later schema: by its id, or else a new column of its name, as a replaced schema has.
func follow(was column.Column, before, after *snapshot.Schema) (column.Column, bool) {
	if is, kept := column.Of(after.Fields(), was.Leaf); kept {
		return is, check(is) == nil
	}
	is, err := column.Find(after.Fields(), was.Name)
	_, existed := column.Of(before.Fields(), is.Leaf)
	return is, err == nil && !existed && check(is) == nil
}

func check(c column.Column) error {
	switch {
	case c.Type.ID() == arrow.STRUCT:
		return fault.Invalid("column %q cannot be indexed: it is a struct, so name its fields", c.Name)
	case !value.Orderable(c.Type):
		return fault.Invalid("column %q cannot be indexed: = does not apply to its type, %s", c.Name, c.Type)
	}
	return nil
}
