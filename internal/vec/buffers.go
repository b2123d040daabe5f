package vec

import (
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// View reads bytes as values of a type without pointers.
func View[T any](raw []byte) []T {
	var zero T
	if len(raw) < int(unsafe.Sizeof(zero)) {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(raw))), len(raw)/int(unsafe.Sizeof(zero)))
}

// Raw is the inverse of View.
func Raw[T any](values []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(zero)))
}

// Buffer returns the whole of d's i-th buffer, or nil if it has none.
func Buffer(d arrow.ArrayData, i int) []byte {
	if buffers := d.Buffers(); i < len(buffers) && buffers[i] != nil {
		return buffers[i].Bytes()
	}
	return nil
}

// Values returns a fixed-width array's own rows. T is as wide as one value.
func Values[T any](d arrow.ArrayData) []T {
	if d.Len() == 0 {
		return nil
	}
	return View[T](Buffer(d, 1))[d.Offset():][:d.Len()]
}

// FixedBytes returns a fixed-width array's own rows as bytes.
func FixedBytes(d arrow.ArrayData) []byte {
	if d.Len() == 0 {
		return nil
	}
	width := Width(d.DataType())
	return Buffer(d, 1)[d.Offset()*width:][:d.Len()*width]
}

// Width returns the bytes in one value of a fixed-width type.
func Width(t arrow.DataType) int { return t.(arrow.FixedWidthDataType).Bytes() }

// Offsets returns the Len+1 offsets of a string, binary, list or map array's own rows.
func Offsets[O int32 | int64](d arrow.ArrayData) []O {
	if d.Len() == 0 { // An empty array may lack the buffer.
		return []O{0}
	}
	return View[O](Buffer(d, 1))[d.Offset():][:d.Len()+1]
}

// Bits is a bitmap that starts at bit Offset. With no Bytes, every bit is set.
type Bits struct {
	Bytes  []byte
	Offset int
}

// Has reports whether bit i is set.
func (b Bits) Has(i int) bool { return b.bit(i) != 0 }

// bit is Has as a number, so that a loop over random bits has no branch to mispredict.
func (b Bits) bit(i int) byte {
	if b.Bytes == nil {
		return 1
	}
	at := uint(b.Offset + i)
	return b.Bytes[at/8] >> (at % 8) & 1
}

// Aligned returns n bits as a bitmap that starts at bit 0, or nil if b has no Bytes.
func (b Bits) Aligned(n int) []byte {
	switch {
	case b.Bytes == nil || n == 0:
		return nil
	case b.Offset%8 == 0:
		return b.Bytes[b.Offset/8:][:(n+7)/8]
	}
	out := NewBitmap(n)
	bitutil.CopyBitmap(b.Bytes, b.Offset, n, out, 0)
	return out
}

// And returns the intersection of the first n bits of both.
func (b Bits) And(other Bits, n int) Bits {
	switch {
	case other.Bytes == nil || n == 0:
		return b
	case b.Bytes == nil:
		return other
	}
	out, mask := NewBitmap(n), other.Aligned(n)
	for i, bits := range b.Aligned(n) {
		out[i] = bits & mask[i]
	}
	return Bits{Bytes: out}
}

// NewBitmap returns n clear bits.
func NewBitmap(n int) []byte { return make([]byte, (n+7)/8) }

// Validity returns the rows that are not null. Unlike IsValid, it is right for the null type.
func Validity(d arrow.ArrayData) Bits {
	switch {
	case d.DataType().ID() == arrow.NULL:
		return Bits{Bytes: NewBitmap(d.Len())}
	case d.NullN() == 0 || len(Buffer(d, 0)) == 0:
		return Bits{}
	}
	return Bits{Buffer(d, 0), d.Offset()}
}

// NewData assembles n rows from a validity bitmap (nil for no nulls), the type's other buffers
// (at most two) and its children.
func NewData(t arrow.DataType, n int, validity []byte, buffers [][]byte, children ...arrow.ArrayData) *array.Data {
	// One allocation, since a wide table's scan makes or reads thousands of these.
	d := new(struct {
		array.Data
		wrapped [3]*memory.Buffer
		buffers [2]memory.Buffer
	})
	wrapped := d.wrapped[: 1+len(buffers) : 1+len(buffers)]
	for i, buffer := range buffers {
		d.buffers[i].Reset(buffer)
		wrapped[1+i] = &d.buffers[i]
	}
	nulls := 0
	if t.ID() == arrow.NULL {
		nulls = n
	} else if validity != nil {
		if nulls = n - bitutil.CountSetBits(validity, 0, n); nulls > 0 {
			wrapped[0] = memory.NewBufferBytes(validity)
		}
	}
	d.Reset(t, n, wrapped, children, nulls, 0)
	d.Retain()
	return &d.Data
}

// NewFixed returns the fixed-width array that has these values, which it keeps.
func NewFixed[T any](t arrow.DataType, validity []byte, values []T) arrow.Array {
	raw := Raw(values)
	return array.MakeFromData(NewData(t, len(raw)/Width(t), validity, [][]byte{raw}))
}

// CheckOffset panics unless an array can hold this many string bytes or list items.
func CheckOffset(total int) {
	if total > math.MaxInt32 {
		panic("vec: an array would hold over 2 GiB of strings or list items")
	}
}
