package expr

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/vector"
	"flightd/internal/predicate"
	"flightd/internal/value"
)

// monotonic is a function that never decreases, such as year or floor. A range of its results comes from a
// range of its arguments, so a test of it skips, and bounds on its argument give bounds on it.
type monotonic struct {
	unary
	order predicate.Monotonic
}

// monotonicLike is a monotonic, or a type that embeds one.
type monotonicLike interface {
	unaryLike
	ordering() *predicate.Monotonic
}

func (m *monotonic) ordering() *predicate.Monotonic { return &m.order }

// jumpsFunc is the Jumps of a predicate.Monotonic.
type jumpsFunc = func(from, to int64) []int64

func (t term) monotonic(at position, apply unaryFunc, loop vector.Loop, jumps jumpsFunc) *monotonic {
	order := predicate.Monotonic{Apply: apply, Float: t.kind() == value.KindFloat, Scale: t.scale(), Jumps: jumps}
	return &monotonic{unary{t.evaluator, apply, at, loop}, order}
}

// applyMonotonic is applyLoop for a function that never decreases, except at any jumps.
func (t term) applyMonotonic(typ arrow.DataType, at position, apply unaryFunc, loop vector.Loop, jumps jumpsFunc) (term, error) {
	return fold(t.monotonic(at, apply, loop, jumps), typ, at, t)
}

// explained is an evaluator with another that gives the same values. The other is never run, but shows more of
// what statistics can prove: month(ts) is the same in all rows if date_trunc('month', ts) is.
type explained struct {
	evaluator
	same evaluator
}

func (t term) explainedBy(same evaluator) term {
	if _, fixed := t.constant(); !fixed {
		t.evaluator = &explained{t.evaluator, same}
	}
	return t
}

// explainShift marks t, which is the arithmetic of a and something else, as monotonic if it moves a time by a constant.
func explainShift(t, a term) term {
	p, isBinary := t.evaluator.(*binary)
	if !isBinary || a.kind().Family() != value.KindTimestamp {
		return t
	}
	by, fixed := p.right.(*constant)
	if !fixed || by.value.IsNull() {
		return t
	}
	a.evaluator = p.left
	return t.explainedBy(a.monotonic(t.position, func(v value.Value) (value.Value, error) { return p.apply(v, by.value) }, nil, nil))
}
