package syntax

// AtTimeZone is the Text of the Call that x AT TIME ZONE z becomes.
const AtTimeZone = "AT TIME ZONE"

// call parses what follows a function's name and its opening parenthesis.
func (p *Parser) call(name Token) *Node {
	switch {
	case name.Is("CAST"):
		return p.cast(Cast, name)
	case name.Is("TRY_CAST"):
		return p.cast(TryCast, name)
	case name.Is("ROW"):
		return p.node(Row, name, "", p.list(nil, ")")...)
	case name.Is("EXTRACT"):
		return p.extract(name)
	case name.Is("SUBSTRING"):
		return p.substring(name)
	case name.Is("POSITION"):
		return p.position(name)
	case name.Is("TRIM"):
		return p.trim(name)
	}
	var n *Node
	if name.Is("PERCENTILE_CONT") {
		n = p.percentile(name)
	} else {
		n = p.function(name, p.arguments(name))
	}
	if word := p.token; word.Is("FILTER") && p.after(word).Is("(") {
		p.Next()
		p.Next()
		p.Require("WHERE")
		n = p.node(Filter, word, "", n, p.Expression())
		p.Require(")")
	}
	return n
}

func (p *Parser) arguments(function Token) []*Node {
	first := p.token
	if p.Accept("*") {
		p.Require(")")
		return []*Node{p.node(Star, first, "")}
	}
	// In coalesce(distinct - 1, 0), distinct is a column.
	if first.Is("DISTINCT") && p.startsOperand(p.after(first)) && !function.Is("coalesce") {
		p.Next()
		return p.restOfList(p.node(Distinct, first, "", p.Expression()))
	}
	return p.list(nil, ")")
}

func (p *Parser) cast(kind Kind, name Token) *Node {
	n := p.Expression()
	p.Require("AS")
	n = p.node(kind, name, p.TypeName(), n)
	p.Require(")")
	return n
}

// extract parses extract(year FROM x) as date_part('year', x).
func (p *Parser) extract(name Token) *Node {
	if p.token.Kind != TokenWord && p.token.Kind != TokenString {
		p.Expected("a part of a date, such as year")
	}
	part := p.Next()
	p.Require("FROM")
	n := p.node(Call, name, "date_part", p.node(String, part, part.Text), p.Expression())
	p.Require(")")
	return n
}

// substring parses substring(x FROM start FOR length), where either part is optional, or the form with commas.
func (p *Parser) substring(name Token) *Node {
	args := []*Node{p.Expression()}
	switch {
	case p.Accept("FROM"):
		args = append(args, p.Expression())
	case p.token.Is("FOR"):
		args = append(args, p.node(Number, p.token, "1"))
	}
	if p.Accept("FOR") {
		args = append(args, p.Expression())
	}
	return p.node(Call, name, name.Text, p.restOfList(args...)...)
}

// trim parses trim(LEADING characters FROM x) as ltrim(x, characters), and so on, or the form with commas.
func (p *Parser) trim(name Token) *Node {
	function := name.Text
	if p.startsOperand(p.after(p.token)) {
		switch {
		case p.Accept("LEADING"):
			function = "ltrim"
		case p.Accept("TRAILING"):
			function = "rtrim"
		default:
			p.Accept("BOTH")
		}
	}
	p.Accept("FROM")
	args := []*Node{p.Expression()}
	if p.Accept("FROM") {
		args = []*Node{p.Expression(), args[0]}
	}
	return p.node(Call, name, function, p.restOfList(args...)...)
}

// subquery parses a SELECT and its closing parenthesis, if one comes next.
func (p *Parser) subquery() *Node {
	first := p.token
	if !p.startsSubquery() {
		return nil
	}
	n := p.node(Subquery, first, "")
	if p.Subquery == nil {
		p.fail("a subquery needs a SQL statement: send the whole SELECT, UPDATE or DELETE as SQL")
		return n
	}
	n.Index = p.Subquery()
	p.Require(")")
	return n
}
