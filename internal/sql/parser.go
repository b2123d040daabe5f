package sql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
)

// parser builds a statement. After an error it sees only the end of the text, so every loop stops.
type parser struct {
	*syntax.Parser
	*statement
	// current is the innermost SELECT, or nil, and depth counts those around the parser.
	current *selection
	depth   int
	// named has the SELECTs that WITH has named for this one.
	named []fromItem
}

func newParser(text string) *parser {
	p := &parser{Parser: syntax.NewParser(text), statement: &statement{text: text}}
	p.Subquery = func() int {
		q := p.subquery()
		p.subqueries = append(p.subqueries, q)
		return len(p.subqueries) - 1
	}
	return p
}

func (p *parser) refuse(offset int, format string, args ...any) {
	p.FailAt(offset, fmt.Errorf(format, args...))
}

func (p *parser) atEnd() bool { return p.Peek().Kind == syntax.TokenEnd }

func (p *parser) atLast() bool { return p.atEnd() || p.Peek().Is(";") }

// phrase moves past some keywords if all of them come next, and otherwise past none. So no
// word needs to be reserved for it.
func (p *parser) phrase(words ...string) bool {
	ahead := *p.Parser
	for _, word := range words {
		if !ahead.Accept(word) {
			return false
		}
	}
	*p.Parser = ahead
	return true
}

// oneOf requires one of some keywords, and returns it.
func (p *parser) oneOf(words ...string) string {
	if i := slices.IndexFunc(words, p.Accept); i >= 0 {
		return words[i]
	}
	hint := ""
	if p.Peek().Kind == syntax.TokenWord && len(words) > 1 {
		hint = fault.Hint(p.Peek().Text, words)
	}
	p.Expected(strings.Join(words, " or ") + hint)
	return ""
}

// separated parses items with commas between them.
func separated[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.Accept(",") {
		items = append(items, item())
	}
	return items
}

// enclosed is separated within parentheses.
func enclosed[T any](p *parser, item func() T) []T {
	p.Require("(")
	items := separated(p, item)
	if !p.Accept(")") {
		p.Expected(`"," or ")"`)
	}
	return items
}

// listed is separated with or without parentheses.
func listed[T any](p *parser, item func() T) []T {
	if p.Peek().Is("(") {
		return enclosed(p, item)
	}
	return separated(p, item)
}

func isName(t syntax.Token) bool { return t.Kind == syntax.TokenWord || t.Kind == syntax.TokenQuoted }

// name is a name and its offset in the statement.
type name struct {
	text   string
	offset int
	// fields leads on from a struct column to one of its fields, in a key.
	fields []string
}

func (p *parser) name(what string) name {
	if !isName(p.Peek()) {
		p.Expected("the name of " + what)
	}
	token := p.Next()
	return name{text: token.Text, offset: token.Offset}
}

func (p *parser) column() name { return p.name("a column") }

// path parses names with dots between them.
func (p *parser) path(what string) (parts []string, offset int) {
	first := p.name(what)
	for parts = []string{first.text}; p.Accept("."); {
		parts = append(parts, p.name(what).text)
	}
	return parts, first.offset
}

// key parses a column, or a field of a struct.
func (p *parser) key() name {
	parts, offset := p.path("a column")
	return name{parts[0], offset, parts[1:]}
}

func (n name) path() column.Path { return append(column.Path{n.text}, n.fields...) }

func paths(names []name) []column.Path {
	all := make([]column.Path, len(names))
	for i, n := range names {
		all[i] = n.path()
	}
	return all
}

func texts(names []name) []string {
	all := make([]string, len(names))
	for i, n := range names {
		all[i] = n.text
	}
	return all
}

// clauseWords are the words that may not stand unquoted as an alias.
var clauseWords = strings.Fields("FROM WHERE LIMIT SET JOIN INNER LEFT RIGHT FULL CROSS NATURAL GROUP ORDER HAVING UNION INTERSECT EXCEPT OFFSET FETCH USING ON")

// alias parses the other name of a column or a table, if one comes next.
func (p *parser) alias() string {
	if p.Accept("AS") || isName(p.Peek()) && !slices.ContainsFunc(clauseWords, p.Peek().Is) {
		return p.name("an alias").text
	}
	return ""
}

// tableAlias is alias, but refuses a word that another name follows: in "t WHER a = 1", WHER is a typo.
func (p *parser) tableAlias() string {
	word := p.Peek()
	alias := p.alias()
	if next := p.Peek(); alias != "" && !word.Is("AS") && isName(next) && !slices.ContainsFunc(clauseWords, next.Is) {
		p.refuse(word.Offset, "unexpected %q%s", alias, fault.Hint(alias, []string{"WHERE", "SET", "LIMIT"}))
	}
	return alias
}

// expression is a tree, with its place in the text and among the parameters.
type expression struct {
	*syntax.Node
	from, to             int
	firstParam, endParam int
	// want is the type of the value, where the grammar fixes it.
	want arrow.DataType
	// selection is the SELECT whose columns it may name, or nil.
	selection *selection
}

func (p *parser) expression() *expression {
	if slices.ContainsFunc([]string{"FROM", "WHERE", "DISTINCT"}, p.Peek().Is) {
		p.Expected("a column or a value")
	}
	e := &expression{from: p.Peek().Offset, firstParam: p.Params, selection: p.current}
	e.Node = p.Expression()
	if p.Err() == nil && len(p.subqueries) > 0 { // Only then is the tree's depth bounded.
		for n := range e.All() {
			if n.Kind == syntax.In && len(n.Args) == 2 && n.Args[1].Kind == syntax.Subquery {
				p.subqueries[n.Args[1].Index].afterIn = true
			}
		}
	}
	if e.to, e.endParam = p.Peek().Offset, p.Params; e.endParam > e.firstParam {
		p.parameterized = append(p.parameterized, e)
	}
	return e
}

func (p *parser) typed(want arrow.DataType) *expression {
	e := p.expression()
	e.want = want
	return e
}
