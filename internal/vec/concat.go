package vec

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// span names the rows in [from, to) of one chunk.
type span struct{ chunk, from, to int }

// Concat copies one or more arrays of one plain type into a new one of just the right size.
func Concat(parts []arrow.Array) arrow.Array { return ConcatIn(nil, parts) }

// ConcatIn is Concat into an arena.
func ConcatIn(arena *Arena, parts []arrow.Array) arrow.Array {
	spans := make([]span, len(parts))
	for i, part := range parts {
		spans[i] = span{i, 0, part.Len()}
	}
	return array.MakeFromData(NewGatherer(parts).splice(arena, spans))
}

// splice copies runs of rows.
func (g *Gatherer) splice(arena *Arena, spans []span) arrow.ArrayData {
	n := 0
	for _, s := range spans {
		n += s.to - s.from
	}
	var buffers [][]byte
	var children []arrow.ArrayData
	switch t := g.dtype.(type) {
	case *arrow.NullType:
	case *arrow.BooleanType:
		buffers = [][]byte{spliceBits(g.bools, spans, n)}
	case arrow.FixedWidthDataType:
		buffers = [][]byte{spliceBytes(arena, g.values, spans, t.Bytes())}
	case *arrow.StructType:
		for _, child := range g.children {
			children = append(children, child.splice(arena, spans))
		}
	case *arrow.FixedSizeListType:
		items := make([]span, len(spans))
		for i, s := range spans {
			items[i] = span{s.chunk, s.from * int(t.Len()), s.to * int(t.Len())}
		}
		children = append(children, g.children[0].splice(arena, items))
	case arrow.ListLikeType:
		offsets, items := g.spliceOffsets(arena, spans, n)
		buffers = [][]byte{offsets}
		children = append(children, g.children[0].splice(arena, items))
	default:
		offsets, items := g.spliceOffsets(arena, spans, n)
		buffers = [][]byte{offsets, spliceBytes(arena, g.values, items, 1)}
	}
	return NewData(g.dtype, n, spliceBits(g.valid, spans, n), buffers, children...)
}

// spliceOffsets returns the offsets of n rows, and the spans of the items that they hold.
func (g *Gatherer) spliceOffsets(arena *Arena, spans []span, n int) ([]byte, []span) {
	offsets, items := Alloc[int32](arena, n+1), make([]span, len(spans))
	offsets[0] = 0
	rest, total := offsets[1:], 0
	for i, s := range spans {
		from := g.offsets[s.chunk][s.from : s.to+1]
		shift := int32(total) - from[0]
		for j, offset := range from[1:] {
			rest[j] = offset + shift
		}
		rest = rest[s.to-s.from:]
		items[i] = span{s.chunk, int(from[0]), int(from[len(from)-1])}
		total += items[i].to - items[i].from
	}
	CheckOffset(total)
	return Raw(offsets), items
}

func spliceBytes(arena *Arena, chunks [][]byte, spans []span, width int) []byte {
	pieces := make([][]byte, len(spans))
	for i, s := range spans {
		pieces[i] = chunks[s.chunk][s.from*width : s.to*width]
	}
	return arena.Join(pieces...)
}

func spliceBits(chunks []Bits, spans []span, n int) []byte {
	if chunks == nil {
		return nil
	}
	const shortRun = 32 // Below this, setting up a bulk copy costs more than it saves.
	out, at := NewBitmap(n), 0
	for _, s := range spans {
		bits, length := chunks[s.chunk], s.to-s.from
		switch {
		case length < shortRun:
			for i := range length {
				out[(at+i)>>3] |= bits.bit(s.from+i) << ((at + i) & 7)
			}
		case bits.Bytes == nil:
			bitutil.SetBitsTo(out, int64(at), int64(length), true)
		default:
			bitutil.CopyBitmap(bits.Bytes, bits.Offset+s.from, length, out, at)
		}
		at += length
	}
	return out
}
