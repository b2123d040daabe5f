package evolve

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/conform/cast"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// DropField returns the table without a field of a struct.
func DropField(table *snapshot.Schema, p *Part) (*snapshot.Schema, error) {
	if err := p.checkField("dropped"); err != nil {
		return nil, err
	} else if p.inKey {
		return nil, fault.Invalid("field %q cannot be dropped: it is part of a map's keys, which could then repeat", p.Name)
	}
	return p.changeColumn(table, func(c snapshot.Column) (snapshot.Column, error) {
		t, err := p.changeSiblings(treeOf(c), func(fields []tree, i int) ([]tree, error) {
			if len(fields) == 1 {
				return fields, fault.Invalid("field %q is the last of its struct, which needs at least one; drop what holds it instead", p.Name)
			}
			if c.Reshaped.Drops++; i == 0 && fields[1].Number < 0 { // The fields are in order of age.
				c.Reshaped.Renewed = c.Reshaped.Drops
			}
			return slices.Delete(fields, i, i+1), nil
		})
		if err != nil {
			return c, err
		}
		return t.into(c)
	})
}

// RenameFields gives fields new names all at once, so that two can swap theirs. A new name may
// be a whole path, if that leads to the same struct.
func RenameFields(table *snapshot.Schema, parts []*Part, names []string) (*snapshot.Schema, error) {
	columns := slices.Clone(table.Columns)
	for i, p := range parts {
		name, err := p.newName(names[i])
		if err != nil {
			return nil, err
		}
		at, _ := table.Index(p.column)
		t, _ := p.changeSiblings(treeOf(columns[at]), func(fields []tree, i int) ([]tree, error) {
			fields[i].Name = name
			return fields, nil
		})
		columns[at].Field, columns[at].Lineage = t.Field, t.Lineage
	}
	for _, p := range parts {
		at, _ := table.Index(p.column)
		if _, err := p.changeSiblings(treeOf(columns[at]), func(fields []tree, i int) ([]tree, error) {
			name := fields[i].Name
			if hasName(fields[:i], name) || hasName(fields[i+1:], name) {
				return fields, fault.Invalid("field %q cannot be renamed to %q: its struct has a field of that name", p.Name, name)
			}
			return fields, nil
		}); err != nil {
			return nil, err
		}
	}
	return snapshot.NewSchema(columns, table.Metadata), nil
}

func (p *Part) newName(to string) (string, error) {
	from, path := column.SplitPath(p.Name), column.SplitPath(to)
	last := len(path) - 1
	switch {
	case last > 0 && !slices.EqualFunc(from[:len(from)-1], path[:last], strings.EqualFold):
		return "", fault.Invalid("field %q cannot be renamed to %q: it stays in its struct; give only its new name, "+
			"in double quotes if that has a dot", p.Name, to)
	case path[last] == "":
		return "", fault.Invalid("the new name of field %q is empty", p.Name)
	}
	return path[last], p.checkField("renamed")
}

func hasName(fields []tree, name string) bool {
	return slices.ContainsFunc(fields, func(f tree) bool { return strings.EqualFold(f.Name, name) })
}

// WidenPart is WidenColumn for a part of a column.
func WidenPart(table *snapshot.Schema, p *Part, to arrow.DataType) (*snapshot.Schema, error) {
	return p.changeColumn(table, func(c snapshot.Column) (snapshot.Column, error) {
		t, err := treeOf(c).changeAt(p.numbers, func(t tree) (tree, error) {
			alone := snapshot.Column{Field: t.Field}
			alone.Field.Name = p.Name // For errors.
			wider, err := WidenColumn(alone, to)
			t.Type, t.Metadata = wider.Field.Type, wider.Field.Metadata
			c.Conversions += wider.Conversions
			return t, err
		})
		if err == nil {
			err = cast.CheckFields([]arrow.Field{t.Field})
		}
		if err != nil {
			return c, err
		}
		return withField(c, t.Field)
	})
}

// Annotate returns the table with a change to a field that leaves its name and type alone.
func Annotate(table *snapshot.Schema, p *Part, change func(arrow.Field) arrow.Field) (*snapshot.Schema, error) {
	if err := p.checkField("altered in that way"); err != nil {
		return nil, err
	}
	return p.changeColumn(table, func(c snapshot.Column) (snapshot.Column, error) {
		t, _ := treeOf(c).changeAt(p.numbers, func(t tree) (tree, error) {
			t.Field = change(t.Field)
			return t, nil
		})
		c.Field = t.Field
		return c, nil
	})
}

// IsNewField reports whether the name of something to add is a path into a column. Otherwise it is the
// name of a new column, dots and all. A path that starts with a double quote is always one.
func IsNewField(table *snapshot.Schema, name string) bool {
	path := column.SplitPath(name)
	if len(path) == 1 || slices.Contains(table.Names(), name) {
		return false
	}
	i, err := table.Find(path[0])
	return strings.HasPrefix(name, `"`) || err == nil && len(vec.Children(table.Columns[i].Field.Type)) > 0
}

// AddField returns the table with one more field, which is nullable, at the end of a struct. Its name is a path.
func AddField(table *snapshot.Schema, field arrow.Field, newID func() int32) (*snapshot.Schema, error) {
	path := column.SplitPath(field.Name)
	within, name := path[:len(path)-1], path[len(path)-1]
	p, err := follow(table, field.Name, within)
	if err != nil {
		return nil, err
	}
	exists := p.enterLists(name)
	if !exists {
		if err := p.checkStruct(strings.Join(within, ".")); err != nil {
			return nil, err
		}
	}
	if exists || slices.Contains(namesOf(p.at.children()), name) {
		return nil, fault.Invalid("the table already has a field %q", field.Name)
	}
	field.Name = name
	return p.changeColumn(table, func(c snapshot.Column) (snapshot.Column, error) {
		t, err := treeOf(c).changeAt(p.numbers, func(parent tree) (tree, error) {
			return NewIDs(table, newID).addFields(c, parent, []arrow.Field{field})
		})
		if err != nil {
			return c, err
		}
		return t.into(c)
	})
}

// AddSentFields returns a column with the fields that a stream's type for it has and it lacks.
func AddSentFields(c snapshot.Column, sent arrow.DataType, ids *IDs) (snapshot.Column, error) {
	var grow func(t tree, sent arrow.DataType) (tree, error)
	grow = func(t tree, sent arrow.DataType) (_ tree, err error) {
		children := t.children()
		if sent == nil || t.isFixed() || !arrow.IsNested(t.Type.ID()) {
			return t, nil
		}
		types, unknown := t.match(sent)
		for i := range children {
			if children[i], err = grow(children[i], types[i]); err != nil {
				return t, err
			}
		}
		if t = t.withChildren(children); !t.hasFields() {
			return t, nil
		}
		return ids.addFields(c, t, unknown)
	}
	before := ids.used
	t, err := grow(treeOf(c), sent)
	if err != nil || ids.used == before {
		return c, err
	}
	return t.into(c)
}

// addFields appends fields to a struct within a column.
func (ids *IDs) addFields(c snapshot.Column, parent tree, fields []arrow.Field) (tree, error) {
	if err := checkWidth(ids.used + len(fields)); err != nil {
		return parent, err
	}
	children, taken := parent.children(), physicalNames{}
	for _, child := range children {
		taken[cast.FoldName(child.Physical)] = true
	}
	for _, field := range fields {
		if field.Nullable = true; c.Reshaped.Drops > 0 { // Old files may still hold a dropped field of this name.
			taken[cast.FoldName(field.Name)] = true
		}
		id, physical := ids.next(field.Name, taken)
		children = append(children, tree{Field: field, Member: column.Member{Number: -id, Physical: physical}})
	}
	return parent.withChildren(children), nil
}
