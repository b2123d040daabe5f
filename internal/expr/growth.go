package expr

import (
	"strings"

	"flightd/internal/expr/function"
	"flightd/internal/expr/syntax"
)

// Grown bounds the size of the expression's strings for some rows, given their bound if it had no replace.
// That is the one function whose result can be far larger than its arguments together.
func (u *Unbound) Grown(bytes int64, rows int) int64 {
	calls := 0
	var growth func(n *syntax.Node) float64
	growth = func(n *syntax.Node) float64 {
		most := 1.0
		for _, arg := range n.Args {
			most = max(most, growth(arg))
		}
		if n.Kind != syntax.Call || !strings.EqualFold(n.Text, "replace") || len(n.Args) != 3 {
			return most
		}
		calls++
		old, _ := u.literalSize(n.Args[1])
		replacement, known := u.literalSize(n.Args[2])
		if !known {
			replacement = most * float64(bytes)
		}
		return most * max(1, replacement/max(1, old))
	}
	grown := growth(u.Tree) * float64(bytes)
	return int64(min(grown, float64(bytes)+float64(calls*rows)*function.MaxReplacedBytes))
}

func (u *Unbound) literalSize(n *syntax.Node) (float64, bool) {
	if n.Kind == syntax.Param {
		p := u.Params[n.Index]
		return float64(len(p.Value.Text()) + len(p.Spelling)), true
	} else if n.Kind == syntax.String {
		return float64(len(n.Text)), true
	}
	return 0, false
}
