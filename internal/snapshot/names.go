package snapshot

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/value"
)

// FindColumns returns the distinct top-level columns that names mean.
func (s *Schema) FindColumns(names []string) ([]Column, error) {
	columns := make([]Column, len(names))
	seen := map[int]bool{}
	for i, name := range names {
		at, err := s.Find(name)
		if err != nil {
			return nil, err
		}
		if seen[at] {
			return nil, fault.Invalid("column %q is named twice", name)
		}
		columns[i], seen[at] = s.Columns[at], true
	}
	return columns, nil
}

// FindPaths returns the distinct columns and struct fields that names mean.
func (s *Schema) FindPaths(names []string) (_ []column.Column, err error) {
	columns, seen := make([]column.Column, len(names)), map[column.Leaf]bool{}
	for i, name := range names {
		if at := slices.Index(s.names, name); at >= 0 { // column.Find would list the names again for each.
			columns[i] = s.fields[at].Column()
		} else if columns[i], err = column.Find(s.fields, name); err != nil {
			return nil, err
		}
		if seen[columns[i].Leaf] {
			return nil, fault.Invalid("column %q is named twice", name)
		}
		seen[columns[i].Leaf] = true
	}
	return columns, nil
}

// FindLeaves returns the columns or struct fields that names mean. A struct stands for its leaves.
func (s *Schema) FindLeaves(names []column.Path) (leaves []column.Column, err error) {
	for _, name := range names {
		col, err := name.Find(s.Fields())
		if err != nil {
			return nil, err
		}
		for _, leaf := range column.Leaves(s.Fields(), col) {
			if slices.ContainsFunc(leaves, func(c column.Column) bool { return c.Leaf == leaf.Leaf }) {
				return nil, fault.Invalid("column %q is named twice", leaf.Name)
			}
			leaves = append(leaves, leaf)
		}
	}
	return leaves, nil
}

// ClusterKeys checks and returns the clustering keys that names mean.
func (s *Schema) ClusterKeys(names []column.Path) ([]column.Leaf, error) {
	columns, err := s.FindLeaves(names)
	if err != nil {
		return nil, err
	}
	if len(columns) > MaxKeys {
		return nil, fault.Invalid("a table may have at most %d clustering keys, and cluster_by has %d (a struct counts once for each field)",
			MaxKeys, len(columns))
	}
	keys := make([]column.Leaf, len(columns))
	for i, column := range columns {
		if !value.Orderable(column.Type) {
			return nil, fault.Invalid("column %q cannot be a clustering key: its type, %s, has no order", column.Name, column.Type)
		}
		keys[i] = column.Leaf
	}
	return keys, nil
}

// PartitionColumns checks and returns the ids of the partition columns that names mean.
func (s *Schema) PartitionColumns(names []string) (ids []int32, err error) {
	columns, err := s.FindColumns(names)
	for _, field := range PlainFields(columns) {
		if !value.Orderable(field.Type) || field.Type.ID() == arrow.NULL {
			return nil, fault.Invalid("a table cannot be partitioned by column %q: its type, %s, has no order", field.Name, field.Type)
		}
		ids = append(ids, field.ID)
	}
	return ids, err
}

// PlainFields returns the Plain form of each column.
func PlainFields(columns []Column) []column.Field {
	fields := make([]column.Field, len(columns))
	for i, column := range columns {
		fields[i] = column.Plain()
	}
	return fields
}
