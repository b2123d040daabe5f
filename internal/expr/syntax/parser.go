package syntax

import (
	"errors"
	"fmt"
	"strings"
)

// Parser reads one source from left to right. After its first error it stands at the end of
// the source and keeps that error, so callers need check only Err.
type Parser struct {
	// Subquery parses a SELECT, at whose first word the parser stands, and returns its Index. If it is nil,
	// subqueries are refused.
	Subquery func() int
	// Params counts the ? marks so far.
	Params int

	source   string
	token    Token
	depth    int
	lastWhen int // see whenFollows
	err      error
}

// NewParser returns a parser at the first token of source.
func NewParser(source string) *Parser {
	p := &Parser{source: source}
	p.Next()
	return p
}

// Parse parses a source that is exactly one expression.
func Parse(source string) (*Node, error) {
	p := NewParser(source)
	if p.token.Kind == TokenEnd {
		p.fail("the expression is empty")
	}
	tree := p.Expression()
	if p.token.Kind != TokenEnd {
		p.Expected("an operator or the end")
	}
	return tree, p.err
}

// Err returns the first error, with its position.
func (p *Parser) Err() error { return p.err }

// Peek returns the token at which the parser stands.
func (p *Parser) Peek() Token { return p.token }

// Next returns the token at which the parser stands, and moves past it.
func (p *Parser) Next() Token {
	token := p.token
	if p.token = scan(p.source, token.End); p.token.Kind == TokenBad {
		p.fail(p.token.Text)
	}
	return token
}

// Accept moves past a keyword or symbol, if that comes next.
func (p *Parser) Accept(text string) bool {
	found := p.token.Is(text)
	if found {
		p.Next()
	}
	return found
}

// Require moves past a keyword or symbol, or fails.
func (p *Parser) Require(text string) {
	if !p.Accept(text) {
		p.Expected(fmt.Sprintf("%q", text))
	}
}

// Expected fails, saying what should have come next.
func (p *Parser) Expected(what string) { p.fail("expected " + what) }

func (p *Parser) fail(message string) { p.FailAt(p.token.Offset, errors.New(message)) }

// FailAt fails with a cause that lies at a byte offset of the source.
func (p *Parser) FailAt(offset int, cause error) {
	if p.err == nil {
		p.err = ErrorAt(p.source, offset, cause)
	}
	p.token = Token{Offset: len(p.source), End: len(p.source)}
}

var tooDeep = fmt.Sprintf("the expression nests more than %d levels deep", MaxDepth)

// node keeps the tree's height in bounds, so that whoever walks it may recurse.
func (p *Parser) node(kind Kind, at Token, text string, args ...*Node) *Node {
	n := &Node{Kind: kind, Offset: at.Offset, Text: text, Args: args}
	for _, arg := range args {
		n.height = max(n.height, arg.height+1)
	}
	if n.height > MaxDepth {
		p.fail(tooDeep)
	}
	return n
}

// level is how tightly an operator binds. The order is that of PostgreSQL and DuckDB.
type level uint8

const (
	levelNone level = iota
	levelOr
	levelAnd
	levelNot
	levelIs
	levelCompare
	levelMatch
	levelConcat
	levelSum
	levelProduct
	levelZone
	levelSign
	levelCast
	levelPart
)

var infixLevels = map[string]level{
	"OR": levelOr, "AND": levelAnd, "IS": levelIs,
	"=": levelCompare, "==": levelCompare, "<>": levelCompare, "!=": levelCompare, "<=>": levelCompare,
	"<": levelCompare, "<=": levelCompare, ">": levelCompare, ">=": levelCompare,
	"NOT": levelMatch, "BETWEEN": levelMatch, "IN": levelMatch, "LIKE": levelMatch, "ILIKE": levelMatch,
	"||": levelConcat, "+": levelSum, "-": levelSum, "*": levelProduct, "/": levelProduct, "%": levelProduct,
	"::": levelCast, "[": levelPart, ".": levelPart,
}

func infixLevel(t Token) level {
	if t.Kind != TokenWord && t.Kind != TokenSymbol {
		return levelNone
	}
	return infixLevels[strings.ToUpper(t.Text)]
}

// nextLevel returns the level of the operator at which the parser stands.
func (p *Parser) nextLevel() level {
	if p.token.Is("AT") && p.after(p.token).Is("TIME") {
		return levelZone
	}
	return infixLevel(p.token)
}

// Expression parses an expression, and stops at the first token that cannot continue it.
// The tree means nothing if Err is then set.
func (p *Parser) Expression() *Node { return p.tighterThan(levelNone) }

func (p *Parser) tighterThan(floor level) *Node {
	if p.depth > MaxDepth {
		p.fail(tooDeep)
		return &Node{}
	}
	p.depth++
	left := p.operand()
	for next := p.nextLevel(); next > floor; next = p.nextLevel() {
		left = p.infix(left, next)
	}
	p.depth--
	return left
}

func (p *Parser) infix(left *Node, at level) *Node {
	op := p.Next()
	switch at {
	case levelOr:
		return p.chain(Or, left, op, at)
	case levelAnd:
		return p.chain(And, left, op, at)
	case levelIs:
		return p.is(left, op)
	case levelCompare:
		return p.compare(left, op)
	case levelMatch:
		if op.Is("NOT") {
			if infixLevel(p.token) != levelMatch || p.token.Is("NOT") {
				p.Expected("BETWEEN, IN or LIKE")
			}
			return p.node(Not, op, "", p.match(left, p.Next()))
		}
		return p.match(left, op)
	case levelConcat:
		return p.node(Concat, op, "", left, p.tighterThan(at))
	case levelCast:
		return p.node(Cast, op, p.TypeName(), left)
	case levelZone:
		p.Require("TIME")
		p.Require("ZONE")
		return p.node(Call, op, AtTimeZone, left, p.tighterThan(at))
	case levelPart:
		return p.part(left, op)
	}
	return p.node(Arithmetic, op, op.Text, left, p.tighterThan(at))
}

func (p *Parser) chain(kind Kind, first *Node, op Token, at level) *Node {
	args := []*Node{first, p.tighterThan(at)}
	for p.Accept(op.Text) {
		args = append(args, p.tighterThan(at))
	}
	return p.node(kind, op, "", args...)
}

func (p *Parser) compare(left *Node, op Token) *Node {
	kind := Compare
	switch op.Text {
	case "==":
		op.Text = "="
	case "!=":
		op.Text = "<>"
	case "<=>": // Spark's IS NOT DISTINCT FROM
		kind, op.Text = Is, ""
	}
	n := p.node(kind, op, op.Text, left, p.tighterThan(levelCompare))
	if infixLevel(p.token) == levelCompare {
		p.fail("comparisons do not chain: join them with AND, or use BETWEEN")
	}
	return n
}

func (p *Parser) is(left *Node, op Token) *Node {
	negated := p.Accept("NOT")
	right := p.keywordValue()
	if right == nil {
		if !p.Accept("DISTINCT") {
			p.Expected("NULL, TRUE, FALSE or DISTINCT FROM")
		}
		p.Require("FROM")
		negated, right = !negated, p.tighterThan(levelIs)
	}
	n := p.node(Is, op, "", left, right)
	if negated {
		return p.node(Not, op, "", n)
	}
	return n
}

func (p *Parser) match(left *Node, op Token) *Node {
	if op.Is("IN") {
		p.Require("(")
		if query := p.subquery(); query != nil {
			return p.node(In, op, "", left, query)
		}
		return p.node(In, op, "", p.list([]*Node{left}, ")")...)
	}
	args := []*Node{left, p.tighterThan(levelMatch)}
	if op.Is("BETWEEN") {
		p.Require("AND")
		return p.node(Between, op, "", append(args, p.tighterThan(levelMatch))...)
	}
	if p.Accept("ESCAPE") {
		args = append(args, p.tighterThan(levelMatch))
	}
	return p.node(Like, op, strings.ToUpper(op.Text), args...)
}
