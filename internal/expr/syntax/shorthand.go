package syntax

import (
	"fmt"
	"strings"
)

// shorthand is a function that means the same as some other syntax.
type shorthand struct {
	args int
	kind Kind
	text string
}

var shorthands = map[string]shorthand{
	"if":       {3, Case, ""},
	"mod":      {2, Arithmetic, "%"},
	"date_add": {2, Arithmetic, "+"},
	"date":     {1, Cast, "DATE"},
}

// function returns the node for a call, which for a shorthand is that of the syntax that it stands for.
func (p *Parser) function(name Token, args []*Node) *Node {
	if name.Is("approx_count_distinct") && len(args) == 1 {
		return p.node(Call, name, "count", p.node(Distinct, name, "", args[0]))
	}
	s, found := shorthands[strings.ToLower(name.Text)]
	if !found {
		return p.node(Call, name, name.Text, args...)
	} else if len(args) != s.args {
		p.FailAt(name.Offset, fmt.Errorf("%s takes %s, not %d", name.Text, []string{1: "one argument", "two arguments", "three arguments"}[s.args], len(args)))
	}
	return p.node(s.kind, name, s.text, args...)
}

// position parses position(part IN s) as strpos(s, part).
func (p *Parser) position(name Token) *Node {
	part := p.tighterThan(levelMatch)
	p.Require("IN")
	return p.node(Call, name, "strpos", p.restOfList(p.Expression(), part)...)
}

// percentile parses percentile_cont(fraction) WITHIN GROUP (ORDER BY x) as quantile_cont(x, fraction).
func (p *Parser) percentile(name Token) *Node {
	fraction := p.Expression()
	for _, word := range []string{")", "WITHIN", "GROUP", "(", "ORDER", "BY"} {
		p.Require(word)
	}
	x := p.Expression()
	if word := p.token; !p.Accept("ASC") && p.Accept("DESC") {
		fraction = p.node(Arithmetic, word, "-", p.node(Number, word, "1"), fraction)
	}
	p.Require(")")
	return p.node(Call, name, "quantile_cont", x, fraction)
}
