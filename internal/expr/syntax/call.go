package syntax

// call parses what follows a function's name and its opening parenthesis.
func (p *Parser) call(name Token) *Node {
	var args []*Node
	switch first := p.token; {
	case p.Accept("*"):
		args = []*Node{p.node(Star, first, "")}
		p.Require(")")
	case p.Accept("DISTINCT"):
		if args = p.list(nil); len(args) == 0 {
			p.fail("DISTINCT needs a value after it")
		} else {
			args[0] = p.node(Distinct, first, "", args[0])
		}
	default:
		args = p.list(nil)
	}
	n := p.node(Call, name, name.Text, args...)
	if word, ahead := p.token, *p; ahead.Accept("FILTER") && ahead.Accept("(") {
		*p = ahead
		p.Require("WHERE")
		n = p.node(Filter, word, "", n, p.Expression())
		p.Require(")")
	}
	return n
}

// subquery parses a SELECT and its closing parenthesis, if one comes next.
func (p *Parser) subquery() *Node {
	first := p.token
	if !first.Is("SELECT") && !first.Is("WITH") {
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
