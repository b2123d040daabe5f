package expr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/syntax"
	"flightd/internal/value"
)

// TypeFinder returns the type of an expression with no ?, or nil.
type TypeFinder func(*syntax.Node) arrow.DataType

// sameTypeFunctions take arguments of one type, and return that type.
var sameTypeFunctions = []string{"coalesce", "ifnull", "nullif", "greatest", "least"}

// Infer calls found for each ? of a tree, with the type that it meets or with nil.
func (typeOf TypeFinder) Infer(n *syntax.Node, want arrow.DataType, found func(index int, t arrow.DataType)) {
	switch {
	case n.Kind == syntax.Param:
		found(n.Index, want)
	case n.Kind == syntax.Like, n.Kind == syntax.Concat:
		want = arrow.BinaryTypes.String
	case n.Kind == syntax.And, n.Kind == syntax.Or, n.Kind == syntax.Not:
		want = arrow.FixedWidthTypes.Boolean
	case n.Kind == syntax.Compare, n.Kind == syntax.Is, n.Kind == syntax.Between, n.Kind == syntax.In:
		want = typeOf.among(n.Args)
	case keepsType(n):
		want = cmp.Or(typeOf.among(n.Args), want)
	default:
		want = nil // A string holds any value exactly, and converts to every type.
	}
	for _, arg := range n.Args {
		typeOf.Infer(arg, want, found)
	}
}

func keepsType(n *syntax.Node) bool {
	return n.Kind == syntax.Arithmetic || n.Kind == syntax.Negate ||
		n.Kind == syntax.Call && slices.Contains(sameTypeFunctions, strings.ToLower(n.Text))
}

// among returns the type of the first operand that is no literal and no ?, or nil.
func (typeOf TypeFinder) among(operands []*syntax.Node) (t arrow.DataType) {
	for i := 0; i < len(operands) && t == nil; i++ {
		switch n := operands[i]; {
		case n.Kind == syntax.Cast:
			t, _ = value.ParseType(n.Text) // An unknown type is refused when the statement runs.
		case keepsType(n):
			t = typeOf.among(n.Args)
		case n.Kind == syntax.Name || len(n.Args) > 0:
			t = typeOf(n)
		}
	}
	return t
}
