package sql

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/inspect"
	"flightd/internal/sql/catalog"
	"flightd/internal/sql/report"
)

// showTables is SHOW TABLES.
type showTables struct {
	schema  *string
	pattern *expression
}

func (p *parser) show() (command, report.Form) {
	switch p.oneOf("TABLES", "SCHEMAS", "TBLPROPERTIES") {
	case "TBLPROPERTIES":
		return p.showProperties(), report.PropertyList
	case "SCHEMAS":
		return showSchemas{p.like()}, report.SchemaList
	}
	var s showTables
	if p.Accept("IN") || p.Accept("FROM") {
		s.schema = new(p.schemaName())
	}
	s.pattern = p.like()
	return s, report.TableList
}

// like parses the pattern of a SHOW, if one comes next.
func (p *parser) like() *expression {
	if !p.Accept("LIKE") {
		return nil
	}
	return p.typed(arrow.BinaryTypes.String)
}

// matcher returns the test of such a pattern. With none, every name matches.
func (c *call) matcher(pattern *expression) (func(string) bool, error) {
	if pattern == nil {
		return catalog.Like("%")
	}
	one, err := c.notNull(pattern, pattern.want)
	if err != nil {
		return nil, err
	}
	return catalog.Like(one.ValueStr(0))
}

func (s showTables) run(c *call) (any, error) {
	matches, err := c.matcher(s.pattern)
	if err != nil {
		return nil, err
	}
	rows := []map[string]any{}
	for _, t := range c.db.Inspect.List(c.ctx) {
		if schema, name := catalog.SplitName(t.Name); matches(name) && (s.schema == nil || strings.EqualFold(*s.schema, schema)) {
			rows = append(rows, map[string]any{"schema": schema, "name": name, "rows": t.Rows, "bytes": t.Bytes})
		}
	}
	return map[string]any{"tables": rows}, nil
}

// description is DESCRIBE. The statement's form says of what.
type description struct {
	*tableRef
	limit *expression
	keys  []name
}

func (p *parser) describe() (command, report.Form) {
	shown := report.ColumnList
	// Each of these words may also be the name of the table.
	ahead := *p.Parser
	if first, second := ahead.Next(), ahead.Next(); isName(first) && isName(second) && !ahead.Peek().Is("AS") {
		aspect := p.oneOf("TABLE", "DETAIL", "HISTORY", "CLUSTERING")
		shown = map[string]report.Form{"TABLE": report.ColumnList, "DETAIL": report.Detail, "HISTORY": report.History, "CLUSTERING": report.Clustering}[aspect]
	}
	d := &description{tableRef: p.table()}
	switch shown {
	case report.History:
		if p.Accept("LIMIT") {
			d.limit = p.typed(arrow.PrimitiveTypes.Int64)
		}
	case report.Clustering:
		if p.Peek().Is("(") {
			d.keys = enclosed(p, p.key)
		}
		p.where(d.tableRef)
	default:
		p.timeTravel(d.tableRef)
	}
	return d, shown
}

func (d *description) run(c *call) (any, error) {
	s, err := c.open(d.tableRef)
	if err != nil {
		return nil, err
	}
	switch c.form {
	case report.History:
		r := inspect.HistoryRequest{Table: d.text}
		if d.limit != nil {
			if r.Limit, err = c.count(d.limit); err != nil {
				return nil, err
			}
		}
		return c.db.Inspect.History(c.ctx, r)
	case report.Clustering:
		if err := c.checkKeys(s.Schema.Fields(), d.keys...); err != nil {
			return nil, err
		}
		return c.db.Inspect.Quality(c.ctx, inspect.LayoutRequest{Table: d.text, Columns: paths(d.keys), Where: c.unbound(s, s.where)}, inspect.Files)
	}
	return c.db.Inspect.Describe(c.ctx, s.at)
}
