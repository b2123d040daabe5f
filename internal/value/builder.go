package value

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/x448/float16"

	"flightd/internal/vec"
)

// Builder writes values into a new array.
type Builder struct {
	typ     arrow.DataType
	kind    Kind
	unit    Unit
	rows    int
	width   int
	valid   []byte
	data    []byte
	offsets []int32 // of a string or binary
}

// NewBuilder returns a builder for an array of an orderable type.
func NewBuilder(t arrow.DataType, rows int) *Builder {
	b := &Builder{typ: t, kind: KindOf(t), unit: UnitOf(t), rows: rows, valid: vec.NewBitmap(rows)}
	switch t.ID() {
	case arrow.STRING, arrow.BINARY:
		b.offsets = make([]int32, rows+1)
	case arrow.BOOL:
		b.data = vec.NewBitmap(rows)
	default:
		b.width = vec.Width(t)
		b.data = make([]byte, rows*b.width)
	}
	return b
}

// Set stores a value that fits the type. Rows must be set in order. It returns false if the text
// of all rows would pass the 2 GiB that an array can hold.
func (b *Builder) Set(row int, v Value) bool {
	bitutil.SetBitTo(b.valid, row, !v.IsNull())
	slot := b.data[row*b.width:][:b.width]
	switch {
	case b.offsets != nil:
		if len(b.data)+len(v.text) > math.MaxInt32 {
			return false
		}
		b.data = append(b.data, v.text...)
		b.offsets[row+1] = int32(len(b.data))
	case v.IsNull():
	case b.kind == KindBool:
		bitutil.SetBitTo(b.data, row, v.Bool())
	case b.kind == KindBinary:
		copy(slot, v.text)
	case b.kind != KindFloat:
		words := b.unit.Count(v, Floor).Words()
		copy(slot, vec.Raw(words[:]))
	case b.width == 2:
		vec.View[float16.Float16](slot)[0] = float16.Fromfloat32(float32(v.Float()))
	case b.width == 4:
		vec.View[float32](slot)[0] = float32(v.Float())
	default:
		vec.View[float64](slot)[0] = v.Float()
	}
	return true
}

// Array returns the array, once every row is set.
func (b *Builder) Array() arrow.Array {
	buffers := [][]byte{b.data}
	if b.offsets != nil {
		buffers = [][]byte{vec.Raw(b.offsets), b.data}
	}
	return array.MakeFromData(vec.NewData(b.typ, b.rows, b.valid, buffers))
}
