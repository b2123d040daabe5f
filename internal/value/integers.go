package value

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/simd"
	"flightd/internal/vec"
)

// integers is an array whose values are stored as machine integers, whatever they mean.
type integers interface {
	// summarize describes the valid rows, of which there must be one. The sum is of the stored integers, at the
	// type's scale.
	summarize(valid vec.Bits) (least, greatest, sum Value)
	orderKeys(dst []uint64)
	// load ignores nulls.
	load(rows []int32, out []Value)
}

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// strided holds row i at words[i<<shift]. The shift skips the high words of a wide decimal type
// whose precision fits 64 bits.
type strided[T integer] struct {
	words []T
	shift uint8
	unit  Unit
}

func stridedOf[T integer](a arrow.Array) strided[T] {
	return strided[T]{words: vec.Values[T](a.Data()), unit: UnitOf(a.DataType())}
}

// StoredAsInteger reports whether every value of a type is stored as an integer that fits 64 bits.
// That includes times, and decimals of up to 18 digits whatever their width.
func StoredAsInteger(t arrow.DataType) bool {
	switch KindOf(t) {
	case KindInteger, KindDate, KindTimestamp, KindTime, KindDuration:
		return true
	case KindDecimal:
		return t.(arrow.DecimalType).GetPrecision() <= maxNarrowDigits
	}
	return false
}

// integersOf requires StoredAsInteger.
func integersOf(a arrow.Array) integers {
	t := a.DataType()
	switch t.ID() {
	case arrow.INT8:
		return stridedOf[int8](a)
	case arrow.INT16:
		return stridedOf[int16](a)
	case arrow.UINT8:
		return stridedOf[uint8](a)
	case arrow.UINT16:
		return stridedOf[uint16](a)
	case arrow.UINT32:
		return stridedOf[uint32](a)
	case arrow.UINT64:
		return stridedOf[uint64](a)
	}
	if vec.Width(t) == 4 {
		return stridedOf[int32](a)
	}
	return strided[int64]{vec.View[int64](vec.FixedBytes(a.Data())), uint8(vec.Width(t) / 16), UnitOf(t)}
}

func (s strided[T]) value(word T) Value {
	if word > 0 && int64(word) < 0 {
		return unsigned(uint64(word))
	}
	return s.unit.Value(int64(word))
}

func (s strided[T]) summarize(valid vec.Bits) (_, _, sum Value) {
	words, shift := s.words, s.shift&3
	first := firstValid(valid)
	least := words[first<<shift]
	greatest := least
	var wrapped int64
	if narrow, ok := any(words).([]int32); ok && valid.Bytes == nil {
		low, high := simd.Bounds32(narrow)
		least, greatest, wrapped = T(low), T(high), simd.Sum32(narrow)
	} else if wide, ok := any(words).([]int64); ok && valid.Bytes == nil {
		low, high, total := simd.Summarize64(wide, 1<<shift)
		least, greatest, wrapped = T(low), T(high), total
	} else {
		for row := first; row < len(words)>>shift; row++ {
			if word := words[row<<shift]; valid.Has(row) {
				least, greatest, wrapped = min(least, word), max(greatest, word), wrapped+int64(word)
			}
		}
	}
	sum = Decimal(wrapped, s.unit.Scale)
	if mayOverflow := max(-float64(least), float64(greatest))*float64(len(words)) >= 1<<62; mayOverflow {
		sum = s.exactSum(valid, wrapped)
	}
	return s.value(least), s.value(greatest), sum
}

// exactSum returns the sum of the valid rows, given its lowest 64 bits. The sums of the words' high and low halves each
// fit 64 bits, so the second is what the first leaves of wrapped.
func (s strided[T]) exactSum(valid vec.Bits, wrapped int64) Value {
	highs, half := int64(0), 32 // half is no constant, as T may be narrower than it.
	for row := range len(s.words) >> (s.shift & 3) {
		if word := s.words[row<<(s.shift&3)]; valid.Has(row) {
			highs += int64(word >> half)
		}
	}
	return Add(Multiply(Int(highs), Decimal(1<<32, s.unit.Scale)), Decimal(wrapped-highs<<32, s.unit.Scale))
}

func (s strided[T]) orderKeys(dst []uint64) {
	var flip uint64
	if signed := ^T(0) < 0; signed {
		flip = signBit
	}
	for row := range dst {
		dst[row] = uint64(s.words[row<<(s.shift&3)]) ^ flip
	}
}

func (s strided[T]) load(rows []int32, out []Value) {
	for i, row := range rows {
		out[i] = s.value(s.words[int(row)<<(s.shift&3)])
	}
}
