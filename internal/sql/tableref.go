package sql

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/snapshot"
	"flightd/internal/table"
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
	for len(t.parts) > 1 && t.parts[0] == "" { // Tools spell out the nameless catalog and schema.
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
	table.Shape
	// at picks the version that the statement means.
	at table.DescribeRequest
}

func (c *call) open(t *tableRef) (s source, err error) {
	s = source{tableRef: t, at: table.DescribeRequest{Table: t.text, Transaction: c.Transaction}}
	switch {
	case c.pin != nil && c.pin.Version != nil:
		s.at.Version = c.pin.Version
	case t.version != nil && c.knows(t.version):
		s.at.Version, err = c.count(t.version)
	case t.asOf != nil && c.knows(t.asOf):
		s.at.AsOf, err = c.moment(t.asOf)
	}
	if err == nil {
		s.Shape, err = c.db.Shape(c.ctx, s.at)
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
func (s source) find(n *syntax.Node) (expr.Column, error) {
	return expr.Resolve(s.Schema.Fields(), n.Path[s.qualifiers(n.Path):])
}

// fragment returns an expression as package table takes it. Blanks stand for the text before it
// and for qualifiers, so that positions in errors are those of the statement.
func (c *call) fragment(s source, e *expression) string {
	var text strings.Builder
	done := 0
	blankTo := func(end int) {
		text.WriteString(strings.Repeat(" ", utf8.RuneCountInString(c.text[done:end])))
		done = end
	}
	blankTo(e.from)
	walk(e.Node, syntax.Name, func(n *syntax.Node) {
		if count := s.qualifiers(n.Path); count > 0 {
			text.WriteString(c.text[done:n.Offset])
			done = n.Offset
			tokens := syntax.NewParser(c.text[done:])
			for range 2 * count {
				tokens.Next()
			}
			blankTo(done + tokens.Peek().Offset)
		}
	})
	text.WriteString(c.text[done:e.to])
	return text.String()
}

// filter returns a table's WHERE and its parameters, or otherwise if it has none.
func (c *call) filter(s source, otherwise string) (string, []json.RawMessage) {
	if s.where == nil {
		return otherwise, nil
	}
	return c.fragment(s, s.where), c.paramsOf(s.where)
}

// checkKeys finds a wrong name ahead of package table, which could not say where it stands.
func (c *call) checkKeys(fields []expr.Field, names ...name) error {
	for _, n := range names {
		if _, err := expr.FindColumn(fields, n.text); err != nil {
			return c.errorAt(n.offset, err)
		}
	}
	return nil
}
