package sql

import (
	"slices"
	"strings"

	"flightd/internal/expr/syntax"
	"flightd/internal/query"
	"flightd/internal/sql/report"
)

// maxSelectDepth bounds how deeply SELECTs nest in the text.
const maxSelectDepth = 64

// selection is a SELECT, less what needs the values of parameters or the tables.
type selection struct {
	query.Select
	offset int
	// from is nil where there is no table, and so one row.
	from        *fromItem
	limit, skip *expression
	// afterIn is set for a subquery whose rows are a set of values.
	afterIn bool
}

// fromItem is a table, or else a SELECT: in parentheses, or named by WITH.
type fromItem struct {
	query.TableName
	offset  int
	table   *tableRef
	query   *selection
	columns []name
}

func startsQuery(t syntax.Token) bool { return t.Is("SELECT") || t.Is("WITH") }

// subquery parses a SELECT, which may be in parentheses.
func (p *parser) subquery() *selection {
	outer, named := p.current, p.named
	q := &selection{offset: p.Peek().Offset}
	if p.depth++; p.depth > maxSelectDepth {
		p.refuse(q.offset, "SELECTs nest more than %d deep", maxSelectDepth)
	}
	if p.Accept("(") {
		q = p.subquery()
		p.Require(")")
		if slices.ContainsFunc([]string{"ORDER", "LIMIT", "OFFSET", "FETCH"}, p.Peek().Is) {
			q = &selection{offset: q.offset, from: &fromItem{offset: q.offset, query: q}}
			q.Items, p.current = []query.Item{{Tree: &syntax.Node{Kind: syntax.Star, Offset: q.offset}}}, q
			p.orderAndLimits(q)
		}
	} else {
		p.with()
		p.current = q
		p.Require("SELECT")
		p.selectClauses(q)
	}
	p.current, p.named, p.depth = outer, named, p.depth-1
	return q
}

// with parses any WITH clause, whose names hide tables until the end of its SELECT.
func (p *parser) with() {
	if !p.Accept("WITH") {
		return
	}
	separated(p, func() bool {
		name := p.name("a query")
		item := fromItem{TableName: query.TableName{Parts: []string{name.text}}}
		if p.Peek().Is("(") {
			item.columns = enclosed(p, p.column)
		}
		p.Require("AS")
		_ = p.Accept("MATERIALIZED") || p.phrase("NOT", "MATERIALIZED")
		p.Require("(")
		item.query = p.subquery()
		p.Require(")")
		p.named = append(slices.Clip(p.named), item)
		return true
	})
}

func (p *parser) selectClauses(q *selection) {
	if at := p.Peek().Offset; p.phrase("DISTINCT", "ON", "(") {
		p.refuse(at, "there is no DISTINCT ON: use GROUP BY, with arg_max or arg_min for the other columns")
	}
	q.Distinct = p.Accept("DISTINCT")
	for more := true; more; more = p.Accept(",") && !p.Peek().Is("FROM") { // The list may end in a comma.
		q.Items = append(q.Items, p.item())
	}
	if p.Accept("FROM") {
		if q.from = p.fromItem(); p.Peek().Is(",") {
			p.FailAt(p.Peek().Offset, EngineError{"joins"})
		}
	} else if slices.ContainsFunc(q.Items, func(it query.Item) bool { return it.Tree.Kind == syntax.Star }) {
		p.Expected("FROM")
	}
	q.Where = p.condition("WHERE")
	if p.phrase("GROUP", "BY") {
		q.GroupBy = slices.Concat(separated(p, p.groupKeys)...)
	}
	q.Having = p.condition("HAVING")
	p.orderAndLimits(q)
}

func (p *parser) item() query.Item {
	if star := p.star(); star != nil {
		return query.Item{Tree: star}
	}
	e := p.expression()
	it := query.Item{Tree: e.Node, Text: strings.TrimSpace(p.text[e.from:e.to])}
	if e.Kind == syntax.Call && strings.EqualFold(e.Text, "count") && len(e.Args) == 1 &&
		(e.Args[0].Kind == syntax.Star || e.Args[0].Kind == syntax.Number) {
		it.Text = "count"
	}
	it.Alias = p.alias()
	return it
}

// star parses a * and the names before it, if those come next.
func (p *parser) star() *syntax.Node {
	ahead, star := *p.Parser, &syntax.Node{Kind: syntax.Star, Offset: p.Peek().Offset}
	for isName(ahead.Peek()) {
		if star.Path = append(star.Path, syntax.Identifier{Text: ahead.Next().Text}); !ahead.Accept(".") {
			return nil
		}
	}
	if !ahead.Accept("*") {
		return nil
	}
	if *p.Parser = ahead; p.Accept("EXCLUDE") || p.Accept("EXCEPT") {
		if p.Peek().Is("(") {
			star.Args = enclosed(p, p.excluded)
		} else {
			star.Args = []*syntax.Node{p.excluded()}
		}
	}
	return star
}

func (p *parser) excluded() *syntax.Node {
	quoted := p.Peek().Kind == syntax.TokenQuoted
	name := p.column()
	return &syntax.Node{Kind: syntax.Name, Offset: name.offset, Path: []syntax.Identifier{{Text: name.text, Quoted: quoted}}}
}

func (p *parser) fromItem() *fromItem {
	f := &fromItem{}
	first := p.Peek()
	if p.Accept("(") {
		f.query = p.subquery()
		p.Require(")")
	} else if p.phrase("TABLE_CHANGES", "(") {
		f.table = p.tableChanges()
		f.Parts, f.table.selected = f.table.parts, true
	} else if named := p.namedQuery(); named != nil {
		*f = *named
	} else {
		f.table = p.table()
		f.Parts, f.table.selected = f.table.parts, true
		p.timeTravel(f.table)
	}
	if f.offset, f.Alias = first.Offset, p.tableAlias(); f.Alias != "" && p.Peek().Is("(") {
		f.columns = enclosed(p, p.column)
	}
	return f
}

// namedQuery parses a name that WITH gave, if one comes next.
func (p *parser) namedQuery() *fromItem {
	ahead := *p.Parser
	if first := ahead.Next(); isName(first) && !ahead.Peek().Is(".") {
		for _, item := range slices.Backward(p.named) {
			if strings.EqualFold(item.Parts[0], first.Text) {
				*p.Parser = ahead
				return &item
			}
		}
	}
	return nil
}

// explain is EXPLAIN SELECT.
type explain struct{ *selection }

func (p *parser) explain() (command, report.Form) { return explain{p.subquery()}, report.Explained }
