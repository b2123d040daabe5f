package value

import (
	"encoding/binary"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/vec"
)

// Key encodes a tuple so that its bytes compare as Compare does, and equal values have equal
// keys. It stays the same when an integer or a float column is widened, but not when a
// decimal's scale changes. It is not UTF-8.
type Key string

// MarshalBinary makes encoders such as CBOR store bytes, where text would have to be UTF-8.
func (k Key) MarshalBinary() ([]byte, error) { return []byte(k), nil }

// UnmarshalBinary reverses MarshalBinary.
func (k *Key) UnmarshalBinary(data []byte) error {
	*k = Key(data)
	return nil
}

// The first byte of each value in a Key. Keys are stored, so these never change.
const (
	keyNull byte = iota
	keyBigNegative
	keyWord
	keyBigPositive
	keyText
)

const signBit = 1 << 63

// AppendKey appends the Key of one row of orderable columns.
func AppendKey(dst []byte, columns []arrow.Array, row int) []byte {
	for _, a := range columns {
		dst = View(a, row).AppendKey(dst)
	}
	return dst
}

// AppendKey appends v as one part of a Key.
func (v Value) AppendKey(dst []byte) []byte {
	switch {
	case v.form == formNull:
		return append(dst, keyNull)
	case v.form == formText:
		// 0,1 stands for a zero byte and 0,0 ends the text, so a prefix sorts first.
		return append(append(append(dst, keyText), strings.ReplaceAll(v.text, "\x00", "\x00\x01")...), 0, 0)
	case v.form != formBig:
		return binary.BigEndian.AppendUint64(append(dst, keyWord), uint64(v.bits)^signBit)
	case v.bits > 0:
		return append(append(dst, keyBigPositive, byte(len(v.text))), v.text...)
	}
	dst = append(dst, keyBigNegative, ^byte(len(v.text)))
	for _, c := range []byte(v.text) {
		dst = append(dst, ^c)
	}
	return dst
}

// OrderKeys fills dst[:a.Len()] with numbers that order as a's values do; those of nulls mean
// nothing. It returns false for a type whose values may need more than 64 bits.
func OrderKeys(a arrow.Array, dst []uint64) bool {
	switch a := a.(type) {
	case *array.Boolean:
		for row := range a.Len() {
			dst[row] = uint64(vec.Bit(a.Value(row)))
		}
	case *array.Float16:
		for row, half := range a.Values() {
			dst[row] = uint64(FloatKey(halfFloat(half.Uint16()))) ^ signBit
		}
	case *array.Float32:
		floatOrderKeys(a.Values(), dst)
	case *array.Float64:
		floatOrderKeys(a.Values(), dst)
	default:
		if !StoredAsInteger(a.DataType()) {
			return false
		}
		integersOf(a).orderKeys(dst[:a.Len()])
	}
	return true
}

func floatOrderKeys[T float32 | float64](values []T, dst []uint64) {
	for row, f := range values {
		dst[row] = uint64(FloatKey(float64(f))) ^ signBit
	}
}
