package rewrite

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"flightd/internal/vec"
)

// A run is some rows, or items of their lists, that come next in an encoded piece.
type run struct {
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
func decodePieces(arena *vec.Arena, types []arrow.DataType, pieces []run) vec.Batch {
	columns := make([]arrow.Array, len(types))
	for i, t := range types {
		columns[i] = array.MakeFromData(decodeArray(arena, t, pieces))
	}
	return vec.Batch{Rows: total(pieces), Columns: columns}
}

func total(runs []run) int { return int(sum(runs, func(r run) int64 { return int64(r.count) })) }

// INVARIANT: no run is empty, as the encoder stores nothing for those.
func decodeArray(arena *vec.Arena, t arrow.DataType, runs []run) arrow.ArrayData {
	n := total(runs)
	if n == 0 || t.ID() == arrow.NULL {
		return vec.Nulls(t, n).Data()
	}
	valid := decodeBitmap(runs, n)
	switch t := t.(type) {
	case *arrow.BooleanType:
		return vec.NewData(t, n, valid, [][]byte{decodeBitmap(runs, n)})
	case arrow.FixedWidthDataType:
		return vec.NewData(t, n, valid, [][]byte{decodeFixed(arena, runs, t.Bytes())})
	case *arrow.StructType:
		children := make([]arrow.ArrayData, t.NumFields())
		for i := range children {
			children[i] = decodeArray(arena, t.Field(i).Type, runs)
		}
		return vec.NewData(t, n, valid, nil, children...)
	case *arrow.FixedSizeListType:
		var items []run
		for _, r := range runs {
			items = appendRun(items, r.cursor, r.count*int(t.Len()))
		}
		return vec.NewData(t, n, valid, nil, decodeArray(arena, t.Elem(), items))
	case arrow.ListLikeType:
		offsets, items := decodeOffsets(arena, runs, n)
		return vec.NewData(t, n, valid, [][]byte{offsets}, decodeArray(arena, t.Elem(), items))
	}
	offsets, items := decodeOffsets(arena, runs, n)
	return vec.NewData(t, n, valid, [][]byte{offsets, decodeFixed(arena, items, 1)})
}

func appendRun(runs []run, c *cursor, count int) []run {
	if count == 0 {
		return runs
	}
	return append(runs, run{c, count})
}

// decodeBitmap returns nil if no run has a bitmap.
func decodeBitmap(runs []run, n int) (out []byte) {
	at := 0
	for _, r := range runs {
		if first := int(r.take(1)[0]); first != allSet {
			if out == nil {
				out = vec.NewBitmap(n)
				bitutil.SetBitsTo(out, 0, int64(n), true)
			}
			bitutil.CopyBitmap(r.take((first+r.count+7)/8), first, r.count, out, at)
		}
		at += r.count
	}
	return out
}

// decodeOffsets also returns the runs of the rows' items.
func decodeOffsets(arena *vec.Arena, runs []run, n int) ([]byte, []run) {
	offsets, items := vec.Stale[uint32](arena, n+1), make([]run, 0, len(runs))
	offsets[0] = 0
	rest, end := offsets[1:], 0
	for _, r := range runs {
		lengths, start := rest[:r.count], end
		takeNumbers(r.cursor, lengths, 1)
		for i, length := range lengths {
			end += int(length)
			lengths[i] = uint32(end)
		}
		rest, items = rest[r.count:], appendRun(items, r.cursor, end-start)
	}
	vec.CheckOffset(end)
	return vec.Raw(offsets), items
}

func decodeFixed(arena *vec.Arena, runs []run, width int) []byte {
	out := vec.Stale[byte](arena, total(runs)*width)
	rest := out
	for _, r := range runs {
		values := rest[:r.count*width]
		switch width {
		case 4:
			takeNumbers(r.cursor, vec.View[uint32](values), 1)
		case 8, 16, 32:
			takeNumbers(r.cursor, vec.View[uint64](values), width/8)
		default:
			copy(values, r.take(len(values)))
		}
		rest = rest[len(values):]
	}
	return out
}

// takeNumbers undoes appendNumbers.
func takeNumbers[T uint32 | uint64](c *cursor, numbers []T, lanes int) {
	for lane := range lanes {
		kept := int(c.take(1)[0])
		packed := c.take(len(numbers)/lanes*kept + 8)
		first, mask := binary.LittleEndian.Uint64(packed[len(packed)-8:]), uint64(1)<<(8*kept)-1
		for i, at := lane, 0; i < len(numbers); i, at = i+lanes, at+kept {
			numbers[i] = T(first ^ binary.LittleEndian.Uint64(packed[at:at+8])&mask)
		}
	}
}
