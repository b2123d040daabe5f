// Package column identifies the columns of a table and their struct fields, and finds them by name.
package column

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// Field is a top-level column of a table, with its plain type.
type Field struct {
	ID   int32
	Name string
	Type arrow.DataType
	// Order is nil unless the column, or a struct field of it, has ordered categories.
	Order *Order
	// Ranked is set in the Fields of an expression that compares this column by its Order.
	// Such an expression must be bound again when the Order changes.
	Ranked bool
}

// Leaf identifies a column, or a field at any depth of a struct column. Renaming does not change it.
type Leaf struct {
	_      struct{} `cbor:",toarray"`
	Column int32
	// Node is 0 for the column itself. For a descendant it is a mixed-radix number with one
	// digit per level: the field's position, counted from 1. Unlike a running count, it stays
	// the same when an earlier field of type null becomes a struct.
	Node int64
}

// Column is a Leaf with its name and type in one schema.
type Column struct {
	Leaf Leaf
	// Path leads from the top-level column through struct fields.
	Path []int
	// Name is the column as a user would write it, and as Find accepts it.
	Name string
	Type arrow.DataType
}

// node is a Column with what it takes to compute the Leaf of each of its fields.
type node struct {
	Column
	weight int64 // of the next digit of Leaf.Node
}

// Column returns the top-level column itself.
func (f Field) Column() Column { return Column{Leaf: Leaf{Column: f.ID}, Name: f.Name, Type: f.Type} }

func rootOf(f Field) node { return node{f.Column(), 1} }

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
// The descendants have no names; Of gives those.
func (f Field) Nodes() []Column { return rootOf(f).appendTree(nil) }

// Of returns the column that leaf identifies, if fields still have it.
func Of(fields []Field, leaf Leaf) (Column, bool) {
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
	n.Name = formatPath(fields, names)
	return n.Column, true
}

// Leaves returns c, or if it is a struct, its descendants that have no fields of their own.
func Leaves(fields []Field, c Column) []Column {
	var leaves []Column
	for _, f := range fields {
		if f.ID != c.Leaf.Column {
			continue
		}
		for _, n := range f.Nodes() {
			parent, isStruct := n.Type.(*arrow.StructType)
			if isLeaf := !isStruct || parent.NumFields() == 0; isLeaf && len(n.Path) >= len(c.Path) && slices.Equal(n.Path[:len(c.Path)], c.Path) {
				named, _ := Of(fields, n.Leaf)
				leaves = append(leaves, named)
			}
		}
	}
	return leaves
}

// Names returns the names of columns.
func Names(columns []Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}
