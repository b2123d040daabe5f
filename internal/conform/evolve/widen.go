package evolve

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/conform/cast"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/skip"
)

// WidenColumn returns the column with a wider type. It keeps its encoding: a dictionary stays a
// dictionary. If the result has more Conversions, the caller must check the stored values.
func WidenColumn(c snapshot.Column, to arrow.DataType) (snapshot.Column, error) {
	wider := arrow.Field{Name: c.Field.Name, Type: to}
	if err := cast.CheckFields([]arrow.Field{wider}); err != nil {
		return c, err
	}
	from, plain := c.Plain().Type, vec.Plain(to)
	if !cast.CanConvert(from, plain) {
		advice := "overwrite the table with replace_schema instead"
		if arrow.IsNested(from.ID()) && from.ID() == plain.ID() {
			advice = "add, drop, rename or widen each field by its path, such as who.age, or " + advice
		}
		return c, fault.Invalid("column %q cannot change from %s to %s, which is not a wider type; %s", c.Field.Name, c.Field.Type, to, advice)
	}
	field := typeMerger{leaf: func(have, other arrow.DataType) arrow.DataType {
		if arrow.TypeEqual(vec.Plain(have), vec.Plain(other)) {
			return have
		}
		return other
	}}.column(c.Field, wider)
	if !arrow.TypeEqual(vec.Plain(field.Type), plain) {
		return c, fault.Invalid("column %q has an extension type, which cannot be widened; "+
			"overwrite the table with replace_schema instead", c.Field.Name)
	}
	if !vec.CanWiden(from, plain) {
		c.Conversions++
	}
	return withField(c, field)
}

// KeepsPartitions reports whether files' partitions stay valid when a column is widened. A partition
// is a value.Key, which depends on the kind of type and on a decimal's scale.
func KeepsPartitions(old, wider snapshot.Column) bool {
	return wider.Compatibility() == old.Compatibility() || vec.IsFloat(old.Plain().Type)
}

// BoundsFit reports whether statistics alone show that a column's values survive a conversion.
func BoundsFit(stats *skip.Stats, from, to column.Field) bool {
	nodes, widerTypes := from.Nodes(), map[column.Leaf]arrow.DataType{}
	for _, node := range to.Nodes() {
		widerTypes[node.Leaf] = node.Type
	}
	return !slices.ContainsFunc(nodes, func(node column.Column) bool {
		b, wider := stats.Of(node.Leaf), widerTypes[node.Leaf]
		switch {
		case wider == nil || b.Nulls == stats.Rows || vec.CanWiden(node.Type, wider):
			return false
		case arrow.IsNested(node.Type.ID()): // A struct's fields have bounds of their own, and a list's items none.
			return node.Type.ID() != arrow.STRUCT || !slices.ContainsFunc(nodes, func(c column.Column) bool { return len(c.Path) > len(node.Path) })
		}
		const margin = 0.999 // Both sides of the test are rounded.
		return max(-b.Min.Float(), b.Max.Float()) > margin*cast.ExactBelow(node.Type, wider)
	})
}
