package sql

import (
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
	// changesFrom is the first version of table_changes, and otherwise nil.
	changesFrom *expression
	// index is its place among the statement's tables. selected is set if it stands in a FROM clause of a SELECT.
	index    int
	selected bool
}

func (p *parser) table() *tableRef {
	return p.tableNamed(p.path("a table"))
}

// withoutEmptySchema shortens a name for which a tool wrote an empty catalog and schema: ""."".sales.
func withoutEmptySchema(parts []string) []string {
	for len(parts) > 1 && parts[0] == "" {
		parts = parts[1:]
	}
	return parts
}

func (p *parser) tableNamed(parts []string, offset int) *tableRef {
	t := &tableRef{index: len(p.tables)}
	t.parts, t.offset = withoutEmptySchema(parts), offset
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

// at returns the version that a statement means of a table.
func (c *call) at(t *tableRef) (at query.At, err error) {
	at = query.At{Table: t.text, Transaction: c.Transaction}
	switch {
	case t.version != nil && c.canEvaluate(t.version):
		at.Version, err = c.count(t.version)
	case t.asOf != nil && c.canEvaluate(t.asOf):
		at.AsOf, err = c.timestamp(t.asOf)
	}
	return at, err
}

func (c *call) open(t *tableRef) (s source, err error) {
	s = source{tableRef: t}
	if s.at, err = c.at(t); err == nil {
		s.Definition, s.Version, err = c.db.Query.Definition(c.ctx, s.at)
	}
	return s, err
}

// qualifiers counts the first parts of a path that name the table and not a column.
func (s source) qualifiers(path []syntax.Identifier) int {
	return query.TableName{Parts: s.parts, Alias: s.alias}.Qualifiers(s.Schema.Fields(), path)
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
