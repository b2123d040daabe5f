package expr

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform/cast"
	"flightd/internal/expr/vector"
)

// widening converts nested values to a wider type.
type widening struct {
	operand evaluator
	to      arrow.DataType
}

func widenNested(t term, to arrow.DataType, at position) (term, error) {
	return fold(&widening{t.evaluator, to}, to, at, t)
}

func (w *widening) children() []evaluator { return []evaluator{w.operand} }

func (w *widening) eval(f *frame, rows []int32) (vector.Vector, error) {
	v, err := f.eval(w.operand, rows)
	if err == nil && v.Form == vector.Nested {
		v.Array, err = cast.Widen(v.Array, w.to, "")
	}
	return v, err
}
