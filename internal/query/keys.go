package query

import (
	"cmp"
	"slices"
	"strconv"

	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
)

// atPosition returns the entry of the select list that a whole number means, or nil for another tree.
func (s *scope) atPosition(n *syntax.Node) *syntax.Node {
	position, err := strconv.Atoi(n.Text)
	if n.Kind != syntax.Number || err != nil {
		return nil
	} else if position < 1 || position > len(s.outputs) {
		s.fail(n.Offset, fault.Invalid("a position in the select list must be from 1 to %d", len(s.outputs)))
		return n
	}
	return s.substitute(s.outputs[position-1].tree, n.Offset)
}

func (s *scope) groupKeys(groupBy []*syntax.Node) []*syntax.Node {
	for _, n := range groupBy {
		if n.Kind == syntax.Star {
			s.keys = trees(slices.DeleteFunc(slices.Clone(s.outputs), func(o output) bool { return o.constant || firstAggregate(o.tree) != nil }))
			break
		}
		key := s.atPosition(n)
		if key == nil {
			key = s.resolve(n)
		}
		s.keys = append(s.keys, s.noAggregate(key, "GROUP BY cannot hold an aggregate"))
	}
	return s.keys
}

func (s *scope) orderKeys(orderBy []Ordering) (order []Ordering) {
	for _, o := range orderBy {
		if o.Tree.Kind == syntax.Star {
			for _, tree := range trees(s.outputs) {
				order = append(order, Ordering{tree, o.Descending, o.NullsFirst})
			}
			break
		}
		n := o.Tree
		if o.Tree = cmp.Or(s.atPosition(n), s.alias(n)); o.Tree == nil {
			o.Tree = s.resolveGrouped(n)
		}
		order = append(order, o)
	}
	if len(order) > maxGroupColumns {
		s.err = cmp.Or(s.err, tooMany("keys in ORDER BY", maxGroupColumns))
	}
	return order
}

// resolveGrouped is resolve for HAVING and ORDER BY. There a column has no value outside the keys and the aggregates,
// so in "SELECT sum(x) AS x … HAVING x > 1", x is the sum. In "… GROUP BY -x ORDER BY -x" it is the column.
func (s *scope) resolveGrouped(n *syntax.Node) *syntax.Node {
	resolved := s.resolve(n)
	if n == nil || s.err != nil || !s.grouped() {
		return resolved
	}
	return s.aliasesOutsideKeys(n, resolved)
}

func (s *scope) aliasesOutsideKeys(n, resolved *syntax.Node) *syntax.Node {
	if isAggregate(n) || s.indexOf(s.keys, resolved) >= 0 {
		return resolved
	} else if len(n.Args) == 0 {
		return cmp.Or(s.alias(n), resolved)
	}
	for i, arg := range n.Args {
		resolved.Args[i] = s.aliasesOutsideKeys(arg, resolved.Args[i]) // resolve has made this node anew.
	}
	return resolved
}
