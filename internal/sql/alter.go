package sql

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/ddl"
	"flightd/internal/sql/catalog"
	"flightd/internal/sql/report"
)

// alteration is ALTER TABLE, which makes one change.
type alteration struct {
	*tableRef
	request ddl.Alteration
	// named lists the columns that the table must have.
	named []name
}

func (p *parser) alter() (command, report.Form) {
	p.Require("TABLE")
	a := &alteration{tableRef: p.table()}
	switch p.oneOf("CLUSTER", "SET", "UNSET", "ADD", "RENAME", "DROP", "ALTER", "COMMENT") {
	case "COMMENT":
		a.commentOnTable(p.commentText())
	case "CLUSTER":
		a.named, a.request.ClusterByAuto = p.clusterBy()
		a.request.ClusterBy = paths(a.named)
	case "SET":
		p.Require("TBLPROPERTIES")
		a.request.Properties = p.properties(p.property)
	case "UNSET":
		p.Require("TBLPROPERTIES")
		a.request.Properties = p.properties(p.defaultProperty)
	case "ADD":
		_ = p.Accept("COLUMN") || p.Accept("COLUMNS")
		at := p.Peek().Offset
		if a.request.Add = listed(p, p.addition); slices.ContainsFunc(a.request.Add, func(f arrow.Field) bool { return !f.Nullable }) {
			p.refuse(at, "a new column cannot be NOT NULL, as the rows that exist have no value for it")
		}
	case "RENAME":
		if p.oneOf("COLUMN", "TO") == "TO" {
			a.request.RenameTo = new(p.newTableName(a.text))
			break
		}
		a.named = []name{p.key()}
		p.Require("TO")
		a.request.Rename = []ddl.Rename{p.renaming(a.named[0])}
	case "DROP":
		_ = p.Accept("COLUMN") || p.Accept("COLUMNS")
		a.named = listed(p, p.key)
		for _, n := range a.named {
			a.request.Drop = append(a.request.Drop, n.spelled())
		}
	case "ALTER":
		p.Accept("COLUMN")
		a.named = []name{p.key()}
		p.columnChange(a, a.named[0].spelled())
	}
	return a, report.Written
}

// columnChange parses what follows ALTER COLUMN and its name.
func (p *parser) columnChange(a *alteration, column string) {
	if at := p.Peek().Offset; p.phrase("SET", "NOT", "NULL") {
		p.refuse(at, "NOT NULL can be dropped, but set only by CREATE TABLE")
	}
	p.phrase("SET", "DATA")
	switch p.oneOf("TYPE", "DROP", "COMMENT") {
	case "TYPE":
		a.request.Widen = []arrow.Field{p.typedField(column, 0)}
	case "DROP":
		p.Require("NOT")
		p.Require("NULL")
		a.request.DropNotNull = []string{column}
	case "COMMENT":
		a.request.Comments = []ddl.Comment{{Column: column, Text: p.commentText()}}
	}
}

// newTableName parses the name after RENAME TO. One with no schema stays in the table's.
func (p *parser) newTableName(old string) string {
	parts, _ := p.path("a table")
	name := strings.Join(parts, ".")
	if schema, _ := catalog.SplitName(old); name != "" && !strings.Contains(name, ".") {
		return catalog.JoinName(schema, name)
	}
	return strings.Join(withoutEmptySchema(parts), ".")
}

func (a *alteration) run(c *call) (any, error) {
	s, err := c.open(a.tableRef)
	if err == nil {
		err = c.checkParts(s.Schema, a.named)
	}
	if err != nil {
		return nil, err
	}
	return c.db.DDL.Alter(c.ctx, c.write(), a.request)
}
