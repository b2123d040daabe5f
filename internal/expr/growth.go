package expr

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/function"
	"flightd/internal/expr/syntax"
	"flightd/internal/vec"
)

// Growth bounds the size of an expression's values, which can be far larger than its inputs.
type Growth struct {
	// A value has at most constantBytes, and copies times the size of the row's inputs.
	copies, constantBytes int64
	// unbound is nil for values of a fixed width.
	unbound *Unbound
}

// Growth returns the bound for the expression, once it is compiled.
func (u *Unbound) Growth(c *Compiled) Growth {
	if t, fixed := c.Type().(arrow.FixedWidthDataType); fixed {
		return Growth{constantBytes: int64(t.Bytes())}
	}
	// The inputs hold each column once, so only a column that is named again adds a copy.
	g := Growth{copies: int64(1 - len(c.Fields())), unbound: u}
	for n := range u.Tree.All() {
		switch g.constantBytes += int64(len(n.Text)); {
		case n.Kind == syntax.Name:
			g.copies++
		case n.Kind == syntax.Param:
			g.constantBytes += int64(u.Params[n.Index].Size())
		case n.Kind == syntax.Subquery && u.Subqueries[n.Index].Rows == 1:
			g.constantBytes += u.Subqueries[n.Index].Bytes()
		}
	}
	return g
}

// MostBytes bounds the size of the values for some rows of the expression's Fields.
func (g Growth) MostBytes(in vec.Columns) int64 {
	bytes := g.constantBytes * int64(in.Rows)
	if g.unbound == nil {
		return bytes
	}
	for _, c := range in.Columns {
		var longest int64
		for entry := 0; c.Entries != nil && entry < c.Entries.Len(); entry++ {
			longest = max(longest, vec.RangeBytes(c.Entries.Data(), entry, entry+1))
		}
		bytes += g.copies * (vec.Bytes(c.Values) + longest*int64(in.Rows))
	}
	return g.afterReplace(bytes, in.Rows)
}

// afterReplace bounds the size of the expression's strings for some rows, given their bound if it had no replace.
// That is the one function whose result can be far larger than its arguments together.
func (g Growth) afterReplace(bytes int64, rows int) int64 {
	u, calls := g.unbound, 0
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
	switch n.Kind {
	case syntax.Param:
		p := u.Params[n.Index]
		return float64(len(p.Value.Text()) + len(p.Spelling)), true
	case syntax.String:
		return float64(len(n.Text)), true
	}
	return 0, false
}
