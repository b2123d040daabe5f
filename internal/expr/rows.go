package expr

import (
	"slices"

	"flightd/internal/expr/syntax"
	"flightd/internal/predicate"
	"flightd/internal/value"
)

// Row values, as in (a, b) = (1, 2), become tests of their parts. As in DuckDB, a NULL in a row
// equals another, and is above every value. Only IN (SELECT …) has SQL's rules for nulls.

// testsRows reports whether n is a test whose operands are row values.
func testsRows(n *syntax.Node) bool {
	isTest := n.Kind == syntax.Compare || n.Kind == syntax.Is || n.Kind == syntax.Between || n.Kind == syntax.In
	return isTest && slices.ContainsFunc(n.Args, func(arg *syntax.Node) bool { return arg.Kind == syntax.Row })
}

func (b *binder) testRows(n *syntax.Node, at position) (term, error) {
	before := b.steps
	left, err := b.rows(n.Args[0], false)
	if err != nil {
		return term{}, err
	}
	var tests []term
	steps := b.steps - before
	for i, arg := range n.Args[1:] {
		others, err := b.rows(arg, n.Kind == syntax.In)
		if err != nil {
			return term{}, err
		}
		o := predicate.Equal
		switch n.Kind {
		case syntax.Compare:
			o = orders[n.Text]
		case syntax.Between:
			o |= [...]predicate.Comparison{predicate.Greater, predicate.Less}[i]
		}
		for _, other := range others {
			t, err := compareRows(left[0], o, other, position{b.Source, arg.Offset})
			if err != nil {
				return term{}, err
			}
			tests = append(tests, t)
		}
	}
	// A test of order evaluates a part up to six times, and so does a test of equality with no constant.
	if err := b.addSteps(1+6*(steps*len(tests)+b.steps-before-steps), n); err != nil {
		return term{}, err
	}
	if n.Kind == syntax.Between {
		return connect(predicate.And, at, tests...)
	}
	return connect(predicate.Or, at, tests...)
}

// rows binds one row value: a Row, a list parameter or a subquery. After IN, a parameter may also be a list of rows.
func (b *binder) rows(n *syntax.Node, afterIn bool) (rows [][]term, err error) {
	at := position{b.Source, n.Offset}
	switch n.Kind {
	case syntax.Row:
		row, err := b.bindAll(n.Args, b.bind)
		return [][]term{row}, err
	case syntax.Subquery:
		row, err := b.subqueryRow(n)
		return [][]term{row}, err
	}
	t, err := b.bindUntyped(n)
	if err != nil {
		return nil, err
	}
	items := []term{t}
	if afterIn && t.isListLiteral() && (len(t.parts.terms) == 0 || t.parts.terms[0].isListLiteral()) {
		items = t.parts.terms
	}
	for _, item := range items {
		if n.Kind != syntax.Param || !item.isListLiteral() {
			return nil, at.invalid("a row compares only with another, such as (1, 2), or with a parameter that is a list")
		} else if err := convertAll(item.parts.terms, term.resolve); err != nil {
			return nil, err
		}
		rows = append(rows, item.parts.terms)
	}
	return rows, nil
}

func compareRows(a []term, o predicate.Comparison, b []term, at position) (term, error) {
	if len(a) != len(b) || len(a) == 0 {
		return term{}, at.invalid("cannot compare a row of %d values with one of %d", len(a), len(b))
	} else if len(a) > maxRowValues {
		return term{}, at.invalid("a row has at most %d values", maxRowValues)
	}
	same := make([]term, len(a))
	for i := range a {
		var err error
		if same[i], err = is(a[i], b[i], at); err != nil {
			return term{}, err
		}
	}
	if o == o.Mirror() {
		all, err := connect(predicate.And, at, same...)
		if err != nil || o == predicate.Equal {
			return all, err
		}
		return not(all, at)
	}
	if o&predicate.Greater != 0 {
		a, b = b, a
	}
	// From the last part to the first: a[i] < b[i] OR (a[i] is b[i] AND the rest).
	rest := constantTerm(value.Bool(o&predicate.Equal != 0), booleanType, at)
	for i := len(a) - 1; i >= 0; i-- {
		below, err := isBelow(a[i], b[i], at)
		if err == nil {
			rest, err = connect(predicate.And, at, same[i], rest)
		}
		if err == nil {
			rest, err = connect(predicate.Or, at, below, rest)
		}
		if err != nil {
			return term{}, err
		}
	}
	return rest, nil
}

// isBelow is a < b where NULL is above every value.
func isBelow(a, b term, at position) (term, error) {
	less, err := compare(a, predicate.Less, b, at)
	if err != nil {
		return term{}, err
	}
	// Tests of a constant cannot fail.
	less, _ = test(less, predicate.Comparing(predicate.Equal, value.Bool(true), 0), value.Bool(false), at)
	hasLeft, _ := test(a, predicate.Set{}.Complement(), value.Bool(false), at)
	lacksRight, _ := isNull(b, at)
	beforeNull, _ := connect(predicate.And, at, hasLeft, lacksRight)
	return connect(predicate.Or, at, less, beforeNull)
}
