package expr

import (
	"iter"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/skip"
)

// Within returns the one value, perhaps NULL, that the expression has in every row that stats describes, if they
// prove one. They do if each column that it reads has one value, or if a monotonic function gives the same at both
// bounds, as date_trunc('day', ts) does within a day. A nested value is never proved, unless it is NULL.
func (a *Compiled) Within(stats *skip.Stats) (value.Value, bool) {
	s, ok := spanOf(a.value.evaluator, stats)
	if !ok || !s.single() {
		s, ok = a.spanOfOneRow(stats)
	}
	return s.least, ok && (s.least.IsNull() || value.Orderable(a.Type()))
}

// span bounds the values of an expression, of which none is NULL or NaN unless all are.
type span struct{ least, greatest value.Value }

// single reports whether there is just one value. The two zeros count as two.
func (s span) single() bool {
	return value.Compare(s.least, s.greatest) == 0 && math.Signbit(s.least.Float()) == math.Signbit(s.greatest.Float())
}

func spanOf(e evaluator, stats *skip.Stats) (span, bool) {
	switch e := e.(type) {
	case *constant:
		return span{e.value, e.value}, e.nested == nil
	case *input:
		return e.span(stats)
	case *explained:
		return spanOf(e.same, stats)
	case unaryLike:
		s, ok := spanOf(e.base().operand, stats)
		if !ok || s.least.IsNull() {
			return s, ok
		}
		if m, isMonotonic := e.(monotonicLike); isMonotonic && !s.single() {
			least, greatest, err := m.ordering().Image(s.least, s.greatest)
			return span{least, greatest}, err == nil
		} else if s.single() {
			v, err := e.base().apply(s.least)
			return span{v, v}, err == nil
		}
	}
	return span{}, false
}

func (in *input) span(stats *skip.Stats) (span, bool) {
	b, isFloat := stats.Of(in.Leaf), value.KindOf(in.Type) == value.KindFloat
	switch {
	case b.Nulls == stats.Rows:
		return span{}, true
	case b.NaNs == stats.Rows:
		return span{value.Float(math.NaN()), value.Float(math.NaN())}, true
	case b.Nulls > 0 || b.NaNs > 0 || b.Min.IsNull() || b.Max.IsNull():
		return span{}, false
	case !isFloat:
		// Shortened bounds of strings are still bounds, and so they are equal only if they are values.
		return span{b.Min, b.Max}, true
	}
	// The bounds may be integers from before the column was widened. A zero stands for both zeros.
	least := b.Min.Float()
	if least == 0 {
		least = math.Copysign(0, -1)
	}
	return span{value.Float(least), value.Float(b.Max.Float())}, true
}

// spanOfOneRow evaluates the expression, if each of its inputs has a single value.
func (a *Compiled) spanOfOneRow(stats *skip.Stats) (span, bool) {
	var columns []vec.Column
	for in := range inputsOf(a.value.evaluator) {
		s, ok := in.span(stats)
		if !ok || !s.single() {
			return span{}, false
		}
		columns = append(columns, make([]vec.Column, max(0, in.Slot+1-len(columns)))...)
		columns[in.Slot] = vec.ColumnOf(arrayOf(s.least, in.Type))
	}
	out, err := a.program.compute(nil, a.Type(), columns, 1)
	if err != nil {
		return span{}, false
	}
	v := value.At(out.Plain(nil), 0)
	return span{v, v}, true
}

func inputsOf(e evaluator) iter.Seq[*input] {
	return func(yield func(*input) bool) {
		for pending := []evaluator{e}; len(pending) > 0; {
			last := len(pending) - 1
			if in, ok := pending[last].(*input); ok && !yield(in) {
				return
			}
			pending = append(pending[:last], pending[last].children()...)
		}
	}
}

func arrayOf(v value.Value, t arrow.DataType) arrow.Array {
	if v.IsNull() {
		return vec.Nulls(t, 1)
	}
	b := value.NewBuilder(t, 1)
	b.Set(0, v)
	return b.Array()
}
