package sql

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/table"
)

// alteration is ALTER TABLE, which makes one change.
type alteration struct {
	*tableRef
	request table.AlterRequest
	// named lists the columns that the table must have.
	named      []name
	add, widen []arrow.Field
}

func (p *parser) alter() (command, form) {
	p.Require("TABLE")
	a := &alteration{tableRef: p.table()}
	switch p.oneOf("CLUSTER", "SET", "UNSET", "ADD", "RENAME", "DROP", "ALTER") {
	case "CLUSTER":
		a.named = p.clusterBy()
		a.request.ClusterBy = texts(a.named)
	case "SET":
		p.Require("TBLPROPERTIES")
		a.request.Properties = p.properties(p.property)
	case "UNSET":
		p.Require("TBLPROPERTIES")
		a.request.Properties = p.properties(p.defaultProperty)
	case "ADD":
		_ = p.Accept("COLUMN") || p.Accept("COLUMNS")
		at := p.Peek().Offset
		if a.add = listed(p, p.columnDefinition); slices.ContainsFunc(a.add, func(f arrow.Field) bool { return !f.Nullable }) {
			p.refuse(at, "a new column cannot be NOT NULL, as the rows that exist have no value for it")
		}
	case "RENAME":
		p.Require("COLUMN")
		a.named = []name{p.column()}
		p.Require("TO")
		a.request.RenameColumns = table.Pairs{{Name: a.named[0].text, Text: p.column().text}}
	case "DROP":
		_ = p.Accept("COLUMN") || p.Accept("COLUMNS")
		a.named = listed(p, p.column)
		a.request.DropColumns = texts(a.named)
	case "ALTER":
		p.Accept("COLUMN")
		a.named = []name{p.column()}
		p.phrase("SET", "DATA")
		p.Require("TYPE")
		a.widen = []arrow.Field{{Name: a.named[0].text, Type: p.dataType(0), Nullable: true}}
	}
	return a, written
}

func (a *alteration) run(c *call) (any, error) {
	s, err := c.open(a.tableRef)
	if err == nil {
		err = c.checkKeys(s.Schema.Fields(), a.named...)
	}
	r := a.request
	if r.Write = c.write(); err == nil && a.add != nil {
		r.AddColumns.Schema, err = encode(a.add)
	}
	if err == nil && a.widen != nil {
		r.WidenColumns.Schema, err = encode(a.widen)
	}
	if err != nil {
		return nil, err
	}
	return c.db.Alter(c.ctx, r)
}
