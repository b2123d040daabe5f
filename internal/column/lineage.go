package column

import (
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// Lineage identifies the children of a nested type through adds, drops and renames, as ids identify columns. It is
// immutable. It is nil for a type whose fields have never changed: each child then has its position and its name.
type Lineage struct {
	_ struct{} `cbor:",toarray"`
	// Width is how many children the type had at first.
	Width int
	// Members follows vec.Children: a struct's fields, a list's item, or a map's entry.
	Members []Member
}

// Member identifies one child of a nested type.
type Member struct {
	_ struct{} `cbor:",toarray"`
	// Number is the position that the child had at first, counted from 1. A field that was added
	// later takes an id from the table's column ids, and its Number is that id, negated.
	Number int32
	// Physical is a struct field's name in Parquet. It never changes.
	Physical string
	Lineage  *Lineage
}

// Member returns child i, whose present name is given.
func (l *Lineage) Member(i int, name string) Member {
	if l == nil {
		return Member{Number: int32(i + 1), Physical: name}
	}
	return l.Members[i]
}

// Child returns the lineage of child i.
func (l *Lineage) Child(i int) *Lineage { return l.Member(i, "").Lineage }

// position returns the place of the child with some number among count children, or -1.
func (l *Lineage) position(number int32, count int) int {
	switch {
	case l != nil:
		return slices.IndexFunc(l.Members, func(m Member) bool { return m.Number == number })
	case number > 0 && int(number) <= count:
		return int(number) - 1
	}
	return -1
}

// FirstWidth returns how many children a type had at first, which has count now.
func (l *Lineage) FirstWidth(count int) int {
	if l == nil {
		return count
	}
	return l.Width
}

// Equal reports whether two lineages are the same.
func (l *Lineage) Equal(other *Lineage) bool { return l == other || reflect.DeepEqual(l, other) }

// AddedIDs returns the ids of the fields that were added, at any depth.
func (l *Lineage) AddedIDs() (ids []int32) {
	if l == nil {
		return nil
	}
	for _, m := range l.Members {
		if ids = append(ids, m.Lineage.AddedIDs()...); m.Number < 0 {
			ids = append(ids, -m.Number)
		}
	}
	return ids
}

// PhysicalType returns a plain type with the names that its fields have in Parquet.
func (l *Lineage) PhysicalType(t arrow.DataType) arrow.DataType {
	if l == nil {
		return t
	}
	fields := vec.Children(t)
	for i, m := range l.Members {
		if fields[i].Type = m.Lineage.PhysicalType(fields[i].Type); t.ID() == arrow.STRUCT {
			fields[i].Name = m.Physical
		}
	}
	return vec.WithChildren(t, fields)
}

// SameType reports whether two versions of a column have the same type, made of the same fields.
func (f Field) SameType(other Field) bool {
	return (f.Type == other.Type || arrow.TypeEqual(f.Type, other.Type)) && f.Lineage.Equal(other.Lineage)
}

// Extends reports whether the column has all the fields of an earlier version, with their types. It may have
// renamed them, and added others.
func (f Field) Extends(earlier Field) bool {
	return extends(f.Type, f.Lineage, earlier.Type, earlier.Lineage)
}

func extends(t arrow.DataType, l *Lineage, earlier arrow.DataType, was *Lineage) bool {
	if l == nil && was == nil || t.ID() != earlier.ID() {
		return arrow.TypeEqual(t, earlier)
	}
	fields := vec.Children(t)
	for i, field := range vec.Children(earlier) {
		m := was.Member(i, "")
		if at := l.position(m.Number, len(fields)); at < 0 || !extends(fields[at].Type, l.Child(at), field.Type, m.Lineage) {
			return false
		}
	}
	return true
}

// Arrange gives an array of another version of the column, which has the lineage from, the fields of this one.
// Those that it lacks are null. The others keep their types, and share their memory.
func (f Field) Arrange(a arrow.Array, from *Lineage) arrow.Array {
	if from == nil && f.Lineage == nil {
		return a
	}
	return vec.NewArray(arrange(a.Data(), from, f.Type, f.Lineage))
}

func arrange(d arrow.ArrayData, from *Lineage, t arrow.DataType, to *Lineage) arrow.ArrayData {
	if from == nil && to == nil || d.DataType().ID() != t.ID() {
		return d
	}
	fields := vec.Children(t)
	if vec.IsList(t) {
		l := vec.ListsOf(d)
		l.Items = arrange(l.Items, from.Child(0), fields[0].Type, to.Child(0))
		fields[0].Type = l.Items.DataType()
		return l.Build(vec.WithChildren(d.DataType(), fields))
	}
	children := make([]arrow.ArrayData, len(fields))
	for i, field := range fields {
		m := to.Member(i, "")
		if at := from.position(m.Number, len(d.Children())); at < 0 {
			children[i] = vec.Nulls(field.Type, d.Len()).Data()
		} else {
			children[i] = arrange(vec.StructField(d, at), from.Child(at), field.Type, m.Lineage)
		}
		fields[i].Type = children[i].DataType()
	}
	return vec.NewData(arrow.StructOf(fields...), d.Len(), vec.Validity(d).Aligned(d.Len()), nil, children...)
}
