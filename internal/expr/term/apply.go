package term

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/function"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/vector"
	"flightd/internal/predicate"
	"flightd/internal/value"
)

// fold returns the term that s computes from operands. If all are constants, it computes it now.
func fold(s eval.Evaluator, typ arrow.DataType, at syntax.Position, operands ...Term) (Term, error) {
	for _, operand := range operands {
		if _, ok := operand.Constant(); !ok {
			return Term{Evaluator: s, Type: typ, Position: at}, nil
		}
	}
	c, err := eval.ConstantOf(s)
	return Term{Evaluator: c, Type: typ, Position: at}, err
}

// Apply applies a function to the values of t that are not NULL.
func (t Term) Apply(typ arrow.DataType, at syntax.Position, apply eval.UnaryFunc) (Term, error) {
	return t.ApplyLoop(typ, at, apply, nil)
}

// ApplyLoop is Apply with a loop that gives the same results faster, such as vector.MapInts makes.
func (t Term) ApplyLoop(typ arrow.DataType, at syntax.Position, apply eval.UnaryFunc, loop vector.Loop) (Term, error) {
	return fold(&eval.Unary{Operand: t.Evaluator, Apply: apply, Position: at, Loop: loop}, typ, at, t)
}

// ApplyBinary applies a function of two values. It gives NULL if either is NULL.
func ApplyBinary(a, b Term, typ arrow.DataType, at syntax.Position, apply eval.BinaryFunc) (Term, error) {
	return applyBinaryLoop(a, b, typ, at, apply, nil)
}

func applyBinaryLoop(a, b Term, typ arrow.DataType, at syntax.Position, apply eval.BinaryFunc, loop vector.BinaryLoop) (Term, error) {
	return fold(&eval.Binary{Left: a.Evaluator, Right: b.Evaluator, Apply: apply, Position: at, Loop: loop}, typ, at, a, b)
}

// ApplyAll applies a function of any number of values. The function must not keep its slice.
func ApplyAll(args []Term, typ arrow.DataType, at syntax.Position, apply eval.NaryFunc) (Term, error) {
	return fold(&eval.Nary{Operands: evaluators(args), Apply: apply, Position: at}, typ, at, args...)
}

func evaluators(terms []Term) []eval.Evaluator {
	all := make([]eval.Evaluator, len(terms))
	for i, t := range terms {
		all[i] = t.Evaluator
	}
	return all
}

// unary returns the evaluator that applies a function to t.
func (t Term) unary(at syntax.Position, apply eval.UnaryFunc) eval.Unary {
	return eval.Unary{Operand: t.Evaluator, Apply: apply, Position: at}
}

// Monotonic returns the evaluator that applies a function to t which never decreases, except at any jumps.
func (t Term) Monotonic(at syntax.Position, apply eval.UnaryFunc, loop vector.Loop, jumps function.JumpsFunc) *eval.Monotonic {
	order := predicate.Monotonic{Apply: apply, Float: t.Kind() == value.KindFloat, Scale: t.Scale(), Jumps: jumps}
	return &eval.Monotonic{Unary: eval.Unary{Operand: t.Evaluator, Apply: apply, Position: at, Loop: loop}, Order: order}
}

// ApplyMonotonic is ApplyLoop for a function that never decreases, except at any jumps.
func (t Term) ApplyMonotonic(typ arrow.DataType, at syntax.Position, apply eval.UnaryFunc, loop vector.Loop, jumps function.JumpsFunc) (Term, error) {
	return fold(t.Monotonic(at, apply, loop, jumps), typ, at, t)
}

// ExplainedBy returns t with another evaluator of the same values, from which statistics can prove more.
func (t Term) ExplainedBy(same eval.Evaluator) Term {
	if _, fixed := t.Constant(); !fixed {
		t.Evaluator = &eval.Explained{Evaluator: t.Evaluator, Same: same}
	}
	return t
}

// explainShift marks t, which is the arithmetic of a and something else, as monotonic if it moves a time by a constant.
func explainShift(t, a Term) Term {
	p, isBinary := t.Evaluator.(*eval.Binary)
	if !isBinary || a.Kind().Family() != value.KindTimestamp {
		return t
	}
	by, fixed := p.Right.(*eval.Constant)
	if !fixed || by.Value.IsNull() {
		return t
	}
	a.Evaluator = p.Left
	return t.ExplainedBy(a.Monotonic(t.Position, func(v value.Value) (value.Value, error) { return p.Apply(v, by.Value) }, nil, nil))
}
