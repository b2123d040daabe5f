package cast

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/value"
	"flightd/internal/vec"
)

// checkPrecision refuses a value with more digits than its type declares, as storage drops them.
func checkPrecision(d arrow.ArrayData, t arrow.DecimalType, valid vec.Bits) error {
	// A value lies in [-most, most] just when value+most, unsigned, is at most 2*most.
	_, greatest := value.StoredRange(t)
	most, span := greatest.Words(), value.Add(greatest, greatest).Words()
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

// widenDecimals is a cast to a decimal that holds every value, so it only multiplies, in 256-bit
// two's complement. Scans of a widened column need its speed.
func widenDecimals(d arrow.ArrayData, to arrow.DecimalType) []byte {
	from := d.DataType().(arrow.DecimalType)
	in, inWidth, outWidth := vec.FixedBytes(d), vec.Width(from), vec.Width(to)
	digits := to.GetScale() - from.GetScale()
	if digits == 0 && inWidth == outWidth {
		return in
	}
	var factors []uint64
	for i := range digits {
		if i%19 == 0 { // 10^19 is the greatest power of ten in 64 bits.
			factors = append(factors, 1)
		}
		factors[len(factors)-1] *= 10
	}
	out := make([]byte, d.Len()*outWidth)
	for row := range d.Len() {
		value := in[row*inWidth:][:inWidth]
		sign := uint64(int8(value[inWidth-1]) >> 7)
		words := [4]uint64{sign, sign, sign, sign}
		copy(vec.Raw(words[:]), value)
		for _, factor := range factors {
			var carry uint64
			for i, word := range words {
				high, low := bits.Mul64(word, factor)
				words[i], carry = bits.Add64(low, carry, 0)
				carry += high
			}
		}
		copy(out[row*outWidth:][:outWidth], vec.Raw(words[:]))
	}
	return out
}
