package expr

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/expr/eval"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/term"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// maxSteps limits the operations that an expression takes for each row. Constants are free.
const maxSteps = 1_000_000

// binder turns a syntax tree into terms.
type binder struct {
	*Unbound
	table  []column.Field
	inputs column.Inputs
	bound  []*eval.Input // by slot
	steps  int
}

func (b *binder) positionOf(n *syntax.Node) syntax.Position {
	return syntax.Position{Source: b.Source, Offset: n.Offset}
}

func (b *binder) bind(n *syntax.Node) (term.Term, error) {
	at := b.positionOf(n)
	switch n.Kind {
	case syntax.Null:
		return term.Null(arrow.Null, at), nil
	case syntax.True, syntax.False:
		return term.Constant(value.Bool(n.Kind == syntax.True), term.BooleanType, at), nil
	case syntax.Number:
		return term.Number(n.Text, at)
	case syntax.String:
		return term.String(n.Text, at), nil
	case syntax.Bytes:
		raw, err := hex.DecodeString(n.Text)
		if err != nil {
			return term.Term{}, at.Invalid("X'…' takes pairs of hex digits")
		}
		return term.Constant(value.Text(string(raw)), term.BinaryType, at), nil
	case syntax.Param, syntax.List, syntax.Struct:
		t, err := b.bindUntyped(n)
		if err != nil {
			return term.Term{}, err
		}
		return t.Resolve()
	case syntax.Subquery:
		return b.scalarSubquery(n, at)
	case syntax.Row:
		return term.Term{}, at.Invalid("a row of values can only be compared with another, as in (a, b) = (1, 2) or (a, b) IN ((1, 2), (3, 4))")
	case syntax.Field, syntax.Subscript:
		if path := b.pathOf(n); path != nil {
			return b.column(path, at)
		}
	case syntax.Name:
		return b.column(n.Path, at)
	case syntax.Star, syntax.Distinct, syntax.Filter:
		return term.Term{}, at.Invalid("this goes only with an aggregate, such as count(*), in a select list, HAVING or ORDER BY")
	}
	if n.Kind == syntax.In && len(n.Args) == 2 && n.Args[1].Kind == syntax.Subquery {
		return b.inSubquery(n, at)
	} else if testsRows(n) {
		return b.testRows(n, at)
	}
	before := b.steps
	args, err := b.bindArgs(n)
	if err != nil {
		return term.Term{}, err
	}
	t, err := b.operateOnIntervals(n, args, at)
	if _, folded := t.Constant(); folded {
		b.steps = before
	}
	return t, err
}

func (b *binder) column(path []syntax.Identifier, at syntax.Position) (term.Term, error) {
	c, err := column.Resolve(b.table, path)
	if err != nil {
		return term.Term{}, at.Wrap(err)
	}
	added := b.inputs.Add(b.table, c)
	if added.Slot == len(b.bound) {
		b.bound = append(b.bound, &eval.Input{Input: added})
		if list := b.inputs.Fields[added.Field].Order.At(c.Path); list != nil {
			b.bound[added.Slot].Categories = &eval.Categories{Name: c.Name, List: list}
		}
	}
	in := b.bound[added.Slot]
	if c.Type.ID() == arrow.NULL {
		return term.Null(c.Type, at), nil
	}
	return term.Term{Evaluator: in, Type: c.Type, Position: at, Categories: in.Categories}, nil
}

// finish returns the inputs of the bound expression, and sets Ranked on those whose order it tests.
func (b *binder) finish() column.Inputs {
	for _, in := range b.bound {
		if in.Categories != nil && in.Categories.Values != nil {
			b.inputs.Fields[in.Field].Ranked = true
		}
	}
	return b.inputs
}

// bindArgs binds the operands of n, and enforces maxSteps. BETWEEN, IN, IS, CASE and nullif may evaluate
// an operand more than once, so without the limit, nesting them could take exponential time.
func (b *binder) bindArgs(n *syntax.Node) ([]term.Term, error) {
	args := make([]term.Term, 0, len(n.Args))
	before, first, varying := b.steps, 0, 0
	for i, arg := range n.Args {
		if n.Kind == syntax.In && i > 0 && arg.Kind == syntax.Param && arg.Index < len(b.Params) && b.Params[arg.Index].IsList() {
			for _, item := range b.Params[arg.Index].List {
				t, err := term.Param(item, b.positionOf(arg))
				if err == nil {
					t, err = t.Resolve()
				}
				if err != nil {
					return nil, err
				}
				args = append(args, t)
			}
			continue
		}
		t, err := b.bind(arg)
		if err != nil {
			return nil, err
		}
		if args = append(args, t); i == 0 {
			first = b.steps - before
		} else if _, fixed := t.Constant(); !fixed {
			varying++
		}
	}
	switch n.Kind {
	case syntax.Between:
		b.steps += first
	case syntax.In:
		b.steps += first * (varying + 1)
	case syntax.Is:
		b.steps += 2 * (b.steps - before) * varying
	case syntax.SimpleCase:
		b.steps += (first + 1) * len(args) / 2
	case syntax.Call:
		b.steps += first * vec.Bit(strings.EqualFold(n.Text, "nullif"))
	}
	return args, b.addSteps(1, n)
}

func (b *binder) addSteps(steps int, n *syntax.Node) error {
	if b.steps += steps; b.steps > maxSteps {
		return b.positionOf(n).Invalid("the expression is too complex: it takes over %d steps for each row", maxSteps)
	}
	return nil
}

// bindUntyped is bind without the Resolve of a list or a struct.
func (b *binder) bindUntyped(n *syntax.Node) (term.Term, error) {
	at := b.positionOf(n)
	switch n.Kind {
	case syntax.Param:
		if n.Index >= len(b.Params) {
			return term.Term{}, at.Invalid(`this ? has no value: "params" needs one for each`)
		}
		return term.Param(b.Params[n.Index], at)
	case syntax.List, syntax.Struct:
		var names []string
		if n.Kind == syntax.Struct {
			names = make([]string, len(n.Path))
		}
		for i, name := range n.Path {
			names[i] = name.Text
		}
		terms, err := b.bindAll(n.Args, b.bindUntyped)
		if err == nil && slices.ContainsFunc(terms, func(t term.Term) bool { _, fixed := t.Constant(); return !fixed }) {
			err = b.addSteps(len(terms), n)
		}
		return term.OfParts(names, terms, at), err
	}
	return b.bind(n)
}

func (b *binder) bindAll(nodes []*syntax.Node, bind func(*syntax.Node) (term.Term, error)) (_ []term.Term, err error) {
	terms := make([]term.Term, len(nodes))
	for i := 0; i < len(nodes) && err == nil; i++ {
		terms[i], err = bind(nodes[i])
	}
	return terms, err
}

// pathOf returns the name of the struct field of a column that n stands for, as (s).a and s['a']
// stand for s.a, or else nil. Unlike a computed field, that has statistics and categories.
func (b *binder) pathOf(n *syntax.Node) []syntax.Identifier {
	var name syntax.Identifier
	switch {
	case n.Kind == syntax.Name:
		return n.Path
	case n.Kind == syntax.Field:
		name = n.Path[0]
	case n.Kind == syntax.Subscript && n.Args[1].Kind == syntax.String:
		name.Text = n.Args[1].Text
	default:
		return nil
	}
	if path := b.pathOf(n.Args[0]); path != nil {
		if parent, err := column.Resolve(b.table, path); err == nil && parent.Type.ID() == arrow.STRUCT {
			return append(slices.Clip(path), name)
		}
	}
	return nil
}
