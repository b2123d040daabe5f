package expr

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
)

// Exact numbers: every operation tries int64 first, and allocates only past it.

var powersOfTen = func() (powers [maxNarrowDigits + 1]int64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 10 * powers[i-1]
	}
	return powers
}()

func bigPowerOfTen(n int32) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

func (v Value) isExact() bool { return v.form == formSmall || v.form == formBig }

func (v Value) mantissa() *big.Int {
	if v.form == formSmall {
		return big.NewInt(v.bits)
	}
	n := new(big.Int).SetBytes([]byte(v.text))
	if v.bits < 0 {
		n.Neg(n)
	}
	return n
}

func compareExact(a, b Value) int {
	scale := max(a.scale, b.scale)
	a, b = a.rescale(scale, down), b.rescale(scale, down)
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
	v = v.rescale(max(v.scale, 0), down)
	text := strconv.FormatInt(v.bits, 10)
	if v.form == formBig {
		text = v.mantissa().String()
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

func addExact(a, b Value) Value {
	if a.scale != b.scale {
		scale := max(a.scale, b.scale)
		a, b = a.rescale(scale, down), b.rescale(scale, down)
	}
	if sum := a.bits + b.bits; a.form == formSmall && b.form == formSmall && (sum > a.bits) == (b.bits > 0) {
		return exact(sum, a.scale)
	}
	sum := a.mantissa()
	return exactBig(sum.Add(sum, b.mantissa()), a.scale)
}

func negateExact(v Value) Value {
	if v.form == formSmall && v.bits != math.MinInt64 {
		return exact(-v.bits, v.scale)
	}
	n := v.mantissa()
	return exactBig(n.Neg(n), v.scale)
}

func subtractExact(a, b Value) Value { return addExact(a, negateExact(b)) }

func multiplyExact(a, b Value) Value {
	if a.form == formSmall && b.form == formSmall {
		if high, low := bits.Mul64(magnitude(a.bits), magnitude(b.bits)); high == 0 && low <= math.MaxInt64 {
			return exact(a.bits*b.bits, a.scale+b.scale)
		}
	}
	product := a.mantissa()
	return exactBig(product.Mul(product, b.mantissa()), a.scale+b.scale)
}

func magnitude(n int64) uint64 { return uint64(max(n, -n)) }

// rounding says where a quotient goes that is not whole.
type rounding uint8

const (
	down    rounding = iota // towards -Inf
	up                      // towards +Inf
	nearest                 // halves away from zero
)

// adjust returns what to add to a truncated quotient, given the sign of the remainder and
// whether that is at least half the divisor.
func (r rounding) adjust(sign int, half bool) int64 {
	if r == down && sign < 0 || r == up && sign > 0 || r == nearest && half {
		return int64(sign)
	}
	return 0
}

// divide divides v's mantissa by a positive whole number, and keeps v's scale.
func (v Value) divide(by Value, r rounding) Value {
	if v.form == formSmall && by.form == formSmall {
		rest := v.bits % by.bits
		return exact(v.bits/by.bits+r.adjust(cmp.Compare(rest, 0), 2*magnitude(rest) >= uint64(by.bits)), v.scale)
	}
	divisor := by.mantissa()
	quotient, rest := new(big.Int).QuoRem(v.mantissa(), divisor, new(big.Int))
	step := r.adjust(rest.Sign(), rest.Lsh(rest, 1).CmpAbs(divisor) >= 0)
	return exactBig(quotient.Add(quotient, big.NewInt(step)), v.scale)
}

func powerOfTen(n int32) Value {
	if n <= maxNarrowDigits {
		return exact(powersOfTen[n], 0)
	}
	return exactBig(bigPowerOfTen(n), 0)
}

// rescale returns v with this many digits after the point.
func (v Value) rescale(scale int32, r rounding) Value {
	switch {
	case scale > v.scale:
		v = multiplyExact(v, powerOfTen(scale-v.scale))
	case scale < v.scale:
		v = v.divide(powerOfTen(v.scale-scale), r)
	}
	v.scale = scale
	return v
}

// count returns v as a whole number of units.
func (u unit) count(v Value, r rounding) Value {
	v = v.rescale(u.scale, r)
	v.scale = 0
	if u.step == 1 {
		return v
	}
	return v.divide(exact(u.step, 0), r)
}

// round returns v rounded to a multiple of the unit.
func (u unit) round(v Value, r rounding) Value { return multiplyExact(u.count(v, r), u.value(1)) }

var day = unit{secondsPerDay, 0}
