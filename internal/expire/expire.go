// Package expire checks the property expire_where, and keeps its meaning when a table's columns change.
package expire

import (
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/value"
)

// Filter returns the test for the rows of a table that have expired at a moment.
func Filter(d *snapshot.Definition, now time.Time) (*predicate.Filter, error) {
	u, err := expr.Parse(d.Properties.ExpireWhere, nil)
	if err != nil {
		return nil, err
	}
	u.Now = now
	return u.Filter(d.Schema.Fields())
}

// Carry returns the definition that an edit gives a table, which is nil where the edit has none. A new expire_where
// is checked. One that stays is made to name the same columns as before, and if it cannot, the edit is refused.
func Carry(before *snapshot.Snapshot, edit snapshot.Edit) (*snapshot.Definition, error) {
	d := edit.Definition
	switch {
	case d == nil || d.Properties.ExpireWhere == "":
		return d, nil
	case !before.Exists() || edit.Operation == snapshot.Replace || d.Properties.ExpireWhere != before.Properties.ExpireWhere:
		if err := check(d); err != nil {
			return nil, fault.Invalid("in expire_where: %w", err)
		}
		return d, nil
	case d.Schema.SameColumns(before.Schema):
		return d, nil
	}
	carried, err := follow(before.Definition, d)
	if err != nil {
		return nil, fault.Invalid("%w; unset expire_where first, and set it again afterwards", err)
	}
	return carried, nil
}

// follow rewrites the names in after's filter, which mean columns of before.
func follow(before, after *snapshot.Definition) (*snapshot.Definition, error) {
	text := before.Properties.ExpireWhere
	tree, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(slices.Collect(tree.All()), func(n *syntax.Node) bool { return n.Kind != syntax.Name })
	slices.SortFunc(names, func(a, b *syntax.Node) int { return b.Offset - a.Offset }) // Rewriting one moves only those after it.
	for _, n := range names {
		spelling, err := respell(n.Path, before.Schema.Fields(), after.Schema.Fields())
		if err != nil {
			return nil, err
		} else if spelling != "" {
			text = text[:n.Offset] + spelling + afterPath(text[n.Offset:], len(n.Path))
		}
	}
	carried := *after
	carried.Properties.ExpireWhere = text
	was, err := Filter(before, time.Now())
	if err != nil {
		return nil, err
	}
	// A new column can also take the place of a function, such as current_date.
	is, err := Filter(&carried, time.Now())
	if err != nil || !slices.EqualFunc(was.Fields(), is.Fields(), func(a, b column.Field) bool { return a.ID == b.ID }) {
		return nil, fault.Invalid("this would change the meaning of the table's expire_where")
	} else if text == before.Properties.ExpireWhere {
		return after, nil
	}
	return &carried, nil
}

// respell returns how to name, among the columns after, what a path meant before. It is "" if the path still does.
func respell(path []syntax.Identifier, before, after []column.Field) (string, error) {
	was, err := column.Resolve(before, path)
	if err != nil {
		return "", err
	}
	is, kept := column.Of(after, was.Leaf)
	if !kept {
		return "", fault.Invalid("this would remove or replace column %q, which the table's expire_where names", was.Name)
	} else if !comparesAlike(was.Type, is.Type) {
		return "", fault.Invalid("this would change the type of column %q, which the table's expire_where names", was.Name)
	}
	if same, err := column.Resolve(after, path); err == nil && same.Leaf == is.Leaf {
		return "", nil
	}
	field := after[slices.IndexFunc(after, func(f column.Field) bool { return f.ID == is.Leaf.Column })]
	spelling, t := quote(field.Name), field.Type
	for _, i := range is.Path {
		member := t.(*arrow.StructType).Field(i)
		spelling, t = spelling+"."+quote(member.Name), member.Type
	}
	return spelling, nil
}

// comparesAlike reports whether a filter matches the same values under both types. A wider float would not
// do: x > 0.1 is false for the float32 0.1, and true once that is a float64.
func comparesAlike(from, to arrow.DataType) bool {
	kind := value.KindOf(from)
	return arrow.TypeEqual(from, to) || kind == value.KindOf(to) && kind != value.KindFloat && kind != value.KindOpaque &&
		value.ZoneName(from) == value.ZoneName(to)
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// afterPath returns what follows the dotted name of so many parts that starts a text.
func afterPath(text string, parts int) string {
	p := syntax.NewParser(text)
	for range 2 * (parts - 1) {
		p.Next()
	}
	return text[p.Next().End:]
}
