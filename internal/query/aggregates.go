package query

import (
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/aggregate"
	"flightd/internal/column"
	"flightd/internal/expr/syntax"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
)

func isAggregate(n *syntax.Node) bool {
	return n.Kind == syntax.Filter || n.Kind == syntax.Call && aggregate.Known(strings.ToLower(n.Text))
}

// firstAggregate returns the first aggregate in a tree, or nil. The tree may be nil.
func firstAggregate(tree *syntax.Node) *syntax.Node {
	if tree == nil {
		return nil
	}
	for n := range tree.All() {
		if isAggregate(n) {
			return n
		}
	}
	return nil
}

// call is an aggregate whose arguments and filter are columns of a projection.
type call struct {
	aggregate.Call
	args []int
	// filter is negative if there is none.
	filter int
}

// addCall adds the columns that an aggregate needs to the grouping's input, and its result to the output.
func (g *grouping) addCall(n *syntax.Node) (err error) {
	c := call{filter: -1}
	var condition *syntax.Node
	if n.Kind == syntax.Filter {
		if n, condition = n.Args[0], n.Args[1]; !isAggregate(n) {
			return g.errorAt(n.Offset, "FILTER goes with an aggregate, such as count or sum")
		}
	}
	for _, operand := range append(slices.Clip(n.Args), condition) {
		if inner := firstAggregate(operand); inner != nil {
			return g.errorAt(inner.Offset, "an aggregate cannot hold another: compute the inner one in a subquery in FROM")
		}
	}
	if condition != nil {
		if c.filter, err = g.input.add(condition, column.Field{Type: arrow.FixedWidthTypes.Boolean}); err != nil {
			return err
		}
	}
	args, err := g.arguments(n, &c.Call)
	if err != nil {
		return err
	}
	for i, arg := range args {
		position, err := g.addArgument(arg, i == 1) // Only arg_min and arg_max have a second.
		if err != nil {
			return err
		}
		c.args, c.Args = append(c.args, position), append(c.Args, g.input.columns[position].typ)
	}
	t, err := c.Type()
	if err != nil {
		return g.errorAt(n.Offset, "%w", err)
	}
	result := snapshot.Column{Field: arrow.Field{Name: strings.ToLower(n.Text) + "(…)", Type: t, Nullable: c.Function != "count"}}
	if c.ReturnsInput() && arrow.TypeEqual(t, c.Args[0]) {
		result = g.withExtension(g.withCategories(result, args[0]), args[0])
	}
	g.calls = append(g.calls, c)
	g.addColumn(result)
	return nil
}

// arguments fills in what the text of an aggregate says, and returns the arguments that vary by row.
func (g *grouping) arguments(n *syntax.Node, c *aggregate.Call) ([]*syntax.Node, error) {
	args := slices.Clone(n.Args)
	if c.Function = strings.ToLower(n.Text); len(args) > 0 && args[0].Kind == syntax.Distinct {
		c.Distinct, args[0] = true, args[0].Args[0]
	}
	switch {
	case c.Function == "count" && len(args) == 1 && args[0].Kind == syntax.Row:
		args[0] = rowAsStruct(args[0])
	case (c.Function == "median" || c.Function == "quantile_cont") && len(args) > 0 && g.categories(args[0]) != nil:
		return nil, g.errorAt(n.Offset, "%s does not follow the order of categories: CAST them to the type of their values", c.Function)
	case c.Function == "count" && len(args) == 1 && !c.Distinct && (args[0].Kind == syntax.Star || args[0].Kind == syntax.Number):
		return nil, nil
	case (c.Function == "min" || c.Function == "max") && len(args) == 1 && g.categories(args[0]) != nil:
		c.Function, c.Distinct = "arg_"+c.Function, false // The value with the least or greatest rank.
		return []*syntax.Node{args[0], args[0]}, nil
	case c.Function == "quantile_cont":
		if len(args) != 2 || args[1].Count(syntax.Name) > 0 {
			return nil, g.errorAt(n.Offset, "quantile_cont takes a value and a constant fraction, as in quantile_cont(x, 0.95)")
		}
		fraction, err := g.Unbound(args[1]).Assignment(nil, column.Field{Type: arrow.PrimitiveTypes.Float64})
		if err != nil {
			return nil, err
		}
		one, err := fraction.Eval(vec.Batch{Rows: 1})
		if err != nil {
			return nil, err
		} else if !one.IsNull(0) {
			c.Fraction = value.At(one, 0).Float()
		} else if !g.Dry { // A statement is prepared before its parameters have values.
			return nil, g.errorAt(args[1].Offset, "the fraction must not be NULL")
		}
		return args[:1], nil
	}
	return args, nil
}

// rowAsStruct makes one value of (a, b), so that it can be counted.
func rowAsStruct(row *syntax.Node) *syntax.Node {
	n := &syntax.Node{Kind: syntax.Struct, Offset: row.Offset, Args: row.Args}
	for i := range row.Args {
		n.Path = append(n.Path, syntax.Identifier{Text: strconv.Itoa(i)})
	}
	return n
}

// addArgument returns the input's column for an argument. Aggregates of the same expression share it.
func (g *grouping) addArgument(arg *syntax.Node, forOrder bool) (position int, err error) {
	if forOrder {
		position, _, err = g.input.addOrdered(arg)
		return position, err
	}
	if i := g.indexOf(g.argTrees, arg); i >= 0 {
		return g.argColumns[i], nil
	}
	position, err = g.input.add(arg, column.Field{})
	g.argTrees, g.argColumns = append(g.argTrees, arg), append(g.argColumns, position)
	return position, err
}
