package sql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/dml"
	"flightd/internal/dml/clause"
	"flightd/internal/expr/syntax"
	"flightd/internal/ingest"
	"flightd/internal/query"
	"flightd/internal/sql/report"
	"flightd/internal/vec"
)

// merge is MERGE INTO, from a table, a SELECT or VALUES.
type merge struct {
	into *tableRef
	from *fromItem
	// rows is set for VALUES, of which from has only the names.
	rows    [][]*expression
	on      *syntax.Node
	clauses []clause.Clause
	// addColumns is Delta's WITH SCHEMA EVOLUTION.
	addColumns bool
}

func (p *parser) merge() (command, report.Form) {
	m := &merge{addColumns: p.phrase("WITH", "SCHEMA", "EVOLUTION")}
	p.Require("INTO")
	m.into = p.table()
	m.into.alias = cmp.Or(p.tableAlias(), m.into.parts[len(m.into.parts)-1])
	p.Require("USING")
	if offset := p.Peek().Offset; p.phrase("(", "VALUES") {
		m.rows = separated(p, func() []*expression { return enclosed(p, p.expression) })
		p.Require(")")
		m.from = &fromItem{TableName: query.TableName{Alias: p.alias()}, offset: offset}
		if !p.Peek().Is("(") {
			p.Expected("an alias and the names of the columns, as in s(id, n)")
		}
		m.from.columns = enclosed(p, p.column)
	} else {
		m.from = p.fromItem()
	}
	if strings.EqualFold(m.sourceAlias(), m.into.alias) {
		p.refuse(m.from.offset, "the table and the source are both called %q; give one of them an alias", m.into.alias)
	}
	for _, row := range m.rows {
		if len(row) != len(m.from.columns) {
			p.refuse(row[0].from, "there are %d values for the source's %d columns", len(row), len(m.from.columns))
		}
	}
	if p.Accept("USING") {
		m.on = m.equate(enclosed(p, p.column))
	} else {
		p.Require("ON")
		m.on = p.typed(arrow.FixedWidthTypes.Boolean).Node
	}
	m.clauses = clause.Parse(p.Parser, func() *syntax.Node { return p.expression().Node })
	return m, report.Merged
}

// equate returns the ON that USING (columns) stands for.
func (m *merge) equate(columns []name) *syntax.Node {
	terms := make([]*syntax.Node, len(columns))
	for i, c := range columns {
		terms[i] = &syntax.Node{Kind: syntax.Compare, Text: "=", Offset: c.offset}
		for _, alias := range []string{m.into.alias, m.sourceAlias()} {
			terms[i].Args = append(terms[i].Args, &syntax.Node{Kind: syntax.Name, Offset: c.offset, Path: []syntax.Identifier{{Text: alias}, {Text: c.text}}})
		}
	}
	return clause.Joined(syntax.And, terms)
}

func (m *merge) sourceAlias() string {
	if parts := m.from.Parts; m.from.Alias == "" && parts != nil {
		return parts[len(parts)-1]
	}
	return cmp.Or(m.from.Alias, "source")
}

func (m *merge) run(c *call) (any, error) {
	table, err := c.open(m.into)
	if err != nil {
		return nil, err
	}
	rows, err := m.source(c, table)
	if err != nil {
		return nil, err
	}
	return c.db.DML.Put(c.ctx, dml.PutRequest{Write: c.replacing(), Mode: dml.Merge, Options: ingest.Options{AddColumns: m.addColumns}, Match: dml.Match{
		On: m.on, Clauses: m.clauses, TableAlias: m.into.alias, SourceAlias: m.sourceAlias(), Text: *c.withParams(m.on),
	}}, rows)
}

func (m *merge) source(c *call, table source) (vec.Stream, error) {
	if m.rows == nil {
		all := &selection{from: m.from, offset: m.from.offset}
		all.Items = []query.Item{{Tree: &syntax.Node{Kind: syntax.Star, Offset: m.from.offset}}}
		result, err := all.open(c, nil)
		if err != nil {
			return vec.Stream{}, err
		}
		return result.Stream, nil
	}
	columns := make([]target, len(m.from.columns))
	for i, name := range m.from.columns {
		// A column has the type that all its values convert to, which is that of their coalesce.
		cells := &syntax.Node{Kind: syntax.Call, Text: "coalesce", Offset: m.rows[0][i].from}
		for _, row := range m.rows {
			cells.Args = append(cells.Args, row[i].Node)
		}
		common, err := c.withParams(cells).Compile(nil)
		if err != nil {
			return vec.Stream{}, err
		}
		columns[i].Field = column.Field{Name: name.text, Type: common.Type()}
		// Strings and nulls have no type of their own, so '2025-01-31' is a date where the table's column is.
		if at, err := table.Schema.Find(name.text); err == nil && slices.Contains([]arrow.Type{arrow.STRING, arrow.NULL}, common.Type().ID()) {
			columns[i].Type = table.Schema.Fields()[at].Type
		}
	}
	return c.values(m.rows, columns, nil)
}

// assigned pairs the values in the statement with the names of the table's columns that they are likely meant for.
func (m *merge) assigned() (all []assignment) {
	add := func(column string, value *syntax.Node) {
		all = append(all, assignment{name{text: column}, &expression{Node: value}})
	}
	for _, row := range m.rows {
		for i, cell := range row {
			add(m.from.columns[i].text, cell.Node)
		}
	}
	for i := 0; m.from.query != nil && i < len(m.from.query.Items); i++ {
		add(m.from.query.Items[i].Alias, m.from.query.Items[i].Tree)
	}
	for _, c := range m.clauses {
		for i, column := range c.Columns[:min(len(c.Columns), len(c.Values))] {
			add(column.Path[len(column.Path)-1].Text, c.Values[i])
		}
	}
	return all
}
