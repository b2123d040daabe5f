package sql

import (
	"flightd/internal/ddl"
	"flightd/internal/expr/syntax"
	"flightd/internal/snapshot"
	"flightd/internal/sql/report"
)

// comment parses COMMENT ON TABLE and COMMENT ON COLUMN, which are alterations.
func (p *parser) comment() (command, report.Form) {
	p.Require("ON")
	if p.oneOf("TABLE", "COLUMN") == "TABLE" {
		a := &alteration{tableRef: p.table()}
		p.Require("IS")
		a.commentOnTable(p.commentText())
		return a, report.Written
	}
	parts, offset := p.path("a column")
	last := len(parts) - 1
	if last == 0 {
		p.refuse(offset, "name the column with its table, as in sales.amount")
	}
	a := &alteration{tableRef: p.tableNamed(parts[:last], offset), named: []name{{text: parts[last], offset: offset}}}
	p.Require("IS")
	a.request.Comments = []ddl.Comment{{Column: parts[last], Text: p.commentText()}}
	return a, report.Written
}

func (a *alteration) commentOnTable(text string) {
	a.request.Properties = snapshot.PropertyChanges{"comment": text}
}

// commentText parses a string, or NULL for no comment.
func (p *parser) commentText() string {
	if p.Accept("="); p.Accept("NULL") {
		return ""
	} else if p.Peek().Kind != syntax.TokenString {
		p.Expected("the comment in single quotes, or NULL")
	}
	return p.Next().Text
}
