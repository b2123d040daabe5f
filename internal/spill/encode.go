package spill

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// An Encoder turns rows into bytes: their arrays' buffers, without the high bytes that numbers share.
// Kept as arrays, the many small pieces would take more memory and keep the garbage collector busy,
// and a general compressor takes more time than it saves. Only this process reads the format.
// The zero Encoder is ready to use, and reuses its memory.
type Encoder struct {
	out     []byte
	lengths []uint32
}

// Piece encodes the rows in [from, to). The first of them has this id.
func (e *Encoder) Piece(b vec.Batch, from, to int, firstID uint64) Piece {
	return Piece{FirstID: firstID, Rows: int64(to - from), Bytes: b.RangeBytes(from, to), buffered: bytes.Clone(e.encode(b, from, to))}
}

// encode returns the rows in [from, to), in memory that the next call overwrites.
func (e *Encoder) encode(b vec.Batch, from, to int) []byte {
	e.out = e.out[:0]
	for _, column := range b.Columns {
		e.array(column.Data(), from, to)
	}
	return e.out
}

func (e *Encoder) array(d arrow.ArrayData, from, to int) {
	if from == to || d.DataType().ID() == arrow.NULL {
		return
	}
	e.bitmap(vec.Validity(d), from, to)
	switch t := d.DataType().(type) {
	case *arrow.BooleanType:
		e.bitmap(vec.Bits{Bytes: vec.Buffer(d, 1), Offset: d.Offset()}, from, to)
	case arrow.FixedWidthDataType:
		e.fixed(vec.FixedBytes(d)[from*t.Bytes():to*t.Bytes()], t.Bytes())
	case *arrow.StructType:
		for _, child := range d.Children() {
			e.array(child, d.Offset()+from, d.Offset()+to)
		}
	case *arrow.FixedSizeListType:
		e.array(d.Children()[0], (d.Offset()+from)*int(t.Len()), (d.Offset()+to)*int(t.Len()))
	case arrow.ListLikeType:
		first, end := e.offsets(vec.Offsets[int32](d)[from : to+1])
		e.array(d.Children()[0], first, end)
	default:
		first, end := e.offsets(vec.Offsets[int32](d)[from : to+1])
		e.out = append(e.out, vec.Buffer(d, 2)[first:end]...)
	}
}

// An encoded bitmap starts with the position of its first bit in its first byte, from 0 to 7, or with
// allSet if the array has no bitmap.
const allSet = 8

func (e *Encoder) bitmap(b vec.Bits, from, to int) {
	if b.Bytes == nil {
		e.out = append(e.out, allSet)
		return
	}
	from, to = b.Offset+from, b.Offset+to
	e.out = append(append(e.out, byte(from%8)), b.Bytes[from/8:(to+7)/8]...)
}

// offsets stores lengths, and returns the range of their items.
func (e *Encoder) offsets(offsets []int32) (first, end int) {
	n := len(offsets) - 1
	lengths := slices.Grow(e.lengths[:0], n)[:n]
	for i := range lengths {
		lengths[i] = uint32(offsets[i+1] - offsets[i])
	}
	e.out, e.lengths = appendNumbers(e.out, lengths, 1), lengths
	return int(offsets[0]), int(offsets[n])
}

func (e *Encoder) fixed(values []byte, width int) {
	switch width {
	case 4:
		e.out = appendNumbers(e.out, vec.View[uint32](values), 1)
	case 8, 16, 32:
		e.out = appendNumbers(e.out, vec.View[uint64](values), width/8)
	default:
		e.out = append(e.out, values...)
	}
}

// appendNumbers packs numbers. Values of several words, such as decimals, have a lane for each word.
// A lane is stored as a count of bytes, that many low bytes of each number XOR the first, and then the
// first number. As that comes last, every packed number can be read or written as a whole word.
func appendNumbers[T uint32 | uint64](dst []byte, numbers []T, lanes int) []byte {
	for lane, first := range numbers[:lanes] {
		kept := (bits.Len64(uint64(differing(numbers[lane:], lanes))) + 7) / 8
		dst = append(dst, byte(kept))
		size := len(numbers) / lanes * kept
		dst = slices.Grow(dst, size+8)
		if kept > 0 {
			pack(dst[len(dst):][:size+8], numbers[lane:], lanes, kept)
		}
		dst = binary.LittleEndian.AppendUint64(dst[:len(dst)+size], uint64(first))
	}
	return dst
}

// differing returns the bits in which any stride-th number differs from the first.
//
//go:noinline
func differing[T uint32 | uint64](numbers []T, stride int) (all T) {
	first := numbers[0]
	for ; stride == 1 && len(numbers) >= 4; numbers = numbers[4:] {
		all |= (numbers[0] ^ first) | (numbers[1] ^ first) | (numbers[2] ^ first) | (numbers[3] ^ first)
	}
	for i := 0; i < len(numbers); i += stride {
		all |= numbers[i] ^ first
	}
	return all
}

// pack stores kept bytes of every stride-th number XOR the first. out has a word to spare after them.
//
//go:noinline
func pack[T uint32 | uint64](out []byte, numbers []T, stride, kept int) {
	first, base := numbers[0], unsafe.Pointer(&out[0])
	for i, at := uint(0), 0; i < uint(len(numbers)); i, at = i+uint(stride), at+kept {
		binary.LittleEndian.PutUint64((*[8]byte)(unsafe.Add(base, at))[:], uint64(numbers[i]^first))
	}
}
