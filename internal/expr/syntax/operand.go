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
		p.Params++
		return &Node{Kind: Param, Offset: t.Offset, Index: p.Params - 1}
	case p.Accept("("):
		if query := p.subquery(); query != nil {
			return query
		}
		n := p.Expression()
		if p.Accept(",") {
			return p.node(Row, t, "", p.list([]*Node{n}, ")")...)
		}
		p.Require(")")
		return n
	case p.Accept("["):
		return p.node(List, t, "", p.list(nil, "]")...)
	case p.Accept("{"):
		return p.structLiteral(t)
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
	case t.Is(":") || t.Is("%"):
		p.fail(parameterHint)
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
	case word.Is("CASE") && p.startsCase():
		return p.caseExpression(word)
	case word.Is("INTERVAL") && (p.token.Kind == TokenString || p.token.Kind == TokenNumber || p.token.Is("(") || p.token.Is("?")):
		return p.interval(word)
	case p.Accept("("):
		return p.call(word)
	case word.Is("ARRAY") && p.Accept("["):
		return p.node(List, word, "", p.list(nil, "]")...)
	case slices.ContainsFunc(bareFunctions, word.Is) && !p.token.Is("."):
		n := p.node(Call, word, word.Text)
		n.Path = []Identifier{{Text: word.Text}}
		return n
	case word.Is("X") && p.token.Kind == TokenString && p.token.Offset == word.End:
		return p.node(Bytes, word, p.Next().Text)
	case slices.ContainsFunc(literalTypes, word.Is):
		zone := p.timeZone()
		if zone != "" && p.token.Kind != TokenString {
			p.Expected("a string")
		}
		if text := p.token; text.Kind == TokenString {
			return p.node(Cast, word, word.Text+zone, p.node(String, p.Next(), text.Text))
		}
	}
	return p.name(word)
}

var (
	literalTypes  = []string{"DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "DATETIME", "DECIMAL"}
	bareFunctions = []string{"current_date", "current_timestamp"}
)

// IntervalUnits are the words that may follow the amount of an INTERVAL, with or without an s.
var IntervalUnits = []string{"year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond", "nanosecond"}

// interval parses what follows INTERVAL. With an amount that is no literal, it is a call such as to_days(amount).
func (p *Parser) interval(word Token) *Node {
	amount := p.operand()
	unit := strings.TrimSuffix(strings.ToLower(p.token.Text), "s")
	hasUnit := p.token.Kind == TokenWord && slices.Contains(IntervalUnits, unit)
	if amount.Kind == Number || amount.Kind == String {
		if amount.Kind = String; hasUnit {
			amount.Text += " " + p.Next().Text
		}
	} else if hasUnit {
		p.Next()
		return p.node(Call, word, "to_"+unit+"s", amount)
	}
	return p.node(Cast, word, word.Text, amount)
}

// timeZone parses any WITH TIME ZONE or WITHOUT TIME ZONE, and returns it as the end of a type's name.
func (p *Parser) timeZone() string {
	first := p.token
	if !p.Accept("WITH") && !p.Accept("WITHOUT") {
		return ""
	}
	p.Require("TIME")
	p.Require("ZONE")
	return " " + first.Text + " TIME ZONE"
}

func (p *Parser) name(first Token) *Node {
	n := p.node(Name, first, "")
	n.Path = []Identifier{{first.Text, first.Kind == TokenQuoted}}
	for p.Accept(".") {
		n.Path = append(n.Path, p.fieldName())
	}
	return n
}

// TypeName parses a type that is not nested, such as DECIMAL(12, 2), and returns its spelling.
func (p *Parser) TypeName() string {
	if p.token.Kind != TokenWord {
		p.Expected("the name of a type")
	}
	spelling := p.Next().Text
	if p.Accept("PRECISION") {
		spelling += " PRECISION"
	}
	for open := p.token.Is("("); open && p.token.Kind != TokenEnd; {
		token := p.Next()
		spelling, open = spelling+token.Text, !token.Is(")") && len(spelling) < 100
	}
	return spelling + p.timeZone()
}
