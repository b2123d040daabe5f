package sql

import (
	"regexp"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
	"flightd/internal/inspect"
)

// Like returns the test for a pattern of names, which ignores letter case as table names do.
// In it % stands for any text, _ for any character, and a backslash escapes the next.
func Like(pattern string) (func(string) bool, error) {
	translated := likeParts.ReplaceAllStringFunc(pattern, func(part string) string {
		switch {
		case part == "%":
			return ".*"
		case part == "_":
			return "."
		case part != `\`:
			part = strings.TrimPrefix(part, `\`)
		}
		return regexp.QuoteMeta(part)
	})
	compiled, err := regexp.Compile("(?is)^" + translated + "$")
	if err != nil {
		return nil, fault.Invalid("the pattern %.80q cannot be used: %v", pattern, err)
	}
	return compiled.MatchString, nil
}

var likeParts = regexp.MustCompile(`(?s)\\?.`)

// showTables is SHOW TABLES.
type showTables struct {
	schema  *string
	pattern *expression
}

func (p *parser) show() (command, form) {
	switch p.oneOf("TABLES", "SCHEMAS", "TBLPROPERTIES") {
	case "TBLPROPERTIES":
		return p.showProperties(), propertyList
	case "SCHEMAS":
		return showSchemas{p.like()}, schemaList
	}
	var s showTables
	if p.Accept("IN") || p.Accept("FROM") {
		s.schema = new(p.schemaName())
	}
	s.pattern = p.like()
	return s, tableList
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
		return Like("%")
	}
	one, err := c.notNull(pattern, pattern.want)
	if err != nil {
		return nil, err
	}
	return Like(one.ValueStr(0))
}

func (s showTables) run(c *call) (any, error) {
	matches, err := c.matcher(s.pattern)
	if err != nil {
		return nil, err
	}
	rows := []map[string]any{}
	for _, t := range c.db.Inspect.List(c.ctx) {
		if schema, name := SplitName(t.Name); matches(name) && (s.schema == nil || strings.EqualFold(*s.schema, schema)) {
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

func (p *parser) describe() (command, form) {
	shown := columnList
	// Each of these words may also be the name of the table.
	ahead := *p.Parser
	if first, second := ahead.Next(), ahead.Next(); isName(first) && isName(second) && !ahead.Peek().Is("AS") {
		aspect := p.oneOf("TABLE", "DETAIL", "HISTORY", "CLUSTERING")
		shown = map[string]form{"TABLE": columnList, "DETAIL": detail, "HISTORY": history, "CLUSTERING": clustering}[aspect]
	}
	d := &description{tableRef: p.table()}
	switch shown {
	case history:
		if p.Accept("LIMIT") {
			d.limit = p.typed(arrow.PrimitiveTypes.Int64)
		}
	case clustering:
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
	case history:
		r := inspect.HistoryRequest{Table: d.text}
		if d.limit != nil {
			if r.Limit, err = c.count(d.limit); err != nil {
				return nil, err
			}
		}
		return c.db.Inspect.History(c.ctx, r)
	case clustering:
		if err := c.checkKeys(s.Schema.Fields(), d.keys...); err != nil {
			return nil, err
		}
		return c.db.Inspect.Quality(c.ctx, inspect.LayoutRequest{Table: d.text, Columns: paths(d.keys), Where: c.unbound(s, s.where)}, inspect.Files)
	}
	return c.db.Inspect.Describe(c.ctx, s.at)
}
