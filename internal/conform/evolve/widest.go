package evolve

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform/cast"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Widest returns a column with its own struct fields, and types that also hold the rows of another version of it.
func Widest(c, other snapshot.Column) snapshot.Column {
	if c.Lineage != nil || other.Lineage != nil {
		c.Field = widest(treeOf(c), treeOf(other)).Field
	} else if isNarrower(treeOf(c), treeOf(other)) {
		return WithOrderedCategories(other, c)
	}
	return c
}

// WithOrderedCategories returns an ordered column with the categories of another version of it too. If the two
// disagree on the order, those that it lacked go last.
func WithOrderedCategories(c, other snapshot.Column) snapshot.Column {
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
		} else {
			children[i].Nullable = true
		}
	}
	return t.withChildren(children)
}

func isNarrower(t, other tree) bool {
	from, to := vec.Plain(t.Type), vec.Plain(other.Type)
	return !arrow.TypeEqual(from, to) && cast.CanConvert(from, to)
}
