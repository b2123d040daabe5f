package eval

import (
	"iter"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/skip"
)

// Within returns the one value of type t that p gives in every row that stats describes, if they prove one.
func (p *Program) Within(stats *skip.Stats, t arrow.DataType) (value.Value, bool) {
	s, ok := spanOf(p.root, stats)
	if !ok || !s.single() {
		s, ok = p.spanOfOneRow(stats, t)
	}
	return s.least, ok && (s.least.IsNull() || value.Orderable(t))
}

// span bounds the values of an expression, of which none is NULL or NaN unless all are.
type span struct{ least, greatest value.Value }

// single reports whether there is just one value. The two zeros count as two.
func (s span) single() bool {
	return value.Compare(s.least, s.greatest) == 0 && math.Signbit(s.least.Float()) == math.Signbit(s.greatest.Float())
}

func spanOf(e Evaluator, stats *skip.Stats) (span, bool) {
	switch e := e.(type) {
	case *Constant:
		return span{e.Value, e.Value}, e.Nested == nil
	case *Input:
		return e.span(stats)
	case *Explained:
		return spanOf(e.Same, stats)
	case unaryLike:
		s, ok := spanOf(e.base().Operand, stats)
		if !ok || s.least.IsNull() {
			return s, ok
		}
		if m, isMonotonic := e.(monotonicLike); isMonotonic && !s.single() {
			least, greatest, err := m.ordering().Image(s.least, s.greatest)
			return span{least, greatest}, err == nil
		} else if s.single() {
			v, err := e.base().Apply(s.least)
			return span{v, v}, err == nil
		}
	}
	return span{}, false
}

func (in *Input) span(stats *skip.Stats) (span, bool) {
	b, isFloat := stats.Of(in.Leaf), value.KindOf(in.Type) == value.KindFloat
	switch {
	case b.Nulls == stats.Rows:
		return span{}, true
	case b.NaNs == stats.Rows:
		return span{value.Float(math.NaN()), value.Float(math.NaN())}, true
	case b.Nulls > 0 || b.NaNs > 0 || b.Min.IsNull() || b.Max.IsNull():
		return span{}, false
	case b.Min.IsExact() && !isFloat:
		// The bounds may have the scale from before the column was widened, which a CAST to text would show.
		scale := value.UnitOf(in.Type).Scale
		return span{b.Min.Rescale(scale, value.Floor), b.Max.Rescale(scale, value.Ceiling)}, true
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
func (p *Program) spanOfOneRow(stats *skip.Stats, t arrow.DataType) (span, bool) {
	var columns []vec.Column
	for in := range inputsOf(p.root) {
		s, ok := in.span(stats)
		if !ok || !s.single() {
			return span{}, false
		}
		columns = append(columns, make([]vec.Column, max(0, in.Slot+1-len(columns)))...)
		columns[in.Slot] = vec.ColumnOf(arrayOf(s.least, in.Type))
	}
	out, err := p.Compute(nil, t, columns, 1)
	if err != nil {
		return span{}, false
	}
	v := value.At(out.Plain(nil), 0)
	return span{v, v}, true
}

func inputsOf(e Evaluator) iter.Seq[*Input] {
	return func(yield func(*Input) bool) {
		for pending := []Evaluator{e}; len(pending) > 0; {
			last := len(pending) - 1
			if in, ok := pending[last].(*Input); ok && !yield(in) {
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
