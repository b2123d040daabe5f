package expr

import (
	"encoding/hex"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/expr/syntax"
	"flightd/internal/predicate"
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
	bound  []*input // by slot
	steps  int
}

func (b *binder) bind(n *syntax.Node) (term, error) {
	at := position{b.Source, n.Offset}
	switch n.Kind {
	case syntax.Null:
		return constantTerm(value.Value{}, arrow.Null, at), nil
	case syntax.True, syntax.False:
		return constantTerm(value.Bool(n.Kind == syntax.True), booleanType, at), nil
	case syntax.Number:
		return numberTerm(n.Text, at)
	case syntax.String:
		return stringTerm(n.Text, at), nil
	case syntax.Bytes:
		raw, err := hex.DecodeString(n.Text)
		if err != nil {
			return term{}, at.invalid("X'…' takes pairs of hex digits")
		}
		return constantTerm(value.Text(string(raw)), binaryType, at), nil
	case syntax.Param, syntax.List, syntax.Struct:
		t, err := b.bindUntyped(n)
		if err != nil {
			return term{}, err
		}
		return t.resolve()
	case syntax.Subquery:
		return b.scalarSubquery(n, at)
	case syntax.Row:
		return term{}, at.invalid("a row of values can only be compared with another, as in (a, b) = (1, 2) or (a, b) IN ((1, 2), (3, 4))")
	case syntax.Field, syntax.Subscript:
		if path := b.pathOf(n); path != nil {
			return b.column(path, at)
		}
	case syntax.Name:
		return b.column(n.Path, at)
	case syntax.Star, syntax.Distinct, syntax.Filter:
		return term{}, at.invalid("this goes only with an aggregate, such as count(*), in a select list, HAVING or ORDER BY")
	}
	if n.Kind == syntax.In && len(n.Args) == 2 && n.Args[1].Kind == syntax.Subquery {
		return b.inSubquery(n, at)
	} else if testsRows(n) {
		return b.testRows(n, at)
	}
	before := b.steps
	args, err := b.bindArgs(n)
	if err != nil {
		return term{}, err
	}
	t, err := b.operateOnIntervals(n, args, at)
	if _, folded := t.constant(); folded {
		b.steps = before
	}
	return t, err
}

func (b *binder) column(path []syntax.Identifier, at position) (term, error) {
	c, err := column.Resolve(b.table, path)
	if err != nil {
		return term{}, at.wrap(err)
	}
	added := b.inputs.Add(b.table, c)
	if added.Slot == len(b.bound) {
		b.bound = append(b.bound, &input{Input: added})
		if list := b.inputs.Fields[added.Field].Order.At(c.Path); list != nil {
			b.bound[added.Slot].categories = &categories{name: c.Name, list: list}
		}
	}
	in := b.bound[added.Slot]
	if c.Type.ID() == arrow.NULL {
		return constantTerm(value.Value{}, c.Type, at), nil
	}
	return term{evaluator: in, typ: c.Type, position: at, categories: in.categories}, nil
}

// finish returns the inputs of the bound expression, and sets Ranked on those whose order it tests.
func (b *binder) finish() column.Inputs {
	for _, in := range b.bound {
		if in.categories != nil && in.categories.values != nil {
			b.inputs.Fields[in.Field].Ranked = true
		}
	}
	return b.inputs
}

// bindArgs binds the operands of n, and enforces maxSteps. BETWEEN, IN, IS, CASE and nullif may evaluate
// an operand more than once, so without the limit, nesting them could take exponential time.
func (b *binder) bindArgs(n *syntax.Node) ([]term, error) {
	args := make([]term, 0, len(n.Args))
	before, first, varying := b.steps, 0, 0
	for i, arg := range n.Args {
		if n.Kind == syntax.In && i > 0 && arg.Kind == syntax.Param && arg.Index < len(b.Params) && b.Params[arg.Index].IsList() {
			for _, item := range b.Params[arg.Index].List {
				t, err := paramTerm(item, position{b.Source, arg.Offset})
				if err == nil {
					t, err = t.resolve()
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
		} else if _, fixed := t.constant(); !fixed {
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
		return position{b.Source, n.Offset}.invalid("the expression is too complex: it takes over %d steps for each row", maxSteps)
	}
	return nil
}

func operate(n *syntax.Node, args []term, at position) (term, error) {
	switch n.Kind {
	case syntax.And:
		return connect(predicate.And, at, args...)
	case syntax.Or:
		return connect(predicate.Or, at, args...)
	case syntax.Not:
		return not(args[0], at)
	case syntax.Compare:
		return compare(args[0], orders[n.Text], args[1], at)
	case syntax.Is:
		return is(args[0], args[1], at)
	case syntax.Between:
		return between(args[0], args[1], args[2], at)
	case syntax.In:
		return in(args[0], args[1:], at)
	case syntax.Like:
		return like(n.Text, args, at)
	case syntax.Concat:
		return concat(args[0], args[1], at)
	case syntax.Negate:
		return negate(args[0], at)
	case syntax.Cast:
		return castTo(args[0], n.Text, at)
	case syntax.TryCast:
		return tryCastTo(args[0], n.Text, at)
	case syntax.Case, syntax.SimpleCase:
		return caseOf(n.Kind, args, at)
	case syntax.Field:
		return field(args[0], n.Path[0].Text, at)
	case syntax.Subscript:
		return subscript(args[0], args[1], at)
	}
	return term{}, at.invalid("this is not supported in an expression")
}
