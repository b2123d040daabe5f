package value

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"strings"

	"flightd/internal/vec"
)

// form says which fields of a Value hold it. These numbers are stored, so they never change.
type form uint8

const (
	formNull  form = iota
	formSmall      // bits / 10^scale
	formBig        // the same beyond int64: bits is the sign, and text the big-endian magnitude
	formFloat      // bits is the FloatKey
	formText       // strings and binaries
)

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

// Int returns an integer.
func Int(n int64) Value { return Decimal(n, 0) }

// Decimal returns the exact number unscaled / 10^scale.
func Decimal(unscaled int64, scale int32) Value {
	return Value{form: formSmall, scale: scale, bits: unscaled}
}

// BigDecimal is Decimal for any number of digits.
// INVARIANT: formBig never holds a number that formSmall could.
func BigDecimal(unscaled *big.Int, scale int32) Value {
	if unscaled.IsInt64() {
		return Decimal(unscaled.Int64(), scale)
	}
	return Value{form: formBig, scale: scale, bits: int64(unscaled.Sign()), text: string(unscaled.Bytes())}
}

func unsigned(n uint64) Value {
	if n <= math.MaxInt64 {
		return Int(int64(n))
	}
	return Value{form: formBig, bits: 1, text: string(binary.BigEndian.AppendUint64(make([]byte, 0, 8), n))}
}

// Bool returns TRUE or FALSE, which are the numbers 1 and 0.
func Bool(b bool) Value { return Int(int64(vec.Bit(b))) }

// Float returns f as a value of a floating-point column.
func Float(f float64) Value {
	return Value{form: formFloat, bits: FloatKey(f)}.signed(math.Signbit(f))
}

// minus, in the text field of a zero, marks it as -0.0. Only Value.Float reads the mark, so the two
// zeros are equal in comparisons, keys and stored values.
const minus = "-"

// signed sets the sign of a zero, and leaves other numbers unchanged.
func (v Value) signed(negative bool) Value {
	if v.bits == 0 {
		v.text = minus[:vec.Bit(negative)]
	}
	return v
}

// Text returns s as a value of a string or binary column.
func Text(s string) Value { return Value{form: formText, text: s} }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.form == formNull }

// IsExact reports whether v is a boolean, an integer, a decimal or a time.
func (v Value) IsExact() bool { return v.form == formSmall || v.form == formBig }

// IsFinite reports whether v is neither NaN nor an infinity.
func (v Value) IsFinite() bool { return v.form != formFloat || magnitude(v.bits) < infinityKey }

// IsText reports whether v is a string or a binary.
func (v Value) IsText() bool { return v.form == formText }

// Text returns the bytes of a string or a binary.
func (v Value) Text() string { return v.text }

// Bool reports whether a boolean is TRUE, or a number is not zero. It is false for NULL.
func (v Value) Bool() bool { return v.bits != 0 }

// HeapBytes returns the memory that v holds outside itself.
func (v Value) HeapBytes() int { return len(v.text) }

// Float returns the float nearest to a number, or to a time in seconds. Other values give 0.
func (v Value) Float() float64 {
	switch {
	case v.form != formText && v.bits == 0 && v.text == minus:
		return math.Copysign(0, -1)
	case v.form == formFloat:
		return keyFloat(v.bits)
	case v.IsExact():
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
		return vec.Bit(a.bits > b.bits) - vec.Bit(a.bits < b.bits)
	case a.IsExact() && b.IsExact():
		return compareExact(a, b)
	case a.IsExact() && b.form == formFloat, a.form == formFloat && b.IsExact():
		return cmp.Compare(FloatKey(a.Float()), FloatKey(b.Float())) // The column was widened to a float.
	}
	return cmp.Compare(a.form, b.form)
}

// Edges returns the least value that is >= v, and the least that is > v. For an exact v, both
// have the given scale: at scale 0 the edges of 5 are 5 and 6, and those of 5.5 are 6 and 6.
func (v Value) Edges(scale int32) (from, above Value) {
	switch v.form {
	case formFloat:
		return v, Value{form: formFloat, bits: v.bits + 1}
	case formText:
		return v, Text(v.text + "\x00")
	}
	return v.Rescale(scale, Ceiling), Add(v.Rescale(scale, Floor), Decimal(1, scale))
}
