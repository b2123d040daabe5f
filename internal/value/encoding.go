package value

import (
	"encoding/binary"

	"flightd/internal/fault"
)

// maxScale bounds the scale of a decoded value, and so the power of ten that comparing it computes.
const maxScale = 1 << 12

// Append appends the encoding that Decode reads.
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

// Decode reads one value from the start of src, and returns the rest.
func Decode(src []byte) (Value, []byte, error) {
	if len(src) == 0 || form(src[0]) > formText {
		return Value{}, nil, errDamagedValue
	}
	v, src := Value{form: form(src[0])}, src[1:]
	if v.form != formNull && v.form != formText {
		scale, n := binary.Varint(src)
		if n <= 0 || scale < 0 || scale > maxScale {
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
	*v, _, err = Decode(data)
	return err
}
