package sql

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/syntax"
	"flightd/internal/feed"
	"flightd/internal/query"
)

// tableChanges parses the arguments of table_changes: a table, its first version and any last one.
func (p *parser) tableChanges() *tableRef {
	if p.Peek().Kind != syntax.TokenString {
		p.Expected("a table's name in single quotes")
	}
	table := p.Next()
	t := &tableRef{name: name{text: table.Text, offset: table.Offset}, parts: []string{"table_changes"}, index: len(p.tables)}
	p.tables = append(p.tables, t)
	p.Require(",")
	if t.changesFrom = p.typed(arrow.PrimitiveTypes.Int64); p.Accept(",") {
		t.version = p.typed(arrow.PrimitiveTypes.Int64)
	}
	p.Require(")")
	return t
}

// changes returns the source for table_changes, up to the version that at picks.
func (c *call) changes(t *tableRef, at query.At, pin TablePin) (query.Source, error) {
	r := feed.Range{At: at}
	if pin.Part != nil {
		r.TableID = pin.Part.Table
	}
	if c.canEvaluate(t.changesFrom) {
		first, err := c.count(t.changesFrom)
		if err != nil {
			return nil, err
		}
		r.After = new(max(*first-1, 0))
	}
	source, err := feed.NewSource(c.db.Query, c.planner.Txn(), r)
	if err != nil {
		return nil, err
	}
	last := source.Last()
	c.seen.Tables[t.index] = TablePin{&last.Version, &query.Part{Count: 1, Table: last.Table}}
	return source, nil
}
