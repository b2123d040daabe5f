package expr

import (
	"encoding/binary"
	"math"
	"math/big"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// validity reads an array's null bitmap. Unlike Array.NullN it never writes to the array,
// which other goroutines may share.
type validity struct {
	bitmap []byte // empty if no row is null. Arrays of type null have none either
	offset int
}

func validityOf(a arrow.Array) validity {
	if a.Data().NullN() == 0 {
		return validity{}
	}
	return validity{a.NullBitmapBytes(), a.Data().Offset()}
}

func (v validity) full() bool { return len(v.bitmap) == 0 }

// bit requires !full().
func (v validity) bit(row int) int {
	at := uint(row + v.offset)
	return int(v.bitmap[at/8] >> (at % 8) & 1)
}

func (v validity) has(row int) bool { return v.full() || v.bit(row) == 1 }

// ValueAt returns one value of an orderable array. It does not alias the array's memory.
func ValueAt(a arrow.Array, row int) Value {
	v := peek(a, row)
	if v.form == formText {
		v.text = strings.Clone(v.text)
	}
	return v
}

// peek is ValueAt without the copy. A value that has no order reads as TRUE unless it is null.
func peek(a arrow.Array, row int) Value {
	if a.IsNull(row) {
		return Value{}
	}
	switch a := a.(type) {
	case *array.Null:
		return Value{}
	case *array.Boolean:
		return boolean(a.Value(row))
	case *array.Int8:
		return exact(int64(a.Value(row)), 0)
	case *array.Int16:
		return exact(int64(a.Value(row)), 0)
	case *array.Int32:
		return exact(int64(a.Value(row)), 0)
	case *array.Int64:
		return exact(a.Value(row), 0)
	case *array.Uint8:
		return exact(int64(a.Value(row)), 0)
	case *array.Uint16:
		return exact(int64(a.Value(row)), 0)
	case *array.Uint32:
		return exact(int64(a.Value(row)), 0)
	case *array.Uint64:
		return unsigned(a.Value(row))
	case *array.Float16:
		return FloatValue(halfFloat(a.Value(row).Uint16()))
	case *array.Float32:
		return FloatValue(float64(a.Value(row)))
	case *array.Float64:
		return FloatValue(a.Value(row))
	case *array.String:
		return TextValue(a.Value(row))
	case *array.Binary:
		return TextValue(a.ValueString(row))
	case *array.FixedSizeBinary:
		return TextValue(view(a.Value(row)))
	case *array.Decimal128:
		n := a.Value(row)
		return wide([]uint64{n.LowBits(), uint64(n.HighBits())}, unitOf(a.DataType()).scale)
	case *array.Decimal256:
		words := a.Value(row).Array()
		return wide(words[:], unitOf(a.DataType()).scale)
	}
	switch t := a.DataType(); {
	case !Orderable(t):
		return boolean(true)
	case bitWidth(t) == 32:
		return unitOf(t).value(int64(arrow.GetValues[int32](a.Data(), 1)[row]))
	default:
		return unitOf(t).value(arrow.GetValues[int64](a.Data(), 1)[row])
	}
}

// view is safe on an array's bytes, as no array changes once it is made.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// wide reads a two's-complement integer whose least word comes first.
func wide(words []uint64, scale int32) Value {
	top := len(words) - 1
	for top > 0 && int64(words[top]) == int64(words[top-1])>>63 {
		top--
	}
	if top == 0 {
		return exact(int64(words[0]), scale)
	}
	n, word := big.NewInt(int64(words[top])), new(big.Int)
	for i := top - 1; i >= 0; i-- {
		n.Add(n.Lsh(n, 64), word.SetUint64(words[i]))
	}
	return exactBig(n, scale)
}

// texts reads a string or binary array with no call per row.
type texts struct {
	data    string
	offsets []int32
}

func textsOf(a arrow.Array) (texts, bool) {
	if id := a.DataType().ID(); id != arrow.STRING && id != arrow.BINARY || a.Len() == 0 {
		return texts{}, false
	}
	t := texts{offsets: arrow.GetOffsets[int32](a.Data(), 1)}
	if data := a.Data().Buffers()[2]; data != nil {
		t.data = view(data.Bytes())
	}
	return t, true
}

func (t texts) at(row int) string { return t.data[t.offsets[row]:t.offsets[row+1]] }

// head returns a row's first eight bytes as a number, padded with zeros. Where two heads
// differ they order as their texts do, which saves most comparisons of text.
func (t texts) head(row int) uint64 {
	from, to := int(t.offsets[row]), int(t.offsets[row+1])
	if len(t.data)-from < 8 {
		return headOf(t.data[from:to])
	}
	word := binary.BigEndian.Uint64(unsafe.Slice(unsafe.StringData(t.data[from:]), 8))
	return word &^ (math.MaxUint64 >> (8 * uint(to-from)))
}

func headOf(s string) uint64 {
	var padded [8]byte
	copy(padded[:], s)
	return binary.BigEndian.Uint64(padded[:])
}
