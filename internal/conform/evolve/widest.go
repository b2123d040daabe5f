package evolve

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform/cast"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Widest returns a column with its own struct fields, and types that also hold the values of another version of it.
func Widest(c, other snapshot.Column) snapshot.Column {
	if c.Lineage != nil || other.Lineage != nil {
		c.Field = widest(treeOf(c), treeOf(other)).Field
	} else if isNarrower(treeOf(c), treeOf(other)) {
		return Covering(other, c)
	}
	return c
}

// Covering returns a column that also allows the nulls of another version of it, and has its ordered categories.
func Covering(c, other snapshot.Column) snapshot.Column {
	c.Field = withNulls(treeOf(c), treeOf(other)).Field
	return withOrderedCategories(c, other)
}

func withNulls(t, other tree) tree {
	children, others := t.children(), other.children()
	if t.Nullable = t.Nullable || other.Nullable; len(children) == 0 || len(others) == 0 || t.isFixed() {
		return t
	}
	for i, child := range children {
		if at := counterpart(others, child); at >= 0 {
			children[i] = withNulls(child, others[at])
		} else {
			children[i].Nullable = true
		}
	}
	return t.withChildren(children)
}

// withOrderedCategories puts those that c lacks last, if the two disagree on the order.
func withOrderedCategories(c, other snapshot.Column) snapshot.Column {
	if !value.IsOrdered(c.Field.Type) || !value.IsOrdered(other.Field.Type) || c.Categories == other.Categories {
		return c
	}
	values, err := cast.Widen(other.Categories, c.Categories.DataType(), c.Field.Name)
	if err != nil {
		return c
	}
	lacked := vec.Take(values, vec.NewDifference(values.Data()).Subtract(c.Categories.Data()).Rows())
	for _, sent := range []arrow.Array{values, lacked} {
		if all := NewCategories(c); all.Join(sent.Data(), true) == nil {
			return all.Column
		}
	}
	return c
}

func widest(t, other tree) tree {
	if t.Lineage == nil && other.Lineage == nil || t.Type.ID() != other.Type.ID() {
		if isNarrower(t, other) {
			t.Type, t.Metadata = other.Type, other.Metadata
		}
		return t
	}
	children, others := t.children(), other.children()
	for i, child := range children {
		if at := counterpart(others, child); at >= 0 {
			children[i] = widest(child, others[at])
		}
	}
	return t.withChildren(children)
}

func isNarrower(t, other tree) bool {
	from, to := vec.Plain(t.Type), vec.Plain(other.Type)
	return !arrow.TypeEqual(from, to) && cast.CanConvert(from, to)
}
