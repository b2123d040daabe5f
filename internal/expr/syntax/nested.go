package syntax

import "fmt"

// list appends expressions up to a closing symbol. It allows none, and a last comma,
// as Python prints its tuples so.
func (p *Parser) list(args []*Node, closing string) []*Node {
	for p.err == nil && !p.Accept(closing) {
		args = append(args, p.Expression())
		p.endItem(closing)
	}
	return args
}

// restOfList is list in parentheses, after its first items.
func (p *Parser) restOfList(args ...*Node) []*Node {
	p.endItem(")")
	return p.list(args, ")")
}

func (p *Parser) endItem(closing string) {
	if !p.Accept(",") && !p.token.Is(closing) {
		p.Expected(fmt.Sprintf(`"," or %q`, closing))
	}
}

// structLiteral parses what follows the opening brace of {'a': 1, b: 2}.
func (p *Parser) structLiteral(open Token) *Node {
	var names []Identifier
	var values []*Node
	for p.err == nil && !p.Accept("}") {
		if p.token.Kind == TokenString {
			names = append(names, Identifier{p.Next().Text, true})
		} else {
			names = append(names, p.fieldName())
		}
		p.Require(":")
		values = append(values, p.Expression())
		p.endItem("}")
	}
	n := p.node(Struct, open, "", values...)
	n.Path = names
	return n
}

// part parses what follows the bracket of x[i], or the dot of x.field.
func (p *Parser) part(whole *Node, op Token) *Node {
	if op.Is("[") {
		n := p.node(Subscript, op, "", whole, p.Expression())
		p.Require("]")
		return n
	}
	n := p.node(Field, op, "", whole)
	n.Path = []Identifier{p.fieldName()}
	return n
}

func (p *Parser) fieldName() Identifier {
	if p.token.Kind != TokenWord && p.token.Kind != TokenQuoted {
		p.Expected("the name of a field")
	}
	name := p.Next()
	return Identifier{name.Text, name.Kind == TokenQuoted}
}
