package sql

import (
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/syntax"
	"flightd/internal/query"
)

// selection is a SELECT.
type selection struct {
	items []item
	// from is nil where there is no table, and so one row.
	from  *tableRef
	limit *expression
}

// item is one entry of a select list: a *, a COUNT(*) or an expression.
type item struct {
	name
	star, count bool
	// qualifier is the table before a *.
	qualifier []syntax.Identifier
	value     *expression
	alias     string
}

func (p *parser) query() *selection {
	q := &selection{items: separated(p, p.item)}
	if p.Accept("FROM") {
		q.from = p.table()
		p.timeTravel(q.from)
		if q.from.alias = p.tableAlias(); p.Peek().Is(",") {
			p.FailAt(p.Peek().Offset, needsEngine("joins"))
		}
		p.where(q.from)
	} else if slices.ContainsFunc(q.items, func(it item) bool { return it.value == nil }) {
		p.Expected("FROM")
	}
	if p.Accept("LIMIT") {
		q.limit = p.typed(arrow.PrimitiveTypes.Int64)
	}
	return q
}

// subquery parses a SELECT, which may be in parentheses.
func (p *parser) subquery() *selection {
	enclosed := p.Accept("(")
	p.Require("SELECT")
	q := p.query()
	if enclosed {
		p.Require(")")
	}
	return q
}

func (p *parser) item() (it item) {
	it.offset = p.Peek().Offset
	if it.qualifier, it.star = p.star(); it.star {
		return it
	}
	if !p.phrase("COUNT", "(", "*", ")") {
		it.value = p.expression()
		it.text = strings.TrimSpace(p.text[it.offset:it.value.to])
	}
	if it.count = it.value == nil || countsNumber(it.value.Node); it.count {
		it.text, it.value = "count", nil
	}
	it.alias = p.alias()
	return it
}

// countsNumber recognises COUNT(1).
func countsNumber(n *syntax.Node) bool {
	return n.Kind == syntax.Call && strings.EqualFold(n.Text, "count") && len(n.Args) == 1 && n.Args[0].Kind == syntax.Number
}

// star moves past a * and the names before it, if those come next.
func (p *parser) star() (qualifier []syntax.Identifier, found bool) {
	ahead := *p.Parser
	for isName(ahead.Peek()) {
		if qualifier = append(qualifier, syntax.Identifier{Text: ahead.Next().Text}); !ahead.Accept(".") {
			return nil, false
		}
	}
	if !ahead.Accept("*") {
		return nil, false
	}
	*p.Parser = ahead
	return qualifier, true
}

func (q *selection) run(c *call) (any, error) {
	result, err := q.open(c, nil)
	if err != nil {
		return nil, err
	}
	result.Outcome = struct {
		Ticket  Ticket `json:"ticket"`
		Version int64  `json:"version,omitempty"`
	}{result.Ticket, result.Version}
	return result, nil
}

// plan binds the query and returns its scan. Targets, if any, are the columns that it fills.
func (q *selection) plan(c *call, targets []target) (p *projection, r query.Request, err error) {
	var s source
	if q.from != nil {
		if s, err = c.open(q.from); err != nil {
			return nil, r, err
		}
		r = query.Request{At: s.at, Where: c.unbound(s, s.where)}
	}
	if p, err = c.project(s, q.items, targets); err != nil {
		return nil, r, err
	}
	if q.limit != nil && c.canEvaluate(q.limit) {
		p.limit, err = c.count(q.limit)
	}
	if r.Columns = p.reads; !p.counts {
		r.Limit = p.limit
	}
	if c.pin != nil {
		r.Part = c.pin.Part
	}
	return p, r, err
}

// open plans the query's scan, and reads nothing yet.
func (q *selection) open(c *call, targets []target) (*Result, error) {
	p, request, err := q.plan(c, targets)
	if err != nil {
		return nil, err
	}
	result := &Result{Close: func() {}, Ticket: Ticket{SQL: c.text, Options: Options{Params: c.encodedParams(), Transaction: c.Transaction}}}
	if q.from == nil {
		result.Stream, result.Rows = p.single(func() (int64, error) { return 1, nil })
		return result, nil
	}
	scan, err := c.db.Query.Scan(c.ctx, request)
	if err != nil {
		return nil, err
	}
	version, part := scan.PartOf(0, 1)
	result.Close, result.Version, result.Ticket.Pin = scan.Close, scan.Version(), &Pin{version, part}
	rows := scan.Stream(c.ctx)
	if !p.counts {
		result.Stream, result.Rows = p.apply(rows), scan.Rows()
		return result, nil
	}
	result.Stream, result.Rows = p.single(func() (n int64, err error) {
		if known := scan.Rows(); known >= 0 {
			return known, nil
		}
		err = rows.Each(func(batch arrow.RecordBatch) error {
			n += batch.NumRows()
			return nil
		})
		return n, err
	})
	return result, nil
}

// explain is EXPLAIN SELECT.
type explain struct{ *selection }

func (p *parser) explain() (command, form) {
	p.Require("SELECT")
	q := p.query()
	if q.from == nil {
		p.FailAt(p.Peek().Offset, errors.New("EXPLAIN needs a SELECT with a FROM"))
	}
	return explain{q}, explained
}

func (e explain) run(c *call) (any, error) {
	_, request, err := e.plan(c, nil)
	if err != nil {
		return nil, err
	}
	return c.db.Query.Explain(c.ctx, request)
}
