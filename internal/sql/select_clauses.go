package sql

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/syntax"
	"flightd/internal/query"
)

// condition parses the clause that starts with a keyword, if that comes next.
func (p *parser) condition(keyword string) *syntax.Node {
	if !p.Accept(keyword) {
		return nil
	}
	return p.typed(arrow.FixedWidthTypes.Boolean).Node
}

func (p *parser) keyOrAll() *syntax.Node {
	if at := p.Peek().Offset; p.Accept("ALL") {
		return &syntax.Node{Kind: syntax.Star, Offset: at}
	}
	return p.expression().Node
}

// groupKeys parses one entry of GROUP BY, which may be several keys in parentheses.
func (p *parser) groupKeys() []*syntax.Node {
	if word := p.Peek(); p.phrase("ROLLUP", "(") || p.phrase("CUBE", "(") {
		p.FailAt(word.Offset, EngineError{strings.ToUpper(word.Text)})
	}
	key := p.keyOrAll()
	if key.Kind == syntax.Row {
		return key.Args
	}
	return []*syntax.Node{key}
}

func (p *parser) ordering() query.Ordering {
	o := query.Ordering{Tree: p.keyOrAll()}
	o.Descending = !p.Accept("ASC") && p.Accept("DESC")
	o.NullsFirst = p.Accept("NULLS") && p.oneOf("FIRST", "LAST") == "FIRST"
	return o
}

// orderAndLimits parses ORDER BY, and then LIMIT and OFFSET in either order, or the standard's OFFSET n ROWS FETCH FIRST n ROWS ONLY.
func (p *parser) orderAndLimits(q *selection) {
	if p.phrase("ORDER", "BY") {
		q.OrderBy = separated(p, p.ordering)
	}
	for range 2 {
		switch {
		case q.limit == nil && p.Accept("LIMIT"):
			if !p.Accept("ALL") && !p.Accept("NULL") {
				q.limit = p.typed(arrow.PrimitiveTypes.Int64)
			}
		case q.limit == nil && (p.phrase("FETCH", "FIRST") || p.phrase("FETCH", "NEXT")):
			if q.Limit = new(int64(1)); !p.Peek().Is("ROW") && !p.Peek().Is("ROWS") {
				q.Limit, q.limit = nil, p.typed(arrow.PrimitiveTypes.Int64)
			}
			p.oneOf("ROWS", "ROW")
			p.Require("ONLY")
		case q.skip == nil && p.Accept("OFFSET"):
			q.skip = p.typed(arrow.PrimitiveTypes.Int64)
			_ = p.Accept("ROWS") || p.Accept("ROW")
		}
	}
}
