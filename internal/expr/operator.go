package expr

import (
	"slices"
	"strings"
	"time"

	"flightd/internal/expr/builtin"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/term"
	"flightd/internal/predicate"
	"flightd/internal/value"
)

// operateOnIntervals binds the operators that take intervals of months, and leaves the others to operate.
func (b *binder) operateOnIntervals(n *syntax.Node, args []term.Term, at syntax.Position) (_ term.Term, err error) {
	isCast := n.Kind == syntax.Cast && strings.EqualFold(n.Text, "INTERVAL")
	if isCast {
		if args[0], err = args[0].ReadMonths(); err != nil {
			return term.Term{}, err
		}
	}
	switch {
	case n.Kind == syntax.Call:
		return b.call(n, args, at)
	case n.Kind == syntax.Arithmetic:
		return term.Arithmetic(args[0], n.Text, args[1], at)
	case !slices.ContainsFunc(args, term.Term.HasMonths):
		return operate(n, args, at)
	case n.Kind == syntax.Negate:
		return term.Arithmetic(args[0], "*", term.Constant(value.Int(-1), term.IntegerType, at), at)
	case isCast:
		return args[0], nil
	}
	return term.Term{}, at.Wrap(term.ErrMonths)
}

func operate(n *syntax.Node, args []term.Term, at syntax.Position) (term.Term, error) {
	switch n.Kind {
	case syntax.And:
		return term.Connect(predicate.And, at, args...)
	case syntax.Or:
		return term.Connect(predicate.Or, at, args...)
	case syntax.Not:
		return term.Not(args[0], at)
	case syntax.Compare:
		return term.Compare(args[0], orders[n.Text], args[1], at)
	case syntax.Is:
		return term.Is(args[0], args[1], at)
	case syntax.Between:
		return term.Between(args[0], args[1], args[2], at)
	case syntax.In:
		return term.In(args[0], args[1:], at)
	case syntax.Like:
		return builtin.Like(n.Text, args, at)
	case syntax.Concat:
		return builtin.Concat(args[0], args[1], at)
	case syntax.Negate:
		return term.Negate(args[0], at)
	case syntax.Cast:
		return term.CastTo(args[0], n.Text, at)
	case syntax.TryCast:
		return term.TryCastTo(args[0], n.Text, at)
	case syntax.Case, syntax.SimpleCase:
		return term.Case(n.Kind, args, at)
	case syntax.Field:
		return term.Field(args[0], n.Path[0].Text, at)
	case syntax.Subscript:
		return term.Subscript(args[0], args[1], at)
	}
	return term.Term{}, at.Invalid("this is not supported in an expression")
}

// call binds a function by its name.
func (b *binder) call(n *syntax.Node, args []term.Term, at syntax.Position) (term.Term, error) {
	if n.Path != nil { // current_date, with no parentheses
		if column, err := b.column(n.Path, at); err == nil {
			return column, nil
		}
	}
	if b.Now.IsZero() {
		timed := *b.Unbound // The caller's may be shared.
		timed.Now = time.Now()
		b.Unbound = &timed
	}
	return builtin.Bind(n.Text, args, at, b.Now)
}

var orders = map[string]predicate.Comparison{
	"=": predicate.Equal, "<>": predicate.Less | predicate.Greater, "<": predicate.Less, "<=": predicate.Less | predicate.Equal, ">": predicate.Greater, ">=": predicate.Greater | predicate.Equal,
}
