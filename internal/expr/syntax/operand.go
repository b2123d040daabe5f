package syntax

import (
	"slices"
	"strings"
)

// operand parses what stands between infix operators.
func (p *Parser) operand() *Node {
	if n := p.keywordValue(); n != nil {
		return n
	}
	switch t := p.token; {
	case t.Kind == TokenNumber:
		return p.node(Number, p.Next(), t.Text)
	case t.Kind == TokenString:
		return p.node(String, p.Next(), t.Text)
	case p.Accept("?"):
		return p.node(Param, t, "")
	case p.Accept("("):
		n := p.Expression()
		p.Require(")")
		return n
	case p.Accept("NOT"):
		return p.node(Not, t, "", p.tighterThan(levelNot))
	case p.Accept("+"):
		return p.tighterThan(levelSign)
	case p.Accept("-"):
		n := p.tighterThan(levelSign)
		if n.Kind == Number && n.Text[0] != '-' {
			return p.node(Number, t, "-"+n.Text)
		}
		return p.node(Negate, t, "", n)
	case t.Kind == TokenQuoted:
		return p.name(p.Next())
	case t.Kind == TokenWord && infixLevel(t) == levelNone:
		return p.word(p.Next())
	}
	p.Expected("a column or a value")
	return &Node{}
}

func (p *Parser) keywordValue() *Node {
	switch t := p.token; {
	case p.Accept("NULL"):
		return p.node(Null, t, "")
	case p.Accept("TRUE"):
		return p.node(True, t, "")
	case p.Accept("FALSE"):
		return p.node(False, t, "")
	}
	return nil
}

// word tells by what follows a word whether it is a name, so no type's name is reserved.
func (p *Parser) word(word Token) *Node {
	switch {
	case p.Accept("("):
		if !word.Is("CAST") {
			return p.node(Call, word, word.Text, p.list(nil)...)
		}
		n := p.Expression()
		p.Require("AS")
		n = p.castTo(n, word)
		p.Require(")")
		return n
	case word.Is("INTERVAL") && (p.token.Kind == TokenString || p.token.Kind == TokenNumber):
		amount := p.Next()
		if p.token.Kind == TokenWord && slices.Contains(intervalUnits, strings.TrimSuffix(strings.ToLower(p.token.Text), "s")) {
			amount.Text += " " + p.Next().Text
		}
		return p.node(Cast, word, word.Text, p.node(String, amount, amount.Text))
	case word.Is("X") && p.token.Kind == TokenString && p.token.Offset == word.End:
		return p.node(Bytes, word, p.Next().Text)
	case slices.ContainsFunc(literalTypes, word.Is):
		if p.timeZone() && p.token.Kind != TokenString {
			p.Expected("a string")
		}
		if text := p.token; text.Kind == TokenString {
			return p.node(Cast, word, word.Text, p.node(String, p.Next(), text.Text))
		}
	}
	return p.name(word)
}

var (
	literalTypes  = []string{"DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "DATETIME", "DECIMAL"}
	intervalUnits = []string{"year", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond", "nanosecond"}
)

// timeZone passes over WITH TIME ZONE and WITHOUT TIME ZONE, which both mean UTC here.
func (p *Parser) timeZone() bool {
	found := p.Accept("WITH") || p.Accept("WITHOUT")
	if found {
		p.Require("TIME")
		p.Require("ZONE")
	}
	return found
}

func (p *Parser) name(first Token) *Node {
	n := p.node(Name, first, "")
	for part := first; ; part = p.Next() {
		n.Path = append(n.Path, Identifier{part.Text, part.Kind == TokenQuoted})
		if !p.Accept(".") {
			return n
		}
		if p.token.Kind != TokenWord && p.token.Kind != TokenQuoted {
			p.Expected("the name of a field")
		}
	}
}

// castTo parses the name of a type, with any size, as in DECIMAL(12, 2).
func (p *Parser) castTo(operand *Node, op Token) *Node {
	if p.token.Kind != TokenWord {
		p.Expected("the name of a type")
	}
	name, args := p.Next(), []*Node{operand}
	if name.Is("DOUBLE") {
		p.Accept("PRECISION")
	}
	if p.Accept("(") {
		args = p.list(args)
	}
	p.timeZone()
	return p.node(Cast, op, name.Text, args...)
}
