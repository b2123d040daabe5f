package cast

import (
	"bytes"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// powersOfTen covers the digits of every decimal and the exponent of every float.
var powersOfTen = sync.OnceValue(func() []*big.Int {
	powers := []*big.Int{big.NewInt(1)}
	for i := range 450 {
		powers = append(powers, new(big.Int).Mul(powers[i], big.NewInt(10)))
	}
	return powers
})

func powerOfTen(n int) *big.Int { return powersOfTen()[n] }

// checkPrecision refuses a value with more digits than its type declares, as storage drops them.
func checkPrecision(d arrow.ArrayData, t arrow.DecimalType, valid vec.Bits) error {
	// A value lies in [-most, most] just when value+most, unsigned, is at most 2*most.
	var most, span [4]uint64
	greatest := new(big.Int).Sub(powerOfTen(int(t.GetPrecision())), big.NewInt(1))
	writeTwosComplement(vec.Raw(most[:]), greatest)
	writeTwosComplement(vec.Raw(span[:]), greatest.Lsh(greatest, 1))
	words, width := vec.View[uint64](vec.FixedBytes(d)), max(vec.Width(t)/8, 1)
	if t.ID() == arrow.DECIMAL32 {
		words = vec.Convert[uint64](vec.Values[int32](d))
	}
	if width == 2 && fitsTwoWords(vec.Values[[2]uint64](d), most, span) {
		return nil
	}
	for row := range d.Len() {
		var sum, carry, borrow uint64
		for i, word := range words[row*width:][:width] {
			sum, carry = bits.Add64(word, most[i&3], carry)
			_, borrow = bits.Sub64(span[i&3], sum, borrow)
		}
		if borrow != 0 && valid.Has(row) {
			return refuse(row, "%s has more digits than its own type, %s; cast it to a wider decimal", FormatValue(d, row), t)
		}
	}
	return nil
}

// fitsTwoWords is checkPrecision's test, unrolled for the usual decimal. It takes no notice of nulls.
func fitsTwoWords(values [][2]uint64, most, span [4]uint64) bool {
	var over uint64
	for _, v := range values {
		low, carry := bits.Add64(v[0], most[0], 0)
		high, _ := bits.Add64(v[1], most[1], carry)
		_, borrow := bits.Sub64(span[0], low, 0)
		_, borrow = bits.Sub64(span[1], high, borrow)
		over |= borrow
	}
	return over == 0
}

func readTwosComplement(dst *big.Int, littleEndian []byte) {
	var buffer [32]byte
	magnitude := append(buffer[:0], littleEndian...)
	slices.Reverse(magnitude)
	negative := magnitude[0] >= 0x80
	if negative {
		invert(magnitude)
	}
	if dst.SetBytes(magnitude); negative {
		dst.Not(dst)
	}
}

func writeTwosComplement(littleEndian []byte, v *big.Int) {
	if v.Sign() < 0 {
		invert(v.Not(v).FillBytes(littleEndian))
		v.Not(v)
	} else {
		v.FillBytes(littleEndian)
	}
	slices.Reverse(littleEndian)
}

func invert(bits []byte) {
	for i := range bits {
		bits[i] = ^bits[i]
	}
}

// exact is the number digits / 10^scale. One serves a whole array, to reuse its memory.
type exact struct {
	digits, rest big.Int
	scale        int
}

// setFloat takes a float with a fraction to mean the shortest decimal that rounds to it: 19.99,
// not 19.989999999999998.... That decimal converts back to the same float, so nothing is lost.
func (e *exact) setFloat(v float64, bitSize int) bool {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return false
	}
	precision := -1
	if v == math.Trunc(v) {
		precision = 0
	}
	var buffer [32]byte
	whole, fraction, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], v, 'f', precision, bitSize), []byte("."))
	e.scale = len(fraction)
	_, ok := e.digits.SetString(string(whole)+string(fraction), 10)
	return ok
}

// floatBits returns the size that strconv is to take a float type as. It has none for float16.
func floatBits(t arrow.DataType) int { return max(32, 8*vec.Width(t)) }

// rescale reports whether the number is the same at the new scale.
func (e *exact) rescale(scale int) bool {
	shift := scale - e.scale
	e.scale = scale
	if shift >= 0 {
		e.digits.Set(e.rest.Mul(&e.digits, powerOfTen(shift)))
		return true
	}
	e.digits.QuoRem(&e.digits, powerOfTen(-shift), &e.rest)
	return e.rest.Sign() == 0
}

// reader returns a function that sets e to a row of d, unless that is not finite.
func (e *exact) reader(d arrow.ArrayData) func(row int) bool {
	switch t := d.DataType(); {
	case arrow.IsDecimal(t.ID()):
		values, width := vec.FixedBytes(d), vec.Width(t)
		return func(row int) bool {
			readTwosComplement(&e.digits, values[row*width:][:width])
			e.scale = int(t.(arrow.DecimalType).GetScale())
			return true
		}
	case vec.IsFloat(t):
		values := vec.Numbers[float64](d)
		return func(row int) bool { return e.setFloat(values[row], floatBits(t)) }
	}
	values, unsigned := vec.Numbers[int64](d), d.DataType().ID() == arrow.UINT64
	return func(row int) bool {
		if e.scale = 0; unsigned {
			e.digits.SetUint64(uint64(values[row]))
		} else {
			e.digits.SetInt64(values[row])
		}
		return true
	}
}

// castDecimals converts to or from a decimal. It also returns the first row that changes, or -1.
func castDecimals(d arrow.ArrayData, to arrow.DataType) ([]byte, int) {
	var e, back exact
	read, valid := e.reader(d), vec.Validity(d)
	each := func(write func(row int) bool) int {
		for row := range d.Len() {
			if valid.Has(row) && (!read(row) || !write(row)) {
				return row
			}
		}
		return -1
	}
	if vec.IsFloat(to) {
		floats := make([]float64, d.Len())
		if bad := each(func(row int) bool {
			floats[row], _ = strconv.ParseFloat(e.digits.String()+"e-"+strconv.Itoa(e.scale), floatBits(to))
			return back.setFloat(floats[row], floatBits(to)) && back.rescale(e.scale) && back.digits.Cmp(&e.digits) == 0
		}); bad >= 0 {
			return nil, bad
		}
		return narrow(floats, valid, to)
	}
	width := vec.Width(to)
	scale, least, most := limits(to)
	out := make([]byte, d.Len()*width)
	return out, each(func(row int) bool {
		fits := e.rescale(scale) && e.digits.Cmp(least) >= 0 && e.digits.Cmp(most) <= 0
		if fits {
			writeTwosComplement(out[row*width:][:width], &e.digits)
		}
		return fits
	})
}

// limits returns the scale of a decimal or integer type, and the range of its digits.
func limits(t arrow.DataType) (scale int, least, most *big.Int) {
	one := big.NewInt(1)
	if decimal, ok := t.(arrow.DecimalType); ok {
		most = new(big.Int).Sub(powerOfTen(int(decimal.GetPrecision())), one)
		return int(decimal.GetScale()), new(big.Int).Neg(most), most
	}
	least, count := new(big.Int), new(big.Int).Lsh(one, uint(8*vec.Width(t)))
	if arrow.IsSignedInteger(t.ID()) {
		least.Neg(least.Rsh(count, 1))
	}
	return 0, least, count.Add(count, least).Sub(count, one)
}
