package value

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// Arithmetic on exact numbers. Each operation tries int64 first, and uses big.Int only on overflow.

var powersOfTen = func() (powers [maxNarrowDigits + 1]int64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 10 * powers[i-1]
	}
	return powers
}()

// Scale returns the number of digits after the point of an exact number.
func (v Value) Scale() int32 { return v.scale }

// Unscaled returns the digits of an exact number as a new integer: 150 for 1.50.
func (v Value) Unscaled() *big.Int {
	if v.form == formSmall {
		return big.NewInt(v.bits)
	}
	n := new(big.Int).SetBytes([]byte(v.text))
	if v.bits < 0 {
		n.Neg(n)
	}
	return n
}

// Digits is Unscaled for a number whose digits fit an int64. It returns false for any other value.
func (v Value) Digits() (int64, bool) { return v.bits, v.form == formSmall }

// FitsInt64 reports whether an exact number, rounded down, fits an int64.
func (v Value) FitsInt64() bool { return v.form == formSmall || v.Rescale(0, Floor).form == formSmall }

func compareExact(a, b Value) int {
	scale := max(a.scale, b.scale)
	a, b = a.Rescale(scale, Floor), b.Rescale(scale, Floor)
	switch {
	case a.form == formSmall && b.form == formSmall:
		return cmp.Compare(a.bits, b.bits)
	case a.form == formSmall:
		return -int(b.bits)
	case b.form == formSmall || a.bits != b.bits:
		return int(a.bits)
	}
	return int(a.bits) * cmp.Or(cmp.Compare(len(a.text), len(b.text)), strings.Compare(a.text, b.text))
}

func (v Value) exactFloat() float64 {
	if v.form == formSmall && v.scale == 0 {
		return float64(v.bits)
	}
	// The quotient of two floats that are exact is rounded correctly.
	if v.form == formSmall && -1<<53 <= v.bits && v.bits <= 1<<53 && v.scale > 0 && v.scale <= maxNarrowDigits {
		return float64(v.bits) / float64(powersOfTen[v.scale])
	}
	f, _ := strconv.ParseFloat(v.decimalText(), 64) // out of range gives the infinity that is wanted
	return f
}

// decimalText writes an exact number in full, with all the digits of its scale.
func (v Value) decimalText() string {
	text := strconv.FormatInt(v.bits, 10)
	if v.form == formBig {
		text = v.Unscaled().String()
	}
	if v.scale == 0 {
		return text
	}
	digits := strings.TrimPrefix(text, "-")
	sign := text[:len(text)-len(digits)]
	digits = strings.Repeat("0", max(0, int(v.scale)+1-len(digits))) + digits
	point := len(digits) - int(v.scale)
	return sign + digits[:point] + "." + digits[point:]
}

// Add returns the sum of two exact numbers, at the larger of their scales.
func Add(a, b Value) Value {
	if a.scale != b.scale {
		scale := max(a.scale, b.scale)
		a, b = a.Rescale(scale, Floor), b.Rescale(scale, Floor)
	}
	if sum := a.bits + b.bits; a.form == formSmall && b.form == formSmall && (sum > a.bits) == (b.bits > 0) {
		return Decimal(sum, a.scale)
	}
	sum := a.Unscaled()
	return BigDecimal(sum.Add(sum, b.Unscaled()), a.scale)
}

func negate(v Value) Value {
	if v.form == formSmall && v.bits != math.MinInt64 {
		return Decimal(-v.bits, v.scale)
	}
	n := v.Unscaled()
	return BigDecimal(n.Neg(n), v.scale)
}

// Subtract returns the difference of two exact numbers.
func Subtract(a, b Value) Value { return Add(a, negate(b)) }

// Multiply returns the product of two exact numbers. Its scale is the sum of theirs.
func Multiply(a, b Value) Value {
	if a.form == formSmall && b.form == formSmall {
		if high, low := bits.Mul64(magnitude(a.bits), magnitude(b.bits)); high == 0 && low <= math.MaxInt64 {
			return Decimal(a.bits*b.bits, a.scale+b.scale)
		}
	}
	product := a.Unscaled()
	return BigDecimal(product.Mul(product, b.Unscaled()), a.scale+b.scale)
}

func magnitude(n int64) uint64 { return uint64(max(n, -n)) }

// Rounding is the direction in which a number is rounded.
type Rounding uint8

// The directions.
const (
	Floor   Rounding = iota // towards -Inf
	Ceiling                 // towards +Inf
	Nearest                 // halves away from zero
)

// adjust returns what to add to a truncated quotient, given the sign of the remainder and
// whether that is at least half the divisor.
func (r Rounding) adjust(sign int, half bool) int64 {
	if r == Floor && sign < 0 || r == Ceiling && sign > 0 || r == Nearest && half {
		return int64(sign)
	}
	return 0
}

// divide divides v's unscaled digits by a positive whole number, and keeps v's scale.
func (v Value) divide(by Value, r Rounding) Value {
	if v.form == formSmall && by.form == formSmall {
		rest := v.bits % by.bits
		return Decimal(v.bits/by.bits+r.adjust(cmp.Compare(rest, 0), 2*magnitude(rest) >= uint64(by.bits)), v.scale)
	}
	divisor := by.Unscaled()
	quotient, rest := new(big.Int).QuoRem(v.Unscaled(), divisor, new(big.Int))
	step := r.adjust(rest.Sign(), rest.Lsh(rest, 1).CmpAbs(divisor) >= 0)
	return BigDecimal(quotient.Add(quotient, big.NewInt(step)), v.scale)
}

func powerOfTen(n int32) Value {
	if n <= maxNarrowDigits {
		return Int(powersOfTen[n])
	}
	return BigDecimal(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil), 0)
}

// Rescale returns v with this many digits after the point.
func (v Value) Rescale(scale int32, r Rounding) Value {
	switch {
	case scale > v.scale:
		v = Multiply(v, powerOfTen(scale-v.scale))
	case scale < v.scale:
		v = v.divide(powerOfTen(v.scale-scale), r)
	}
	v.scale = scale
	return v
}

// FromWords returns the decimal whose unscaled digits are a two's-complement integer of up to 256
// bits, least significant word first, as Arrow stores it. It may overwrite words.
func FromWords(words []uint64, scale int32) Value {
	top := len(words) - 1
	for top > 0 && int64(words[top]) == int64(words[top-1])>>63 {
		top--
	}
	if top == 0 {
		return Decimal(int64(words[0]), scale)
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

// Words reverses FromWords, for digits that fit 256 bits. The first word of a float is its FloatKey.
func (v Value) Words() [4]uint64 {
	if v.form != formBig {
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
