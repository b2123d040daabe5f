package sql

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/ddl"
)

// alteration is ALTER TABLE, which makes one change.
type alteration struct {
	*tableRef
	request ddl.Alteration
	// named lists the columns that the table must have.
	named []name
}

func (p *parser) alter() (command, form) {
	p.Require("TABLE")
	a := &alteration{tableRef: p.table()}
	switch p.oneOf("CLUSTER", "SET", "UNSET", "ADD", "RENAME", "DROP", "ALTER") {
	case "CLUSTER":
		a.named = p.clusterBy()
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
		if a.request.Add = listed(p, p.columnDefinition); slices.ContainsFunc(a.request.Add, func(f arrow.Field) bool { return !f.Nullable }) {
			p.refuse(at, "a new column cannot be NOT NULL, as the rows that exist have no value for it")
		}
	case "RENAME":
		p.Require("COLUMN")
		a.named = []name{p.column()}
		p.Require("TO")
		a.request.Rename = []ddl.Rename{{From: a.named[0].text, To: p.column().text}}
	case "DROP":
		_ = p.Accept("COLUMN") || p.Accept("COLUMNS")
		a.named = listed(p, p.column)
		a.request.Drop = texts(a.named)
	case "ALTER":
		p.Accept("COLUMN")
		a.named = []name{p.column()}
		p.phrase("SET", "DATA")
		p.Require("TYPE")
		a.request.Widen = []arrow.Field{{Name: a.named[0].text, Type: p.dataType(0), Nullable: true}}
	}
	return a, written
}

func (a *alteration) run(c *call) (any, error) {
	s, err := c.open(a.tableRef)
	if err == nil {
		err = c.checkKeys(s.Schema.Fields(), a.named...)
	}
	if err != nil {
		return nil, err
	}
	return c.db.DDL.Alter(c.ctx, c.write(), a.request)
}
