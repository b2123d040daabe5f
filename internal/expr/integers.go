package expr

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// integers is an array whose values are stored as machine integers, whatever they mean.
type integers interface {
	// extremes returns the least and the greatest of the valid rows, of which there must be one.
	extremes(valid vec.Bits) (least, greatest Value)
	orderKeys(dst []uint64)
	// load and keep take no notice of nulls.
	load(rows []int32, out []Value)
	keep(set *wordSet, rows []int32) []int32
}

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// lane holds row i at words[i<<shift]. The shift passes over the high half of a narrow decimal128.
type lane[T integer] struct {
	words []T
	shift uint8
	unit  unit
}

func laneOf[T integer](a arrow.Array) lane[T] {
	return lane[T]{words: vec.Values[T](a.Data()), unit: unitOf(a.DataType())}
}

// storedAsInteger reports whether integersOf accepts arrays of this type.
func storedAsInteger(t arrow.DataType) bool {
	switch classOf(t) {
	case classInteger, classDate, classTimestamp, classTime, classDuration:
		return true
	case classDecimal:
		return t.(arrow.DecimalType).GetPrecision() <= maxNarrowDigits
	}
	return false
}

// integersOf requires storedAsInteger.
func integersOf(a arrow.Array) integers {
	t := a.DataType()
	switch t.ID() {
	case arrow.INT8:
		return laneOf[int8](a)
	case arrow.INT16:
		return laneOf[int16](a)
	case arrow.UINT8:
		return laneOf[uint8](a)
	case arrow.UINT16:
		return laneOf[uint16](a)
	case arrow.UINT32:
		return laneOf[uint32](a)
	case arrow.UINT64:
		return laneOf[uint64](a)
	}
	if bitWidth(t) == 32 {
		return laneOf[int32](a)
	}
	return lane[int64]{vec.View[int64](vec.FixedBytes(a.Data())), uint8(bitWidth(t) / 128), unitOf(t)}
}

func (l lane[T]) value(word T) Value {
	if word > 0 && int64(word) < 0 {
		return unsigned(uint64(word))
	}
	return l.unit.value(int64(word))
}

func (l lane[T]) extremes(valid vec.Bits) (Value, Value) {
	words, shift := l.words, l.shift&3
	first := firstValid(valid)
	least := words[first<<shift]
	greatest := least
	if valid.Bytes == nil {
		for i := 0; i < len(words); i += 1 << shift {
			least, greatest = min(least, words[i]), max(greatest, words[i])
		}
	} else {
		for row := first; row < len(words)>>shift; row++ {
			// A new extreme is rare, so testing for it first predicts well.
			if word := words[row<<shift]; (word < least || word > greatest) && valid.Has(row) {
				least, greatest = min(least, word), max(greatest, word)
			}
		}
	}
	return l.value(least), l.value(greatest)
}

func (l lane[T]) orderKeys(dst []uint64) {
	var flip uint64
	if signed := ^T(0) < 0; signed {
		flip = signBit
	}
	for row := range dst {
		dst[row] = uint64(l.words[row<<(l.shift&3)]) ^ flip
	}
}

func (l lane[T]) load(rows []int32, out []Value) {
	for i, row := range rows {
		out[i] = l.value(l.words[int(row)<<(l.shift&3)])
	}
}

func (l lane[T]) keep(set *wordSet, rows []int32) []int32 {
	words, shift, n := l.words, l.shift&3, 0
	if set.buckets != nil {
		for _, row := range rows {
			rows[n] = row
			n += set.bit(uint64(words[int(row)<<shift]))
		}
		return rows[:n]
	}
	base, width, outside := set.base, set.width, set.outside
	for _, row := range rows {
		rows[n] = row
		n += bit(uint64(words[int(row)<<shift])-base < width) ^ outside
	}
	return rows[:n]
}
