package sql

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/query"
	"flightd/internal/snapshot"
)

// tableRef is a table as a statement names it, with the clauses that pick its version and rows.
type tableRef struct {
	name
	parts                []string
	alias                string
	version, asOf, where *expression
}

// SplitName returns the schema and the table that a dotted name shows as.
func SplitName(name string) (schema, table string) {
	if dot := strings.LastIndexByte(name, '.'); dot > 0 && dot < len(name)-1 {
		return name[:dot], name[dot+1:]
	}
	return "", name
}

// JoinName reverses SplitName.
func JoinName(schema, table string) string {
	if schema == "" {
		return table
	}
	return schema + "." + table
}

func (p *parser) table() *tableRef {
	t := &tableRef{}
	t.parts, t.offset = p.path("a table")
	for len(t.parts) > 1 && t.parts[0] == "" { // Some tools write an empty catalog and schema: ""."".sales.
		t.parts = t.parts[1:]
	}
	t.text = strings.Join(t.parts, ".")
	p.tables = append(p.tables, t)
	return t
}

func (p *parser) timeTravel(t *tableRef) {
	switch {
	case p.phrase("VERSION", "AS", "OF"):
		t.version = p.typed(arrow.PrimitiveTypes.Int64)
	case p.phrase("TIMESTAMP", "AS", "OF"):
		t.asOf = p.typed(arrow.FixedWidthTypes.Timestamp_ns)
	}
}

func (p *parser) where(t *tableRef) {
	if p.Accept("WHERE") {
		t.where = p.typed(arrow.FixedWidthTypes.Boolean)
	}
}

// source is a table that a statement has looked up.
type source struct {
	*tableRef
	*snapshot.Definition
	Version int64
	// at picks the version that the statement means.
	at query.At
}

func (c *call) open(t *tableRef) (s source, err error) {
	s = source{tableRef: t, at: query.At{Table: t.text, Transaction: c.Transaction}}
	switch {
	case c.pin != nil && c.pin.Version != nil:
		s.at.Version = c.pin.Version
	case t.version != nil && c.canEvaluate(t.version):
		s.at.Version, err = c.count(t.version)
	case t.asOf != nil && c.canEvaluate(t.asOf):
		s.at.AsOf, err = c.timestamp(t.asOf)
	}
	if err == nil {
		s.Definition, s.Version, err = c.db.Query.Definition(c.ctx, s.at)
	}
	return s, err
}

// qualifiers counts the first parts of a path that name the table and not a column, as the s
// of s.amount does. A column wins over the table's own name, but not over its alias.
func (s source) qualifiers(path []syntax.Identifier) int {
	isPrefix := func(parts []string) bool {
		return len(parts) < len(path) && slices.EqualFunc(parts, path[:len(parts)],
			func(part string, id syntax.Identifier) bool { return strings.EqualFold(part, id.Text) })
	}
	if s.alias != "" && isPrefix([]string{s.alias}) {
		return 1
	}
	for i := range s.parts {
		if isPrefix(s.parts[i:]) && !hasColumn(s.Schema, path[0].Text) {
			return len(s.parts) - i
		}
	}
	return 0
}

func hasColumn(schema *snapshot.Schema, name string) bool {
	return slices.ContainsFunc(schema.Names(), func(known string) bool { return strings.EqualFold(known, name) })
}

// find returns the column or field that a Name node means.
func (s source) find(n *syntax.Node) (column.Column, error) {
	return column.Resolve(s.Schema.Fields(), n.Path[s.qualifiers(n.Path):])
}

// unbound returns an expression with its parameters, and with no table before its columns' names.
// It is nil for no expression.
func (c *call) unbound(s source, e *expression) *expr.Unbound {
	if e == nil {
		return nil
	}
	tree := e.Map(func(n *syntax.Node) {
		if n.Kind == syntax.Name {
			n.Path = n.Path[s.qualifiers(n.Path):]
		}
	})
	return c.withParams(tree)
}

// checkKeys finds an unknown column here, so that the error can give its position in the statement.
func (c *call) checkKeys(fields []column.Field, names ...name) error {
	for _, n := range names {
		if _, err := n.path().Find(fields); err != nil {
			return c.errorAt(n.offset, err)
		}
	}
	return nil
}
