package rewrite

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"flightd/internal/vec"
)

// Spilled rows are their arrays' buffers as they lie in memory, less the high bytes that numbers
// share. Arrow IPC would send the schema with each of the many small pieces, and a general
// compressor takes more time than it saves. Only this process ever reads them.

// appendBatch encodes a batch that owns its buffers. It keeps dst a multiple of 8 bytes long.
func appendBatch(dst []byte, b vec.Batch) []byte {
	for _, column := range b.Columns {
		dst = appendData(dst, column.Data())
	}
	return dst
}

func appendData(dst []byte, d arrow.ArrayData) []byte {
	for _, n := range [...]int{d.Len(), d.Offset(), d.NullN(), len(d.Buffers())} {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(n))
	}
	for i := range d.Buffers() {
		buffer := vec.Buffer(d, i)
		dst = binary.LittleEndian.AppendUint64(dst, uint64(len(buffer)))
		switch width := valueWidth(d.DataType(), i, len(buffer)); width {
		case 0:
			dst = padded(append(dst, buffer...))
		case 4:
			dst = appendNumbers(dst, vec.View[uint32](buffer), 1)
		default:
			dst = appendNumbers(dst, vec.View[uint64](buffer), width/8)
		}
	}
	for _, child := range d.Children() {
		dst = appendData(dst, child)
	}
	return dst
}

func padded(dst []byte) []byte { return append(dst, make([]byte, -len(dst)&7)...) }

// valueWidth returns the width of the numbers that fill a type's i-th buffer: 4, a multiple of 8,
// or 0 if the buffer is to be stored as it is.
func valueWidth(t arrow.DataType, i, size int) int {
	width := 4 // Offsets.
	if fixed, ok := t.(arrow.FixedWidthDataType); ok {
		width = fixed.BitWidth() / 8
	}
	if i != 1 || size == 0 || !slices.Contains([]int{4, 8, 16, 32}, width) || size%width != 0 {
		return 0
	}
	return width
}

// appendNumbers stores each of some interleaved lanes as its first number, and the low bytes in
// which the others differ from that.
func appendNumbers[T uint32 | uint64](dst []byte, numbers []T, lanes int) []byte {
	for lane, first := range numbers[:lanes] {
		var differing T
		for i := lane; i < len(numbers); i += lanes {
			differing |= numbers[i] ^ first
		}
		kept := (bits.Len64(uint64(differing)) + 7) / 8
		dst = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, uint64(first)), uint64(kept))
		at, size := len(dst), len(numbers)/lanes*kept+8 // The last number is moved whole, too.
		dst = slices.Grow(dst, size)[:at+size]
		for i := lane; i < len(numbers); i, at = i+lanes, at+kept {
			binary.LittleEndian.PutUint64(dst[at:], uint64(numbers[i]^first))
		}
		dst = padded(dst)
	}
	return dst
}

func takeNumbers[T uint32 | uint64](d *decoder, n, lanes int) []T {
	numbers := make([]T, n)
	for lane := range lanes {
		first, kept := T(d.int()), d.int()
		packed, mask := d.take(n/lanes*kept+8), uint64(1)<<(8*kept)-1
		for i, at := lane, 0; i < n; i, at = i+lanes, at+kept {
			numbers[i] = first ^ T(binary.LittleEndian.Uint64(packed[at:])&mask)
		}
	}
	return numbers
}

// decodeBatch returns arrays that may point into data.
func decodeBatch(data decoder, types []arrow.DataType) vec.Batch {
	columns := make([]arrow.Array, len(types))
	for i, t := range types {
		columns[i] = array.MakeFromData(data.array(t))
	}
	return vec.Batch{Rows: columns[0].Len(), Columns: columns}
}

type decoder []byte

func (d *decoder) take(n int) []byte {
	taken := (*d)[:n:n]
	*d = (*d)[n+(-n&7):]
	return taken
}

func (d *decoder) int() int { return int(binary.LittleEndian.Uint64(d.take(8))) }

func (d *decoder) array(t arrow.DataType) arrow.ArrayData {
	length, offset, nulls := d.int(), d.int(), d.int()
	buffers := make([]*memory.Buffer, d.int())
	for i := range buffers {
		var buffer []byte
		size := d.int()
		switch width := valueWidth(t, i, size); width {
		case 0:
			buffer = d.take(size)
		case 4:
			buffer = vec.Raw(takeNumbers[uint32](d, size/4, 1))
		default:
			buffer = vec.Raw(takeNumbers[uint64](d, size/8, width/8))
		}
		if i > 0 || size > 0 {
			buffers[i] = memory.NewBufferBytes(buffer)
		}
	}
	var children []arrow.ArrayData
	if nested, ok := t.(arrow.NestedType); ok {
		for _, field := range nested.Fields() {
			children = append(children, d.array(field.Type))
		}
	}
	return array.NewData(t, length, buffers, children, nulls, offset)
}
