package query

import (
	"slices"
	"strings"

	"flightd/internal/column"
	"flightd/internal/expr/syntax"
)

// Select is a parsed SELECT. Its trees refer to the text and parameters of a Planner.
type Select struct {
	Items    []Item
	Distinct bool
	// From is nil where there is no table, and so one row.
	From          *From
	Where, Having *syntax.Node
	// GroupBy and OrderBy may hold positions in the select list, as numbers, and a lone Star for ALL.
	GroupBy []*syntax.Node
	OrderBy []Ordering
	// Limit is nil for no limit.
	Limit  *int64
	Offset int64
}

// Item is one entry of a select list.
type Item struct {
	// Tree is an expression, or else a Star, whose Path is the table before the * and whose Args are the Names after EXCLUDE.
	Tree *syntax.Node
	// Alias is the name after AS. Without one, a computed column is called by its Text.
	Alias, Text string
}

// Ordering is one entry of ORDER BY.
type Ordering struct {
	Tree                   *syntax.Node
	Descending, NullsFirst bool
}

// From is what a SELECT reads: a Source, or else another SELECT.
type From struct {
	TableName
	Source Source
	Query  *Select
	// Columns renames the first columns.
	Columns []string
	Offset  int
}

// TableName is what may stand before a column's name, as the s of s.amount does.
type TableName struct {
	Parts []string
	Alias string
}

// Qualifiers counts the first parts of a path that name the table and not one of its fields. A
// column wins over the table's own name, but not over its alias.
func (t TableName) Qualifiers(fields []column.Field, path []syntax.Identifier) int {
	isPrefix := func(parts []string) bool {
		return len(parts) < len(path) && slices.EqualFunc(parts, path[:len(parts)],
			func(part string, id syntax.Identifier) bool { return strings.EqualFold(part, id.Text) })
	}
	if t.Alias != "" && isPrefix([]string{t.Alias}) {
		return 1
	}
	for i := range t.Parts {
		if isPrefix(t.Parts[i:]) && !slices.ContainsFunc(fields, func(f column.Field) bool { return strings.EqualFold(f.Name, path[0].Text) }) {
			return len(t.Parts) - i
		}
	}
	return 0
}
