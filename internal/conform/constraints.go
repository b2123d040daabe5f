package conform

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// constraint is what a declared field demands of its values, beyond their plain type.
type constraint struct {
	field    arrow.Field
	allowed  valueSet // the values of a nested Polars Enum, which cannot grow
	children []*constraint
}

// newConstraint returns nil if the field and its descendants demand nothing.
func newConstraint(field arrow.Field, allowed arrow.Array) *constraint {
	c := &constraint{field: field}
	if allowed != nil {
		c.allowed = newValueSet(allowed)
	}
	for _, child := range children(field.Type) {
		c.children = append(c.children, newConstraint(child, enumValues(child)))
	}
	if !slices.ContainsFunc(c.children, func(child *constraint) bool { return child != nil }) {
		c.children = nil
	}
	if field.Nullable && c.allowed == nil && c.children == nil {
		return nil
	}
	return c
}

// check takes a tidy array (see flattener). Its rows outside live have a null parent.
func (c *constraint) check(d arrow.ArrayData, live vec.Bits) error {
	if c == nil {
		return nil
	}
	valid := vec.Validity(d)
	if !c.field.Nullable && d.NullN() > 0 {
		for row := range d.Len() {
			if !valid.Has(row) && live.Has(row) {
				return refuse(row, "the value is null, but the field is declared not null")
			}
		}
	}
	if c.allowed != nil {
		if ids, unknown := c.allowed.find(d); unknown {
			row := slices.Index(ids, unknownID)
			return refuse(row, "%s is not among the values of the table's Enum", show(d, row))
		}
	}
	if c.children != nil && isList(d.DataType()) {
		l := listsOf(d)
		return l.blame(c.children[0].check(l.items, l.liveItems()))
	}
	for i, child := range c.children {
		if err := child.check(structField(d, i), valid); err != nil {
			return inField(err, child.field.Name)
		}
	}
	return nil
}
