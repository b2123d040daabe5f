// Package column identifies the columns of a table and their struct fields, and finds them by name.
package column

import (
	"math"
	"slices"

	"flightd/internal/fault"

	"github.com/apache/arrow-go/v18/arrow"
)

// Field is a top-level column of a table, with its plain type.
type Field struct {
	ID   int32
	Name string
	Type arrow.DataType
	// Lineage is nil unless a struct in the column has had a field added, dropped or renamed.
	Lineage *Lineage
	// Order is nil unless the column, or a struct field of it, has ordered categories.
	Order *Order
	// Ranked is set in the Fields of an expression that compares this column by its Order.
	// Such an expression must be bound again when the Order changes.
	Ranked bool
}

// Leaf identifies a column, or a field at any depth of a struct column. No change of the table's
// columns or fields changes it.
type Leaf struct {
	_      struct{} `cbor:",toarray"`
	Column int32
	// Node is 0 for the column itself. For a descendant it is a mixed-radix number with one
	// digit per level: the position that the field had at first, counted from 1. Unlike a running
	// count, it stays the same when an earlier field of type null becomes a struct.
	//
	// A field that was added later starts again from its id, and its Node and those within it are
	// negative: -7 for the field with id 7, and -7 - 2*2^31 for the second field in that.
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

// overlaps reports whether two columns are the same, or one is a field within the other.
func (c Column) overlaps(other Column) bool {
	n := min(len(c.Path), len(other.Path))
	return c.Leaf.Column == other.Leaf.Column && slices.Equal(c.Path[:n], other.Path[:n])
}

// node is a Column with what it takes to compute the Leaf of each of its fields.
type node struct {
	Column
	lineage *Lineage
	weight  int64 // of the next digit of Leaf.Node
}

// addedWeight leaves room for any id below the first digit.
const addedWeight = -1 << 31

// Column returns the top-level column itself.
func (f Field) Column() Column { return Column{Leaf: Leaf{Column: f.ID}, Name: f.Name, Type: f.Type} }

func rootOf(f Field) node { return node{f.Column(), f.Lineage, 1} }

// members returns a struct's fields, or none once Leaf.Node has no room for another digit.
func (n node) members() []arrow.Field {
	if t, ok := n.Type.(*arrow.StructType); ok && max(n.weight, -n.weight) <= math.MaxInt64/n.radix(t.NumFields()) {
		return t.Fields()
	}
	return nil
}

func (n node) radix(members int) int64 { return int64(n.lineage.FirstWidth(members) + 1) }

// child leaves the name unset, as that depends on the rest of the table.
func (n node) child(members []arrow.Field, i int) node {
	m := n.lineage.Member(i, "")
	c := node{Column{Leaf: n.Leaf, Path: append(slices.Clip(n.Path), i), Type: members[i].Type}, m.Lineage, addedWeight}
	if c.Leaf.Node = int64(m.Number); m.Number > 0 {
		c.Leaf.Node, c.weight = n.Leaf.Node+n.weight*int64(m.Number), n.weight*n.radix(len(members))
	}
	return c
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
	if leaf.Node == 0 {
		return fields[at].Column(), true
	}
	for _, c := range fields[at].Nodes() {
		if c.Leaf == leaf {
			return fields[at].named(fields, c), true
		}
	}
	return Column{}, false
}

// named returns one of the field's Nodes with its name among a table's fields.
func (f Field) named(fields []Field, c Column) Column {
	t, names := f.Type, []string{f.Name}
	for _, i := range c.Path {
		member := t.(*arrow.StructType).Field(i)
		t, names = member.Type, append(names, member.Name)
	}
	c.Name = formatPath(fields, names)
	return c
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
				leaves = append(leaves, f.named(fields, n))
			}
		}
	}
	return leaves
}

// CheckDistinct refuses a column that overlaps one of some others.
func (c Column) CheckDistinct(others []Column) error {
	switch at := slices.IndexFunc(others, c.overlaps); {
	case at < 0:
		return nil
	case others[at].Leaf == c.Leaf:
		return fault.Invalid("column %q is named twice", c.Name)
	default:
		return fault.Invalid("both %q and %q are named, and one is a field of the other", others[at].Name, c.Name)
	}
}

// Names returns the names of columns.
func Names(columns []Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}
