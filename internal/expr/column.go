package expr

import (
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
)

// Field is a top-level column of a table, with its plain type.
type Field struct {
	ID   int32
	Name string
	Type arrow.DataType
}

// Leaf identifies a column or a descendant of a struct column, whatever their names.
type Leaf struct {
	_      struct{} `cbor:",toarray"`
	Column int32
	// Node is 0 for the column itself. For a descendant it is a mixed-radix number with one
	// digit per level: the field's position, counted from 1. Unlike a running count, it stays
	// the same when an earlier field of type null becomes a struct.
	Node int64
}

// Column is a Leaf as it stands in one schema.
type Column struct {
	Leaf Leaf
	// Path leads from the top-level column through struct fields.
	Path []int
	// Name is the column as a user would write it, and as FindColumn takes it back.
	Name string
	Type arrow.DataType
}

// node is a Column whose children can be numbered.
type node struct {
	Column
	weight int64 // of the next digit of Leaf.Node
}

func rootOf(f Field) node {
	return node{Column{Leaf: Leaf{Column: f.ID}, Name: f.Name, Type: f.Type}, 1}
}

// members returns a struct's fields, or none once Leaf.Node has no room for another digit.
func (n node) members() []arrow.Field {
	if t, ok := n.Type.(*arrow.StructType); ok && n.weight <= math.MaxInt64/int64(t.NumFields()+1) {
		return t.Fields()
	}
	return nil
}

// child leaves the name unset, as that depends on the rest of the table.
func (n node) child(members []arrow.Field, i int) node {
	leaf := Leaf{Column: n.Leaf.Column, Node: n.Leaf.Node + n.weight*int64(i+1)}
	column := Column{Leaf: leaf, Path: append(slices.Clip(n.Path), i), Type: members[i].Type}
	return node{column, n.weight * int64(len(members)+1)}
}

func (n node) appendTree(dst []Column) []Column {
	dst = append(dst, n.Column)
	members := n.members()
	for i := range members {
		dst = n.child(members, i).appendTree(dst)
	}
	return dst
}

// Nodes returns the field's own column and all its struct descendants, in pre-order.
// The descendants have no names; ColumnOf gives those.
func (f Field) Nodes() []Column { return rootOf(f).appendTree(nil) }

// ColumnOf returns the column that leaf identifies, if fields still have it.
func ColumnOf(fields []Field, leaf Leaf) (Column, bool) {
	at := slices.IndexFunc(fields, func(f Field) bool { return f.ID == leaf.Column })
	if at < 0 {
		return Column{}, false
	}
	n, names := rootOf(fields[at]), []string{fields[at].Name}
	for digits := leaf.Node; digits != 0; {
		members := n.members()
		radix := int64(len(members) + 1)
		i := int(digits%radix) - 1
		if i < 0 {
			return Column{}, false
		}
		n, names, digits = n.child(members, i), append(names, members[i].Name), digits/radix
	}
	n.Name = spell(fields, names)
	return n.Column, true
}

// Leaves returns c itself or, for a struct, its descendants that are not structs.
func Leaves(fields []Field, c Column) []Column {
	var leaves []Column
	for _, f := range fields {
		if f.ID != c.Leaf.Column {
			continue
		}
		for _, n := range f.Nodes() {
			if n.Type.ID() != arrow.STRUCT && len(n.Path) >= len(c.Path) && slices.Equal(n.Path[:len(c.Path)], c.Path) {
				named, _ := ColumnOf(fields, n.Leaf)
				leaves = append(leaves, named)
			}
		}
	}
	return leaves
}

// FindColumn returns the column that a user means by name, outside SQL. A top-level column of
// exactly that name wins. Otherwise name is a dotted path whose parts may be in double quotes.
func FindColumn(fields []Field, name string) (Column, error) {
	if i := slices.Index(fieldNames(fields), name); i >= 0 {
		return rootOf(fields[i]).Column, nil
	}
	column, err := resolve(fields, splitPath(name))
	if err != nil {
		if whole, wholeErr := resolve(fields, []string{name}); wholeErr == nil {
			return whole, nil
		}
	}
	return column, err
}

// resolve follows a column's name and then the names of struct fields.
func resolve(fields []Field, path []string) (Column, error) {
	at, err := fault.Lookup("column", path[0], fieldNames(fields))
	if err != nil {
		return Column{}, err
	}
	n, names := rootOf(fields[at]), []string{fields[at].Name}
	for _, name := range path[1:] {
		members := n.members()
		if len(members) == 0 {
			return Column{}, fault.Invalid("column %q has no field %q: its type is %s", spell(fields, names), name, n.Type)
		}
		known := make([]string, len(members))
		for i, member := range members {
			known[i] = member.Name
		}
		i, err := fault.Lookup("field", name, known)
		if err != nil {
			return Column{}, fault.Invalid("in column %q: %w", spell(fields, names), err)
		}
		n, names = n.child(members, i), append(names, known[i])
	}
	n.Name = spell(fields, names)
	return n.Column, nil
}

func fieldNames(fields []Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

// spell writes a path so that FindColumn takes it back, with quotes only where they are needed.
func spell(fields []Field, path []string) string {
	if len(path) == 1 {
		return path[0]
	}
	bare := strings.Join(path, ".")
	if slices.Equal(splitPath(bare), path) && !slices.Contains(fieldNames(fields), bare) {
		return bare
	}
	quoted := make([]string, len(path))
	for i, name := range path {
		quoted[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ".")
}

// splitPath cuts text at the dots that are outside double quotes, and removes the quotes.
func splitPath(text string) []string {
	var path []string
	var part []byte
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && strings.HasPrefix(text[i:], `""`):
			part = append(part, c)
			i++
		case c == '"':
			quoted = !quoted
		case c == '.' && !quoted:
			path, part = append(path, string(part)), part[:0]
		default:
			part = append(part, c)
		}
	}
	return append(path, string(part))
}
