package syntax

import (
	"math"
	"slices"
)

// Words such as CASE, DISTINCT and WITH are not reserved: a column may have such a name. The tokens that
// follow tell which is meant. The parser never backtracks, which could take exponential time.

// after returns the token that follows t.
func (p *Parser) after(t Token) Token { return scan(p.source, t.End) }

// startsOperand reports whether an operand can start with t.
func (p *Parser) startsOperand(t Token) bool {
	switch {
	case t.Kind == TokenSymbol:
		return slices.ContainsFunc([]string{"(", "[", "{", "?", "+", "-"}, t.Is)
	case t.Is("NOT"):
		return infixLevel(p.after(t)) != levelMatch
	}
	return t.Kind != TokenEnd && infixLevel(t) == levelNone
}

// startsCase reports whether the word CASE, which the parser has just passed, is the keyword.
func (p *Parser) startsCase() bool {
	endsValue := slices.ContainsFunc([]string{"AS", "FROM", "WHERE", "THEN", "ELSE"}, p.token.Is)
	return p.token.Is("WHEN") || p.startsOperand(p.token) && !endsValue && p.whenFollows()
}

// whenFollows reports whether the rest of the source has a WHEN with a THEN after it. It scans the source
// once, and keeps the offset of the last such WHEN.
func (p *Parser) whenFollows() bool {
	if p.lastWhen == 0 {
		p.lastWhen = math.MinInt
		when := p.lastWhen
		for t := p.token; t.End > t.Offset; t = p.after(t) {
			if t.Is("WHEN") {
				when = t.Offset
			} else if t.Is("THEN") {
				p.lastWhen = when
			}
		}
	}
	return p.lastWhen > p.token.Offset
}

// startsSubquery reports whether the parser stands at the keyword SELECT or WITH.
func (p *Parser) startsSubquery() bool {
	switch {
	case p.token.Is("SELECT"):
		next := p.after(p.token)
		return p.startsOperand(next) || next.Is("*")
	case p.token.Is("WITH"):
		next := p.after(p.token)
		return next.Kind != TokenSymbol && p.startsOperand(next)
	}
	return false
}

// caseExpression parses what follows the keyword CASE.
func (p *Parser) caseExpression(word Token) *Node {
	kind, args := Case, []*Node(nil)
	if !p.token.Is("WHEN") {
		kind, args = SimpleCase, append(args, p.Expression())
	}
	p.Require("WHEN")
	for more := true; more; more = p.Accept("WHEN") {
		args = append(args, p.Expression())
		p.Require("THEN")
		args = append(args, p.Expression())
	}
	otherwise := p.node(Null, p.token, "")
	if p.Accept("ELSE") {
		otherwise = p.Expression()
	}
	p.Require("END")
	return p.node(kind, word, "", append(args, otherwise)...)
}
