package expr

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/vec"
)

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
		return unitOf(t).value(int64(vec.Values[int32](a.Data())[row]))
	default:
		return unitOf(t).value(vec.Values[int64](a.Data())[row])
	}
}

// load is peek for many rows.
func load(a arrow.Array, rows []int32, out []Value) {
	switch t := a.DataType(); {
	case storedAsInteger(t):
		integersOf(a).load(rows, out)
	case t.ID() == arrow.FLOAT64:
		values := vec.Values[float64](a.Data())
		for i, row := range rows {
			out[i] = FloatValue(values[row])
		}
	case t.ID() == arrow.STRING:
		values := textsOf(a)
		for i, row := range rows {
			out[i] = TextValue(values.at(int(row)))
		}
	default:
		for i, row := range rows {
			out[i] = peek(a, int(row))
		}
		return
	}
	if valid := vec.Validity(a.Data()); valid.Bytes != nil {
		for i, row := range rows {
			if !valid.Has(int(row)) {
				out[i] = Value{}
			}
		}
	}
}

// view is safe on an array's bytes, as no array changes once it is made.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// wide reads a two's-complement integer whose least word comes first. It may overwrite words.
func wide(words []uint64, scale int32) Value {
	top := len(words) - 1
	for top > 0 && int64(words[top]) == int64(words[top-1])>>63 {
		top--
	}
	if top == 0 {
		return exact(int64(words[0]), scale)
	}
	var buffer [32]byte
	digits := buffer[:0]
	sign := int64(words[top])>>63 | 1
	if sign < 0 {
		negateWords(words)
	}
	for _, word := range slices.Backward(words) {
		digits = binary.BigEndian.AppendUint64(digits, word)
	}
	return Value{formBig, scale, sign, string(bytes.TrimLeft(digits, "\x00"))}
}

func negateWords(words []uint64) {
	var borrow uint64
	for i, word := range words {
		words[i], borrow = bits.Sub64(0, word, borrow)
	}
}

// words reverses wide, for a mantissa that fits 256 bits.
func (v Value) words() [4]uint64 {
	if v.form == formSmall {
		sign := uint64(v.bits >> 63)
		return [4]uint64{uint64(v.bits), sign, sign, sign}
	}
	var words [4]uint64
	for i := range len(v.text) {
		words[i/8] |= uint64(v.text[len(v.text)-1-i]) << (i % 8 * 8)
	}
	if v.bits < 0 {
		negateWords(words[:])
	}
	return words
}

// texts reads a string or binary array with no call per row.
type texts struct {
	data    string
	offsets []int32
}

func textsOf(a arrow.Array) texts {
	return texts{view(vec.Buffer(a.Data(), 2)), vec.Offsets[int32](a.Data())}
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
