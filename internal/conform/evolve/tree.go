package evolve

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/conform/cast"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// tree is a column or a part of it, as the table declares it, with its identity. The zero tree has no children.
type tree struct {
	arrow.Field
	column.Member
	// isEntry marks the struct of a map's key and value.
	isEntry bool
}

func treeOf(c snapshot.Column) tree {
	return tree{Field: c.Field, Member: column.Member{Lineage: c.Lineage}}
}

// into returns the column with the tree's fields, which may be more or fewer than its own.
func (t tree) into(c snapshot.Column) (snapshot.Column, error) {
	if err := cast.CheckFields([]arrow.Field{t.Field}); err != nil {
		return c, err
	}
	return withField(c.WithFields(t.Type, t.Lineage), t.Field)
}

// isFixed reports whether the fields within t must stay as they are. Those of an extension type are
// part of its meaning, and those of a dictionary are in its categories.
func (t tree) isFixed() bool { return extensionOf(t.Field) != "" || t.Type.ID() == arrow.DICTIONARY }

// hasFields reports whether t is a struct of the user's own.
func (t tree) hasFields() bool { return t.Type.ID() == arrow.STRUCT && !t.isEntry }

func (t tree) children() []tree {
	fields := vec.Children(t.Type)
	children := make([]tree, len(fields))
	for i, field := range fields {
		children[i] = tree{field, t.Lineage.Member(i, field.Name), t.Type.ID() == arrow.MAP}
	}
	return children
}

// withChildren returns t around other children.
func (t tree) withChildren(children []tree) tree {
	fields := make([]arrow.Field, len(children))
	lineage := &column.Lineage{Width: t.Lineage.FirstWidth(len(vec.Children(t.Type))), Members: make([]column.Member, len(children))}
	unchanged := lineage.Width == len(children)
	for i, child := range children {
		fields[i], lineage.Members[i] = child.Field, child.Member
		unchanged = unchanged && child.Member == column.Member{Number: int32(i + 1), Physical: child.Name}
	}
	if t.Type, t.Lineage = vec.WithChildren(t.Type, fields), lineage; unchanged {
		t.Lineage = nil
	}
	return t
}

// counterpart returns the position of a child among the children of another version of its parent, or -1.
func counterpart(children []tree, child tree) int {
	return slices.IndexFunc(children, func(other tree) bool { return other.Number == child.Number })
}

func namesOf(trees []tree) []string {
	names := make([]string, len(trees))
	for i, t := range trees {
		names[i] = t.Name
	}
	return names
}

// match pairs t's children with those of a type that was sent for it, which may be nil. It returns the sent
// type of each child, or nil, and the sent fields that t lacks.
func (t tree) match(sent arrow.DataType) (types []arrow.DataType, unknown []arrow.Field) {
	names, fields := vec.Names(vec.Children(t.Type)), vec.Children(sent)
	types = make([]arrow.DataType, len(names))
	if vec.IsList(t.Type) != vec.IsList(sent) {
		return types, nil
	} else if vec.IsList(sent) {
		return []arrow.DataType{fields[0].Type}, nil
	}
	targets, _ := cast.MatchNames(vec.Names(fields), names) // The cast reports a mismatch.
	for i, target := range targets {
		if target < 0 {
			unknown = append(unknown, fields[i])
		} else {
			types[target] = fields[i].Type
		}
	}
	return types, unknown
}
