package value

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"flightd/internal/vec"
)

// Summary describes the values of one array.
type Summary struct {
	// Min and Max leave out nulls and NaNs, and are NULL if nothing is left or the type has no
	// order. Their text aliases the array's memory, and a zero is positive.
	Min, Max Value
	// Sum is the exact sum of integers or decimals, or the sum of floats in float64. It is NULL for other types,
	// where every row is null, and where it is not finite. It does not depend on where the nulls are.
	Sum         Value
	Nulls, NaNs int
}

// Summarize reads a plain array once.
func Summarize(a arrow.Array) Summary {
	var s Summary
	valid := vec.Validity(a.Data())
	if valid.Bytes != nil && a.Len() > 0 {
		s.Nulls = a.Len() - bitutil.CountSetBits(valid.Bytes, valid.Offset, a.Len())
	}
	if s.Nulls == a.Len() || !Orderable(a.DataType()) {
		return s
	}
	if StoredAsInteger(a.DataType()) {
		s.Min, s.Max, s.Sum = integersOf(a).summarize(valid)
		if kind := KindOf(a.DataType()); kind != KindInteger && kind != KindDecimal {
			s.Sum = Value{}
		}
		return s
	}
	switch a := a.(type) {
	case *array.Float32:
		s.Min, s.Max, s.Sum, s.NaNs = summarizeFloats(a.Values(), valid)
	case *array.Float64:
		s.Min, s.Max, s.Sum, s.NaNs = summarizeFloats(a.Values(), valid)
	case *array.String, *array.Binary:
		s.Min, s.Max = textExtremes(TextsOf(a), valid)
	case *array.Decimal128:
		s.Min, s.Max = wideExtremes(a, a.Values(), valid)
		s.Sum = wideSum(a, valid)
	case *array.Decimal256:
		s.Min, s.Max = wideExtremes(a, a.Values(), valid)
		s.Sum = wideSum(a, valid)
	default:
		for row := range a.Len() {
			s.add(View(a, row))
		}
	}
	return s
}

func firstValid(valid vec.Bits) (row int) {
	for !valid.Has(row) {
		row++
	}
	return row
}

func wideExtremes[T interface{ Less(T) bool }](a arrow.Array, values []T, valid vec.Bits) (Value, Value) {
	least := firstValid(valid)
	greatest := least
	for row, v := range values {
		switch {
		case !valid.Has(row):
		case v.Less(values[least]):
			least = row
		case values[greatest].Less(v):
			greatest = row
		}
	}
	return View(a, least), View(a, greatest)
}

// wideSum adds the values as 32-bit digits, of which fewer than 2^31 cannot overflow an int64.
func wideSum(a arrow.Array, valid vec.Bits) Value {
	digits, count := vec.View[uint32](vec.FixedBytes(a.Data())), vec.Width(a.DataType())/4
	var sums [8]int64
	var negatives int64
	for row := range a.Len() {
		if valid.Has(row) {
			for i, digit := range digits[row*count:][:count] {
				sums[i] += int64(digit)
			}
			negatives += int64(digits[row*count+count-1] >> 31)
		}
	}
	total := big.NewInt(-negatives)
	for _, sum := range slices.Backward(sums[:count]) {
		total.Lsh(total, 32).Add(total, big.NewInt(sum))
	}
	return BigDecimal(total, UnitOf(a.DataType()).Scale)
}

func (s *Summary) add(v Value) {
	if v.form == formFloat {
		v = v.signed(false)
	}
	switch {
	case v.IsNull():
	case v.form == formFloat && v.bits == nanKey:
		s.NaNs++
	case s.Min.IsNull():
		s.Min, s.Max = v, v
	case Compare(v, s.Min) < 0:
		s.Min = v
	case Compare(v, s.Max) > 0:
		s.Max = v
	}
}

func summarizeFloats[T float32 | float64](values []T, valid vec.Bits) (_, _, sum Value, nans int) {
	least, greatest := T(math.Inf(1)), T(math.Inf(-1))
	// The values go to two sums in turn, so that an addition need not wait for the one before.
	var even, odd float64
	for row, f := range values {
		if !valid.Has(row) {
			continue
		}
		even, odd = odd, even+float64(f)
		switch {
		case f >= least && f <= greatest:
		case math.IsNaN(float64(f)):
			nans++
		default:
			least, greatest = min(least, f), max(greatest, f)
		}
	}
	if least > greatest {
		return Value{}, Value{}, Value{}, nans
	}
	return Float(float64(least)).signed(false), Float(float64(greatest)).signed(false), finite(even + odd), nans
}

// finite returns NULL for a NaN or an infinity.
func finite(f float64) Value {
	if v := Float(f); v.IsFinite() {
		return v
	}
	return Value{}
}

// AddSums returns the Summary.Sum of two arrays together, given that of each. The column may have been widened
// between them.
func AddSums(a, b Value) Value {
	switch {
	case a.IsNull() || b.IsNull():
		return Value{}
	case a.IsExact() && b.IsExact():
		return Add(a, b)
	}
	return finite(a.Float() + b.Float())
}

func textExtremes(t Texts, valid vec.Bits) (Value, Value) {
	first := firstValid(valid)
	least, greatest := t.At(first), t.At(first)
	low, high := t.Prefix(first), t.Prefix(first)
	for row := first + 1; row < len(t.offsets)-1; row++ {
		if row += t.countBetween(row, low, high); !valid.Has(row) {
			continue
		}
		prefix := t.Prefix(row)
		if s := t.At(row); prefix <= low && s < least {
			least, low = s, prefix
		} else if prefix >= high && s > greatest {
			greatest, high = s, prefix
		}
	}
	return Text(least), Text(greatest)
}

// countBetween counts the rows, from one on, whose prefixes lie strictly between two others. It may stop early, and
// never counts the last row.
func (t Texts) countBetween(from int, low, high uint64) int {
	data, last := unsafe.Pointer(unsafe.StringData(t.data)), len(t.data)-8
	ends, start := t.offsets[from+1:len(t.offsets)-1], int(t.offsets[from])
	span := max(high-low, 1) - 1
	for i, end := range ends {
		if start > last {
			return i
		}
		prefix := binary.BigEndian.Uint64((*[8]byte)(unsafe.Add(data, start))[:]) & prefixMasks[min(uint(int(end)-start), 8)]
		if prefix-low-1 >= span {
			return i
		}
		start = int(end)
	}
	return len(ends)
}

// prefixMasks[n] keeps the first n bytes of a prefix.
var prefixMasks = func() (masks [9]uint64) {
	for n := range masks {
		masks[n] = ^(math.MaxUint64 >> (8 * n))
	}
	return masks
}()
