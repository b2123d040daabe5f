package ddl

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/conform/evolve"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// Each function here makes the changes of one kind that name a part of a column, and returns those that are left.

// splitParts divides changes into those of whole columns and those of parts of columns, which it finds.
func splitParts[T any](table *snapshot.Schema, changes []T, name func(T) string) (ofColumns, ofParts []T, parts []*evolve.Part, _ error) {
	for _, change := range changes {
		switch part, err := evolve.FindPart(table, name(change)); {
		case err != nil:
			return nil, nil, nil, err
		case part == nil:
			ofColumns = append(ofColumns, change)
		case slices.ContainsFunc(parts, part.Same):
			return nil, nil, nil, fault.Invalid("field %q is named twice", part.Name)
		default:
			ofParts, parts = append(ofParts, change), append(parts, part)
		}
	}
	return ofColumns, ofParts, parts, nil
}

func dropFields(d *snapshot.Definition, names []string) ([]string, error) {
	names, _, parts, err := splitParts(d.Schema, names, func(name string) string { return name })
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		keys := d.Keys()
		if d.Schema, err = evolve.DropField(d.Schema, part); err != nil {
			return nil, err
		}
		for _, key := range keys {
			if _, kept := column.Of(d.Schema.Fields(), key.Leaf); !kept {
				return nil, fault.Invalid("column %q is a clustering key; give a cluster_by without it", key.Name)
			}
		}
	}
	return names, nil
}

func renameFields(d *snapshot.Definition, pairs []Rename) ([]Rename, error) {
	pairs, ofParts, parts, err := splitParts(d.Schema, pairs, func(pair Rename) string { return pair.From })
	if err != nil || parts == nil {
		return pairs, err
	}
	names := make([]string, len(parts))
	for i, pair := range ofParts {
		names[i] = pair.To
	}
	renamed, err := evolve.RenameFields(d.Schema, parts, names)
	if err == nil {
		d.Schema = renamed
	}
	return pairs, err
}

func widenParts(d *snapshot.Definition, fields []arrow.Field) ([]arrow.Field, error) {
	fields, ofParts, parts, err := splitParts(d.Schema, fields, func(field arrow.Field) string { return field.Name })
	for i := 0; err == nil && i < len(parts); i++ {
		if err = checkExtension(parts[i].Field(), ofParts[i]); err == nil {
			d.Schema, err = evolve.WidenPart(d.Schema, parts[i], ofParts[i].Type)
		}
	}
	return fields, err
}

// add adds fields and columns. A column's name with a dot may be in double quotes, which tells it from a path.
func add(table *snapshot.Schema, fields []arrow.Field, newID func() int32) (_ *snapshot.Schema, err error) {
	var columns []arrow.Field
	for _, field := range fields {
		if evolve.IsNewField(table, field.Name) {
			if table, err = evolve.AddField(table, field, newID); err != nil {
				return nil, err
			}
			continue
		}
		if bare := column.SplitPath(field.Name)[0]; strings.Contains(bare, ".") && field.Name == (column.Path{bare}).Quoted() {
			field.Name = bare
		}
		columns = append(columns, field)
	}
	return evolve.AddColumns(table, columns, newID)
}
