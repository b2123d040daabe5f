package expr

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/x448/float16"

	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
	"flightd/internal/vec"
)

// Assignment computes the new values of one column, as UPDATE's SET does.
// It is immutable and safe for concurrent use.
type Assignment struct {
	inputs inputs
	value  term
	target Field
}

// ParseAssignment parses and binds an expression whose values go to target.
func ParseAssignment(text string, params *Params, fields []Field, target Field) (*Assignment, error) {
	tree, err := syntax.Parse(text)
	if err != nil {
		return nil, inAssignment(target, err)
	}
	return BindAssignment(text, tree, params, fields, target)
}

// BindAssignment binds a tree that was parsed from source. A target without a type takes that
// of the expression.
func BindAssignment(source string, tree *syntax.Node, params *Params, fields []Field, target Field) (*Assignment, error) {
	b := &binder{source: source, params: params, table: fields}
	value, err := b.bind(tree)
	if target.Type == nil {
		if target.Type = value.typ; value.scientific {
			target.Type = doubleType
		}
	}
	if err == nil {
		value, err = cast(value, target.Type, value.place)
	}
	if _, hasUnit := target.Type.(arrow.TemporalWithUnit); err == nil && (hasUnit || classOf(target.Type) == classDate) {
		value, err = value.mapped(target.Type, value.place, timeRangeCheck(target.Type))
	}
	if err != nil {
		return nil, inAssignment(target, err)
	}
	return &Assignment{b.inputs.finished(), value, target}, nil
}

func inAssignment(target Field, err error) error {
	if target.Name == "" {
		return err
	}
	return fault.Invalid("in the new value of column %q: %w", target.Name, err)
}

// timeRangeCheck refuses the times that t cannot store. Within an expression they have no limit.
func timeRangeCheck(t arrow.DataType) unaryFunc {
	limits, ofDay := limitsOf(t), classOf(t) == classTime
	return func(v Value) (Value, error) {
		if !limits.hold(v) || ofDay && Compare(v, day.value(1)) >= 0 {
			return Value{}, overflow(v, t, t)
		}
		return v, nil
	}
}

// Fields returns the distinct top-level columns that a names. Callers must not change it.
func (a *Assignment) Fields() []Field { return slices.Clip(a.inputs.fields) }

// Eval returns an array of the target's type, for a batch whose columns follow Fields.
func (a *Assignment) Eval(b vec.Batch) (arrow.Array, error) {
	t, f := a.target.Type, a.inputs.frame(b)
	if a.value.isNull() {
		return vec.Nulls(t, b.Rows), nil
	}
	if in, ok := a.value.scalar.(*input); ok && vec.CanWiden(in.Type, t) {
		return vec.Widen(f[in.slot], t), nil
	}
	var err error
	valid, w := vec.NewBitmap(b.Rows), newWriter(t, b.Rows)
	for row, v := range each(a.value, f, appendRows(nil, b.Rows), &err) {
		bitutil.SetBitTo(valid, int(row), !v.IsNull())
		if len(w.data)+len(v.text) > math.MaxInt32 {
			return nil, fault.Exhausted("the new values of column %q pass 2 GiB in one batch", a.target.Name)
		}
		w.put(int(row), v)
	}
	if err != nil {
		return nil, inAssignment(a.target, err)
	}
	return array.MakeFromData(vec.NewData(t, b.Rows, valid, w.buffers())), nil
}

// writer stores values, which must fit its type and come in order.
type writer struct {
	class   class
	unit    unit
	width   int
	data    []byte
	offsets []int32 // of a string or binary
}

func newWriter(t arrow.DataType, rows int) *writer {
	w := &writer{class: classOf(t), unit: unitOf(t)}
	switch t.ID() {
	case arrow.STRING, arrow.BINARY:
		w.offsets = make([]int32, rows+1)
	case arrow.BOOL:
		w.data = vec.NewBitmap(rows)
	default:
		w.width = vec.Width(t)
		w.data = make([]byte, rows*w.width)
	}
	return w
}

func (w *writer) put(row int, v Value) {
	slot := w.data[row*w.width:][:w.width]
	switch {
	case w.offsets != nil:
		w.data = append(w.data, v.text...)
		w.offsets[row+1] = int32(len(w.data))
	case v.IsNull():
	case w.class == classBool:
		bitutil.SetBitTo(w.data, row, v.bits != 0)
	case w.class == classBinary:
		copy(slot, v.text)
	case w.class != classFloat:
		words := w.unit.count(v, down).words()
		copy(slot, vec.Raw(words[:]))
	case w.width == 2:
		vec.View[float16.Float16](slot)[0] = float16.Fromfloat32(float32(v.Float()))
	case w.width == 4:
		vec.View[float32](slot)[0] = float32(v.Float())
	default:
		vec.View[float64](slot)[0] = v.Float()
	}
}

func (w *writer) buffers() [][]byte {
	if w.offsets != nil {
		return [][]byte{vec.Raw(w.offsets), w.data}
	}
	return [][]byte{w.data}
}
