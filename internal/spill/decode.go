package spill

import (
	"encoding/binary"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"flightd/internal/vec"
)

// A segment is the next count values at a cursor into an encoded piece. They are rows or, inside a
// list, the rows' items.
type segment struct {
	*cursor
	count int
}

type cursor struct{ rest []byte }

func (c *cursor) take(n int) []byte {
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

// decodePieces joins the rows of pieces in one batch.
func decodePieces(arena *vec.Arena, types []arrow.DataType, pieces []segment) vec.Batch {
	columns := make([]arrow.Array, len(types))
	for i, t := range types {
		columns[i] = array.MakeFromData(decodeArray(arena, t, pieces))
	}
	return vec.Batch{Rows: total(pieces), Columns: columns}
}

func total(segments []segment) (count int) {
	for _, s := range segments {
		count += s.count
	}
	return count
}

// INVARIANT: no segment is empty, as the Encoder stores nothing for those.
func decodeArray(arena *vec.Arena, t arrow.DataType, segments []segment) arrow.ArrayData {
	n := total(segments)
	if n == 0 || t.ID() == arrow.NULL {
		return vec.Nulls(t, n).Data()
	}
	valid := decodeBitmap(segments, n)
	switch t := t.(type) {
	case *arrow.BooleanType:
		return vec.NewData(t, n, valid, [][]byte{decodeBitmap(segments, n)})
	case arrow.FixedWidthDataType:
		return vec.NewData(t, n, valid, [][]byte{decodeFixed(arena, segments, t.Bytes())})
	case *arrow.StructType:
		children := make([]arrow.ArrayData, t.NumFields())
		for i := range children {
			children[i] = decodeArray(arena, t.Field(i).Type, segments)
		}
		return vec.NewData(t, n, valid, nil, children...)
	case *arrow.FixedSizeListType:
		var items []segment
		for _, s := range segments {
			items = appendSegment(items, s.cursor, s.count*int(t.Len()))
		}
		return vec.NewData(t, n, valid, nil, decodeArray(arena, t.Elem(), items))
	case arrow.ListLikeType:
		offsets, items := decodeOffsets(arena, segments, n)
		return vec.NewData(t, n, valid, [][]byte{offsets}, decodeArray(arena, t.Elem(), items))
	}
	offsets, items := decodeOffsets(arena, segments, n)
	return vec.NewData(t, n, valid, [][]byte{offsets, decodeFixed(arena, items, 1)})
}

func appendSegment(segments []segment, c *cursor, count int) []segment {
	if count == 0 {
		return segments
	}
	return append(segments, segment{c, count})
}

// decodeBitmap returns nil if no segment has a bitmap.
func decodeBitmap(segments []segment, n int) (out []byte) {
	at := 0
	for _, s := range segments {
		if first := int(s.take(1)[0]); first != allSet {
			if out == nil {
				out = vec.NewBitmap(n)
				bitutil.SetBitsTo(out, 0, int64(n), true)
			}
			bitutil.CopyBitmap(s.take((first+s.count+7)/8), first, s.count, out, at)
		}
		at += s.count
	}
	return out
}

// decodeOffsets also returns the segments of the rows' items.
func decodeOffsets(arena *vec.Arena, segments []segment, n int) ([]byte, []segment) {
	offsets, items := vec.Alloc[uint32](arena, n+1), make([]segment, 0, len(segments))
	offsets[0] = 0
	rest, end := offsets[1:], 0
	for _, s := range segments {
		lengths, start := rest[:s.count], end
		takeNumbers(s.cursor, lengths, 1)
		for i, length := range lengths {
			end += int(length)
			lengths[i] = uint32(end)
		}
		rest, items = rest[s.count:], appendSegment(items, s.cursor, end-start)
	}
	vec.CheckOffset(end)
	return vec.Raw(offsets), items
}

func decodeFixed(arena *vec.Arena, segments []segment, width int) []byte {
	out := vec.Alloc[byte](arena, total(segments)*width)
	rest := out
	for _, s := range segments {
		values := rest[:s.count*width]
		switch width {
		case 4:
			takeNumbers(s.cursor, vec.View[uint32](values), 1)
		case 8, 16, 32:
			takeNumbers(s.cursor, vec.View[uint64](values), width/8)
		default:
			copy(values, s.take(len(values)))
		}
		rest = rest[len(values):]
	}
	return out
}

// takeNumbers undoes appendNumbers.
func takeNumbers[T uint32 | uint64](c *cursor, numbers []T, lanes int) {
	for lane := range lanes {
		kept := int(c.take(1)[0])
		unpack(numbers[lane:], c.take(len(numbers)/lanes*kept+8), lanes, kept)
	}
}

// unpack undoes pack. The first number ends packed.
//
//go:noinline
func unpack[T uint32 | uint64](numbers []T, packed []byte, stride, kept int) {
	first, mask, base := binary.LittleEndian.Uint64(packed[len(packed)-8:]), uint64(1)<<(8*kept)-1, unsafe.Pointer(&packed[0])
	for i, at := uint(0), 0; i < uint(len(numbers)); i, at = i+uint(stride), at+kept {
		numbers[i] = T(first ^ binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(base, at))[:])&mask)
	}
}
