package value

import (
	"encoding/binary"
	"math"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/vec"
)

// At returns one value of an orderable array. It does not alias the array's memory.
func At(a arrow.Array, row int) Value {
	v := View(a, row)
	if v.form == formText {
		v.text = strings.Clone(v.text)
	}
	return v
}

// View is At without the copy: text aliases the array's memory. A value of a type with no order,
// such as a list, reads as TRUE unless it is null.
func View(a arrow.Array, row int) Value {
	if a.IsNull(row) {
		return Value{}
	}
	switch a := a.(type) {
	case *array.Null:
		return Value{}
	case *array.Boolean:
		return Bool(a.Value(row))
	case *array.Int8:
		return Int(int64(a.Value(row)))
	case *array.Int16:
		return Int(int64(a.Value(row)))
	case *array.Int32:
		return Int(int64(a.Value(row)))
	case *array.Int64:
		return Int(a.Value(row))
	case *array.Uint8:
		return Int(int64(a.Value(row)))
	case *array.Uint16:
		return Int(int64(a.Value(row)))
	case *array.Uint32:
		return Int(int64(a.Value(row)))
	case *array.Uint64:
		return unsigned(a.Value(row))
	case *array.Float16:
		return Float(halfFloat(a.Value(row).Uint16()))
	case *array.Float32:
		return Float(float64(a.Value(row)))
	case *array.Float64:
		return Float(a.Value(row))
	case *array.String:
		return Text(a.Value(row))
	case *array.Binary:
		return Text(a.ValueString(row))
	case *array.FixedSizeBinary:
		return Text(asString(a.Value(row)))
	case *array.Decimal128:
		n := a.Value(row)
		return FromWords([]uint64{n.LowBits(), uint64(n.HighBits())}, UnitOf(a.DataType()).Scale)
	case *array.Decimal256:
		words := a.Value(row).Array()
		return FromWords(words[:], UnitOf(a.DataType()).Scale)
	}
	switch t := a.DataType(); {
	case !Orderable(t):
		return Bool(true)
	case vec.Width(t) == 4:
		return UnitOf(t).Value(int64(vec.Values[int32](a.Data())[row]))
	default:
		return UnitOf(t).Value(vec.Values[int64](a.Data())[row])
	}
}

// Load sets out[i] to the View of rows[i].
func Load(a arrow.Array, rows []int32, out []Value) {
	switch t := a.DataType(); {
	case StoredAsInteger(t):
		integersOf(a).load(rows, out)
	case t.ID() == arrow.FLOAT64:
		values := vec.Values[float64](a.Data())
		for i, row := range rows {
			out[i] = Float(values[row])
		}
	case t.ID() == arrow.STRING:
		values := TextsOf(a)
		for i, row := range rows {
			out[i] = Text(values.At(int(row)))
		}
	default:
		for i, row := range rows {
			out[i] = View(a, int(row))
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

// asString is safe on an array's bytes, as no array changes once it is made.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Texts reads a string or binary array through methods that inline.
type Texts struct {
	data    string
	offsets []int32
}

// TextsOf returns the Texts of a string or binary array.
func TextsOf(a arrow.Array) Texts {
	return Texts{asString(vec.Buffer(a.Data(), 2)), vec.Offsets[int32](a.Data())}
}

// At returns a row's text, which aliases the array's memory.
func (t Texts) At(row int) string { return t.data[t.offsets[row]:t.offsets[row+1]] }

// Prefix returns the Prefix of a row's text.
func (t Texts) Prefix(row int) uint64 {
	from, to := int(t.offsets[row]), int(t.offsets[row+1])
	if len(t.data)-from < 8 {
		return Prefix(t.data[from:to])
	}
	word := binary.BigEndian.Uint64(unsafe.Slice(unsafe.StringData(t.data[from:]), 8))
	return word &^ (math.MaxUint64 >> (8 * uint(to-from)))
}

// Prefix returns the first eight bytes of s as a number, padded with zeros. Two prefixes that
// differ order as their texts do, which saves most comparisons of text.
func Prefix(s string) uint64 {
	var padded [8]byte
	copy(padded[:], s)
	return binary.BigEndian.Uint64(padded[:])
}
