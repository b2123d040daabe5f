package vec

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Ref names one row of one chunk.
type Ref struct{ Chunk, Row int32 }

// Gatherer copies rows out of several chunks of one plain type.
type Gatherer struct {
	dtype arrow.DataType
	// Each slice has an entry a chunk, which starts at the chunk's first row.
	valid    []Bits // nil if no chunk has a null
	bools    []Bits
	values   [][]byte // for strings, the whole buffer that offsets point into
	offsets  [][]int32
	children []*Gatherer
}

// NewGatherer prepares one or more chunks.
func NewGatherer(chunks []arrow.Array) *Gatherer {
	g := newGatherer(chunks[0].DataType(), len(chunks))
	for i, chunk := range chunks {
		g.add(i, chunk.Data(), 0, chunk.Len())
	}
	return g
}

func newGatherer(t arrow.DataType, chunks int) *Gatherer {
	g := &Gatherer{dtype: t, values: make([][]byte, 0, chunks)}
	if _, fixed := t.(arrow.FixedWidthDataType); !fixed {
		g.offsets = make([][]int32, 0, chunks)
	}
	if nested, ok := t.(arrow.NestedType); ok {
		for _, field := range nested.Fields() {
			g.children = append(g.children, newGatherer(field.Type, chunks))
		}
	}
	return g
}

// add makes n rows of d, starting at from, the next chunk.
func (g *Gatherer) add(chunk int, d arrow.ArrayData, from, n int) {
	if g.dtype.ID() == arrow.NULL {
		return
	}
	first := d.Offset() + from
	if valid := Validity(d).Bytes; valid != nil || g.valid != nil {
		g.valid = append(g.valid, make([]Bits, chunk-len(g.valid))...)
		g.valid = append(g.valid, Bits{valid, first})
	}
	switch t := g.dtype.(type) {
	case *arrow.BooleanType:
		g.bools = append(g.bools, Bits{Buffer(d, 1), first})
	case arrow.FixedWidthDataType:
		g.values = append(g.values, FixedBytes(d)[from*t.Bytes():][:n*t.Bytes()])
	case *arrow.StructType:
		for i, child := range g.children {
			child.add(chunk, d.Children()[i], first, n)
		}
	case *arrow.FixedSizeListType:
		g.children[0].add(chunk, d.Children()[0], first*int(t.Len()), n*int(t.Len()))
	case arrow.ListLikeType:
		g.offsets = append(g.offsets, Offsets[int32](d)[from:][:n+1])
		g.children[0].add(chunk, d.Children()[0], 0, d.Children()[0].Len())
	default:
		g.offsets = append(g.offsets, Offsets[int32](d)[from:][:n+1])
		g.values = append(g.values, Buffer(d, 2))
	}
}

// Gather copies the given rows, in the given order. It is safe for concurrent use.
func (g *Gatherer) Gather(refs []Ref) arrow.Array { return array.MakeFromData(g.gather(refs)) }

func (g *Gatherer) gather(refs []Ref) arrow.ArrayData {
	var buffers [][]byte
	var children []arrow.ArrayData
	switch t := g.dtype.(type) {
	case *arrow.NullType:
	case *arrow.BooleanType:
		buffers = [][]byte{gatherBits(g.bools, refs)}
	case arrow.FixedWidthDataType:
		buffers = [][]byte{gatherFixed(g.values, t.Bytes(), refs)}
	case *arrow.StructType:
		for _, child := range g.children {
			children = append(children, child.gather(refs))
		}
	case arrow.ListLikeType:
		spans := make([]span, len(refs))
		for i, ref := range refs {
			spans[i] = span{int(ref.Chunk), int(ref.Row), int(ref.Row) + 1}
		}
		return g.splice(nil, spans)
	default:
		buffers = g.gatherStrings(refs)
	}
	return NewData(g.dtype, len(refs), gatherBits(g.valid, refs), buffers, children...)
}

func gatherBits(chunks []Bits, refs []Ref) []byte {
	if chunks == nil {
		return nil
	}
	out := NewBitmap(len(refs))
	for i, ref := range refs {
		out[i>>3] |= chunks[ref.Chunk].bit(int(ref.Row)) << (i & 7)
	}
	return out
}

func gatherFixed(chunks [][]byte, width int, refs []Ref) []byte {
	switch width {
	case 1:
		return gatherValues[uint8](chunks, refs)
	case 2:
		return gatherValues[uint16](chunks, refs)
	case 4:
		return gatherValues[uint32](chunks, refs)
	case 8:
		return gatherValues[uint64](chunks, refs)
	case 16:
		return gatherValues[[2]uint64](chunks, refs)
	}
	out := make([]byte, 0, len(refs)*width)
	for _, ref := range refs {
		out = append(out, chunks[ref.Chunk][int(ref.Row)*width:][:width]...)
	}
	return out
}

func gatherValues[T any](chunks [][]byte, refs []Ref) []byte {
	out := make([]T, len(refs))
	for i, ref := range refs {
		out[i] = View[T](chunks[ref.Chunk])[ref.Row]
	}
	return Raw(out)
}

// gatherStrings reads the scattered offsets only once, and keeps where each string starts.
func (g *Gatherer) gatherStrings(refs []Ref) [][]byte {
	offsets, starts := make([]int32, len(refs)+1), make([]int32, len(refs))
	total := 0
	for i, ref := range refs {
		bounds := g.offsets[ref.Chunk][ref.Row:][:2]
		total += int(bounds[1] - bounds[0])
		starts[i], offsets[i+1] = bounds[0], int32(total)
	}
	CheckOffset(total)
	out := make([]byte, total)
	for i, ref := range refs {
		copy(out[offsets[i]:offsets[i+1]], g.values[ref.Chunk][starts[i]:])
	}
	return [][]byte{Raw(offsets), out}
}
