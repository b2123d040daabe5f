package evolve

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// Part is something within a column: a struct's field, a list's items, or a map's keys or values.
// It stays valid while other fields are dropped or renamed.
type Part struct {
	// Name is as the user wrote it, less any quotes that it does not need.
	Name   string
	column int32
	// numbers holds the column.Member.Number of each step down from the column.
	numbers []int32
	// at is what the steps led to when the part was found, and parent what holds that.
	at, parent tree
	inKey      bool
}

// FindPart returns the part of a column that a path such as who.age means. It returns nil if the name
// is not such a path, and so can only mean a column. A column of that very name wins.
func FindPart(table *snapshot.Schema, name string) (*Part, error) {
	path := column.SplitPath(name)
	isRoot := func(known string) bool { return strings.EqualFold(known, path[0]) }
	if len(path) == 1 || !slices.ContainsFunc(table.Names(), isRoot) || slices.Contains(table.Names(), name) {
		return nil, nil
	}
	part, err := follow(table, name, path)
	if err != nil && slices.ContainsFunc(table.Names(), func(known string) bool { return strings.EqualFold(known, name) }) {
		return nil, nil
	}
	return part, err
}

// Field returns the part as the table declares it, named by its path.
func (p *Part) Field() arrow.Field {
	field := p.at.Field
	field.Name = p.Name
	return field
}

// Same reports whether two parts are one.
func (p *Part) Same(other *Part) bool {
	return p.column == other.column && slices.Equal(p.numbers, other.numbers)
}

// follow takes `element` for a list's items, and `key` and `value` for a map's parts. A path may leave out
// `element` and `value` before a field's name.
func follow(table *snapshot.Schema, name string, path []string) (*Part, error) {
	i, err := table.Find(path[0])
	if err != nil {
		return nil, err
	}
	if bare := strings.Join(path, "."); slices.Equal(column.SplitPath(bare), path) {
		name = bare
	}
	p := &Part{Name: name, column: table.Columns[i].ID, at: treeOf(table.Columns[i])}
	for depth := 1; depth < len(path); depth++ {
		if p.enterLists(path[depth]) {
			continue
		}
		within := strings.Join(path[:depth], ".")
		if err := p.checkStruct(within); err != nil {
			return nil, err
		}
		i, err := fault.Lookup("field", path[depth], namesOf(p.at.children()))
		if err != nil {
			return nil, fault.Invalid("in column %q: %w", within, err)
		}
		p.step(i)
	}
	return p, nil
}

func (p *Part) step(i int) {
	p.parent, p.at = p.at, p.at.children()[i]
	p.numbers = append(p.numbers, p.at.Number)
}

// enterLists steps into lists and maps until it has made the step that a name means, and then returns true.
func (p *Part) enterLists(name string) bool {
	for vec.IsList(p.at.Type) && !p.at.isFixed() {
		p.step(0)
		implied := "element"
		if p.at.isEntry && strings.EqualFold(name, "key") {
			p.step(0)
			p.inKey = true
			return true
		} else if p.at.isEntry {
			p.step(1)
			implied = "value"
		}
		if strings.EqualFold(name, implied) {
			return true
		}
	}
	return false
}

// checkStruct refuses a part whose fields cannot be changed.
func (p *Part) checkStruct(name string) error {
	switch {
	case len(vec.Children(p.at.Type)) > 0 && p.at.isFixed():
		return fault.Invalid("column %q is a dictionary or has an extension type, so its fields cannot change; "+
			"overwrite the table with replace_schema instead", name)
	case p.at.Type.ID() != arrow.STRUCT:
		return fault.Invalid("column %q has no fields: it holds %s", name, p.at.Type)
	}
	return nil
}

// checkField refuses a list's items and a map's keys and values, which only a widening can change.
func (p *Part) checkField(verb string) error {
	if !p.parent.hasFields() {
		return fault.Invalid("%q cannot be %s: it is a part of a list or map, and not a field of a struct", p.Name, verb)
	}
	return nil
}

// changeAt returns the tree with change applied to what some steps lead to. If that is gone, nothing changes.
func (t tree) changeAt(numbers []int32, change func(tree) (tree, error)) (_ tree, err error) {
	if len(numbers) == 0 {
		return change(t)
	}
	children := t.children()
	if i := slices.IndexFunc(children, func(child tree) bool { return child.Number == numbers[0] }); i >= 0 {
		if children[i], err = children[i].changeAt(numbers[1:], change); err != nil {
			return t, err
		}
	}
	return t.withChildren(children), nil
}

// changeColumn returns the table with change applied to the column of a part.
func (p *Part) changeColumn(table *snapshot.Schema, change func(snapshot.Column) (snapshot.Column, error)) (_ *snapshot.Schema, err error) {
	columns := slices.Clone(table.Columns)
	i, _ := table.Index(p.column)
	if columns[i], err = change(columns[i]); err != nil {
		return nil, err
	}
	return snapshot.NewSchema(columns, table.Metadata), nil
}

// changeSiblings returns the tree of a field's column, with change applied to the fields of its struct.
// change also gets the field's position among them.
func (p *Part) changeSiblings(t tree, change func(fields []tree, i int) ([]tree, error)) (tree, error) {
	return t.changeAt(p.numbers[:len(p.numbers)-1], func(parent tree) (tree, error) {
		fields := parent.children()
		fields, err := change(fields, counterpart(fields, p.at))
		return parent.withChildren(fields), err
	})
}
