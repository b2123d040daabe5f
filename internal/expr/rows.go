package expr

import (
	"slices"

	"flightd/internal/expr/syntax"
	"flightd/internal/expr/term"
	"flightd/internal/predicate"
)

// Row values, as in (a, b) = (1, 2), become tests of their parts. As in DuckDB, a NULL in a row
// equals another, and is above every value. Only IN (SELECT …) has SQL's rules for nulls.

// testsRows reports whether n is a test whose operands are row values.
func testsRows(n *syntax.Node) bool {
	isTest := n.Kind == syntax.Compare || n.Kind == syntax.Is || n.Kind == syntax.Between || n.Kind == syntax.In
	return isTest && slices.ContainsFunc(n.Args, func(arg *syntax.Node) bool { return arg.Kind == syntax.Row })
}

func (b *binder) testRows(n *syntax.Node, at syntax.Position) (term.Term, error) {
	before := b.steps
	left, err := b.rows(n.Args[0], false)
	if err != nil {
		return term.Term{}, err
	}
	var tests []term.Term
	steps := b.steps - before
	for i, arg := range n.Args[1:] {
		others, err := b.rows(arg, n.Kind == syntax.In)
		if err != nil {
			return term.Term{}, err
		}
		o := predicate.Equal
		switch n.Kind {
		case syntax.Compare:
			o = orders[n.Text]
		case syntax.Between:
			o |= [...]predicate.Comparison{predicate.Greater, predicate.Less}[i]
		}
		for _, other := range others {
			t, err := term.CompareRows(left[0], o, other, b.positionOf(arg))
			if err != nil {
				return term.Term{}, err
			}
			tests = append(tests, t)
		}
	}
	// A test of order evaluates a part up to six times, and so does a test of equality with no constant.
	if err := b.addSteps(1+6*(steps*len(tests)+b.steps-before-steps), n); err != nil {
		return term.Term{}, err
	}
	if n.Kind == syntax.Between {
		return term.Connect(predicate.And, at, tests...)
	}
	return term.Connect(predicate.Or, at, tests...)
}

// rows binds one row value: a Row, a list parameter or a subquery. After IN, a parameter may also be a list of rows.
func (b *binder) rows(n *syntax.Node, afterIn bool) (rows [][]term.Term, err error) {
	at := b.positionOf(n)
	switch n.Kind {
	case syntax.Row:
		row, err := b.bindAll(n.Args, b.bind)
		return [][]term.Term{row}, err
	case syntax.Subquery:
		row, err := b.subqueryRow(n)
		return [][]term.Term{row}, err
	}
	t, err := b.bindUntyped(n)
	if err != nil {
		return nil, err
	}
	items := []term.Term{t}
	if afterIn && t.IsListLiteral() && (len(t.Items()) == 0 || t.Items()[0].IsListLiteral()) {
		items = t.Items()
	}
	for _, item := range items {
		if n.Kind != syntax.Param || !item.IsListLiteral() {
			return nil, at.Invalid("a row compares only with another, such as (1, 2), or with a parameter that is a list")
		} else if err := term.ConvertAll(item.Items(), term.Term.Resolve); err != nil {
			return nil, err
		}
		rows = append(rows, item.Items())
	}
	return rows, nil
}
