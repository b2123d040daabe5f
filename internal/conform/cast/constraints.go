package cast

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// Constraint is what a declared field demands of its values, beyond their plain type.
type Constraint struct {
	field    arrow.Field
	allowed  vec.ValueSet // the values of a nested Polars Enum, which cannot grow
	json     bool
	children []*Constraint
}

// NewConstraint returns nil, which passes every array, if the field and its descendants demand nothing.
func NewConstraint(field arrow.Field) *Constraint { return newConstraint(field, nil) }

func newConstraint(field arrow.Field, allowed arrow.Array) *Constraint {
	c := &Constraint{field: field, json: vec.IsJSON(field)}
	if allowed != nil {
		c.allowed = vec.NewValueSet(allowed)
	}
	for _, child := range vec.Children(field.Type) {
		c.children = append(c.children, newConstraint(child, value.EnumValues(child)))
	}
	if !slices.ContainsFunc(c.children, func(child *Constraint) bool { return child != nil }) {
		c.children = nil
	}
	if field.Nullable && c.allowed == nil && !c.json && c.children == nil {
		return nil
	}
	return c
}

// Check takes a result of Cast, and gives errors of the same kind.
func (c *Constraint) Check(d arrow.ArrayData) error { return c.check(d, vec.Bits{}) }

// check allows nulls in the rows outside live, which have a null parent.
func (c *Constraint) check(d arrow.ArrayData, live vec.Bits) error {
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
		if ids, unknown := c.allowed.Find(d); unknown {
			row := slices.Index(ids, vec.UnknownID)
			return refuse(row, "%s is not among the values of the table's Enum", FormatValue(d, row))
		}
	}
	if c.json {
		return checkJSON(vec.StringsOf(d), valid)
	}
	if c.children != nil && vec.IsList(d.DataType()) {
		l := vec.ListsOf(d)
		return inList(c.children[0].check(l.Items, liveItems(l)), l)
	}
	for i, child := range c.children {
		if err := child.check(vec.StructField(d, i), valid); err != nil {
			return inField(err, child.field.Name)
		}
	}
	return nil
}

func checkJSON(text vec.Strings, valid vec.Bits) error {
	for row := range len(text.Offsets) - 1 {
		if !valid.Has(row) {
			continue
		} else if err := CheckJSON(text.At(row)); err != nil {
			return refuse(row, "%v", err)
		}
	}
	return nil
}

// CheckJSON says what is wrong with a text that is not one JSON value.
func CheckJSON(text []byte) error {
	if json.Valid(text) {
		return nil
	}
	return fmt.Errorf("%s is not JSON: %w", quote(text), json.Unmarshal(text, new(json.RawMessage)))
}
