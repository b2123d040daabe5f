package eval

import "flightd/internal/predicate"

// Monotonic is a function that never decreases, such as year or floor. A range of its results comes from a
// range of its arguments, so a test of it skips, and bounds on its argument give bounds on it.
type Monotonic struct {
	Unary
	Order predicate.Monotonic
}

// monotonicLike is a monotonic, or a type that embeds one.
type monotonicLike interface {
	unaryLike
	ordering() *predicate.Monotonic
}

func (m *Monotonic) ordering() *predicate.Monotonic { return &m.Order }

// Explained is an evaluator with another that gives the same values. The other is never run, but shows more of
// what statistics can prove: month(ts) is the same in all rows if date_trunc('month', ts) is.
type Explained struct {
	Evaluator
	Same Evaluator
}
