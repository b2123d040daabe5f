package vector

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"flightd/internal/simd"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Builder joins vectors into a column. Numbers and times go to an arena, and a wide decimal is a
// narrow column if all its values fit 64 bits.
type Builder struct {
	typ        arrow.DataType
	rows, done int

	// A builder fills one of three forms. It changes from numbers to boxed if a value does not fit.
	stored      arrow.DataType
	data, valid []byte
	boxed       *value.Builder
	nested      []arrow.Array
	nestedBytes int64
}

// NewBuilder starts a column of so many rows. The arena may be nil.
func NewBuilder(arena *vec.Arena, t arrow.DataType, rows int) *Builder {
	b := &Builder{typ: t, rows: rows, stored: t}
	switch kind := value.KindOf(t); {
	case !value.Orderable(t):
	case kind == value.KindString || kind == value.KindBinary || t.ID() == arrow.FLOAT16:
		b.boxed = value.NewBuilder(t, rows)
	case kind == value.KindBool:
		b.data = vec.NewBitmap(rows)
	default:
		if vec.Width(t) > 8 {
			b.stored = arrow.PrimitiveTypes.Int64
		}
		b.data = vec.Alloc[byte](arena, rows*vec.Width(b.stored))
	}
	return b
}

// Append adds values that fit the type. It returns false if the column would pass 2 GiB of strings or items.
func (b *Builder) Append(s *Scratch, v Vector) bool {
	first := b.done
	b.done += v.Len
	switch {
	case !value.Orderable(b.typ):
		if b.nestedBytes += v.Bytes(); b.nestedBytes > math.MaxInt32 {
			return false
		}
		b.nested = append(b.nested, s.Array(b.typ, v))
		return true
	case b.boxed == nil && b.appendNumbers(s, v, first):
		return true
	case b.boxed == nil:
		earlier := b.numbers(first).Plain(nil)
		b.boxed = value.NewBuilder(b.typ, b.rows)
		for row := range first {
			b.boxed.Set(row, value.View(earlier, row))
		}
	}
	for i, boxed := range s.Values(v) {
		if !b.boxed.Set(first+i, boxed) {
			return false
		}
	}
	return true
}

func (b *Builder) appendNumbers(s *Scratch, v Vector, first int) (ok bool) {
	if value.KindOf(b.typ) == value.KindFloat {
		v = s.Floats(v)
	} else if v, ok = s.Exact(v, value.UnitOf(b.typ).Scale); !ok {
		return false
	}
	switch id := b.stored.ID(); {
	case id == arrow.FLOAT64:
		copy(vec.View[float64](b.data)[first:], v.Floats)
	case id == arrow.FLOAT32:
		simd.Convert(vec.View[float32](b.data)[first:], v.Floats)
	case id == arrow.BOOL:
		setBits(b.data, first, v.Ints, 0)
	case id == arrow.DATE32:
		days := vec.View[int32](b.data)[first:]
		for i, seconds := range v.Ints {
			days[i] = int32(seconds / secondsPerDay)
		}
	case vec.Width(b.stored) == 1:
		simd.Convert(vec.View[int8](b.data)[first:], v.Ints)
	case vec.Width(b.stored) == 2:
		simd.Convert(vec.View[int16](b.data)[first:], v.Ints)
	case vec.Width(b.stored) == 4:
		simd.Convert(vec.View[int32](b.data)[first:], v.Ints)
	default:
		copy(vec.View[int64](b.data)[first:], v.Ints)
	}
	if v.Nulls != nil && b.valid == nil {
		b.valid = vec.NewBitmap(b.rows)
		bitutil.SetBitsTo(b.valid, 0, int64(first), true)
	}
	if v.Nulls != nil {
		setBits(b.valid, first, v.Nulls, 1)
	} else if b.valid != nil {
		bitutil.SetBitsTo(b.valid, int64(first), int64(v.Len), true)
	}
	return true
}

// setBits writes the low bit of each number, exclusive-or flip, over clear bits.
func setBits[T int64 | uint8](bitmap []byte, first int, numbers []T, flip byte) {
	for i := 0; i < len(numbers); {
		at := uint(first + i)
		var octet byte
		for bit := at % 8; bit < 8 && i < len(numbers); bit, i = bit+1, i+1 {
			octet |= (byte(numbers[i])&1 ^ flip) << (bit & 7)
		}
		bitmap[at/8] |= octet
	}
}

func (b *Builder) numbers(rows int) vec.Column {
	return vec.Column{Type: b.typ, Values: vec.NewArray(vec.NewData(b.stored, rows, b.valid, [][]byte{b.data}))}
}

// Column returns the column, once it has all its rows.
func (b *Builder) Column() vec.Column {
	switch {
	case b.rows == 0:
		return vec.ColumnOf(vec.Nulls(b.typ, 0))
	case b.boxed != nil:
		return vec.ColumnOf(b.boxed.Array())
	case len(b.nested) == 1:
		return vec.ColumnOf(b.nested[0])
	case b.nested != nil:
		return vec.ColumnOf(vec.Concat(b.nested))
	}
	return b.numbers(b.rows)
}
