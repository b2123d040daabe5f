package expr

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"strings"

	"flightd/internal/fault"
)

// form is how a Value is held. The numbers are stored, so they never change.
type form uint8

const (
	formNull  form = iota
	formSmall      // bits / 10^scale
	formBig        // the same past int64: bits is the sign, and text the big-endian magnitude
	formFloat      // bits is the floatKey
	formText       // strings and binaries
)

// maxScale bounds the powers of ten that a comparison may have to compute.
const maxScale = 1 << 12

// Value is one value of an orderable type. The zero Value is NULL.
//
// Booleans, integers, decimals and all the types of time (as seconds) are exact numbers with a
// scale of their own, so a Value keeps its meaning when its column is widened.
type Value struct {
	form  form
	scale int32
	bits  int64
	text  string
}

func exact(mantissa int64, scale int32) Value {
	return Value{form: formSmall, scale: scale, bits: mantissa}
}

// exactBig keeps the INVARIANT that formBig never holds what formSmall could.
func exactBig(mantissa *big.Int, scale int32) Value {
	if mantissa.IsInt64() {
		return exact(mantissa.Int64(), scale)
	}
	return Value{form: formBig, scale: scale, bits: int64(mantissa.Sign()), text: string(mantissa.Bytes())}
}

func unsigned(n uint64) Value {
	if n <= math.MaxInt64 {
		return exact(int64(n), 0)
	}
	return Value{form: formBig, bits: 1, text: string(binary.BigEndian.AppendUint64(make([]byte, 0, 8), n))}
}

func boolean(b bool) Value { return exact(int64(bit(b)), 0) }

// bit compiles to a flag move, with no branch.
func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// FloatValue returns f as a value of a floating-point column.
func FloatValue(f float64) Value {
	return Value{form: formFloat, bits: floatKey(f)}.signed(math.Signbit(f))
}

// minus is the text of a number that is a negative zero. Only Float heeds it: in comparisons,
// keys and stored values, both zeros are one.
const minus = "-"

// signed returns a number that, if it is zero, has this sign.
func (v Value) signed(negative bool) Value {
	if v.bits == 0 {
		v.text = minus[:bit(negative)]
	}
	return v
}

// TextValue returns s as a value of a string or binary column.
func TextValue(s string) Value { return Value{form: formText, text: s} }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.form == formNull }

// Text returns the bytes of a string or binary.
func (v Value) Text() (string, bool) {
	if v.form != formText {
		return "", false
	}
	return v.text, true
}

// HeapBytes returns the memory that v holds outside itself.
func (v Value) HeapBytes() int { return len(v.text) }

// Float returns the float nearest to a number, or to a time in seconds. Other values give 0.
func (v Value) Float() float64 {
	switch {
	case v.form != formText && v.bits == 0 && v.text == minus:
		return math.Copysign(0, -1)
	case v.form == formFloat:
		return keyFloat(v.bits)
	case v.isExact():
		return v.exactFloat()
	}
	return 0
}

// Compare orders two values of one column, also from before and after it was widened.
// NULL is least, NaN equals itself and is above every number, and -0.0 equals 0.0.
func Compare(a, b Value) int {
	switch {
	case a.form == b.form && a.scale == b.scale && a.form != formBig:
		if a.form == formText {
			return strings.Compare(a.text, b.text)
		}
		return bit(a.bits > b.bits) - bit(a.bits < b.bits)
	case a.isExact() && b.isExact():
		return compareExact(a, b)
	case a.isExact() && b.form == formFloat, a.form == formFloat && b.isExact():
		return cmp.Compare(floatKey(a.Float()), floatKey(b.Float())) // The column was widened to a float.
	}
	return cmp.Compare(a.form, b.form)
}

// Append appends the encoding that DecodeValue reads.
func (v Value) Append(dst []byte) []byte {
	dst = append(dst, byte(v.form))
	if v.form != formNull && v.form != formText {
		dst = binary.AppendVarint(binary.AppendVarint(dst, int64(v.scale)), v.bits)
	}
	if v.form == formBig || v.form == formText {
		dst = append(binary.AppendUvarint(dst, uint64(len(v.text))), v.text...)
	}
	return dst
}

var errDamagedValue = fault.Corrupt("a stored value is damaged")

// DecodeValue reads one value from the start of src, and returns the rest.
func DecodeValue(src []byte) (Value, []byte, error) {
	if len(src) == 0 || form(src[0]) > formText {
		return Value{}, nil, errDamagedValue
	}
	v, src := Value{form: form(src[0])}, src[1:]
	if v.form != formNull && v.form != formText {
		scale, n := binary.Varint(src)
		if n <= 0 || scale < -maxScale || scale > maxScale {
			return Value{}, nil, errDamagedValue
		}
		bits, m := binary.Varint(src[n:])
		if m <= 0 {
			return Value{}, nil, errDamagedValue
		}
		v.scale, v.bits, src = int32(scale), bits, src[n+m:]
	}
	if v.form == formBig || v.form == formText {
		size, n := binary.Uvarint(src)
		if n <= 0 || size > uint64(len(src)-n) {
			return Value{}, nil, errDamagedValue
		}
		v.text, src = string(src[n:n+int(size)]), src[n+int(size):]
	}
	return v, src, nil
}

// MarshalBinary lets encoders such as CBOR store a Value.
func (v Value) MarshalBinary() ([]byte, error) { return v.Append(nil), nil }

// UnmarshalBinary reverses MarshalBinary.
func (v *Value) UnmarshalBinary(data []byte) (err error) {
	*v, _, err = DecodeValue(data)
	return err
}
