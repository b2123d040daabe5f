package vec

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Take copies the given rows, in the given order.
//
// It is on the hot path of scans, so the commonest types have loops that skip Gather's
// look-up of a chunk for each row.
func Take(a arrow.Array, rows []int32) arrow.Array { return TakeIn(nil, a, rows) }

// TakeIn is Take into an arena.
func TakeIn(arena *Arena, a arrow.Array, rows []int32) arrow.Array {
	return selection{rows: rows, arena: arena}.take(a)
}

// Taker returns Take for the same rows of several arrays.
func Taker(rows []int32) func(arrow.Array) arrow.Array { return TakerIn(nil, rows) }

// TakerIn is Taker into an arena.
func TakerIn(arena *Arena, rows []int32) func(arrow.Array) arrow.Array {
	return selection{rows, longRuns(rows), arena}.take
}

// selection is rows to take. If runs is set, it holds the same rows.
type selection struct {
	rows  []int32
	runs  []run
	arena *Arena
}

// run is the rows in [from, to).
type run struct{ from, to int32 }

// longRuns returns rows as runs, if those are long enough to be worth copying whole.
func longRuns(rows []int32) (runs []run) {
	const leastMeanRows, sampleRuns = 8, 32
	for i := 0; i < len(rows); {
		// Scattered rows show in the first few runs, so they cost no pass and little garbage.
		if (len(runs)+1)*leastMeanRows > len(rows) || len(runs) == sampleRuns && i < sampleRuns*leastMeanRows/2 {
			return nil
		}
		r := run{rows[i], rows[i]}
		for ; i < len(rows) && rows[i] == r.to; i++ {
			r.to++
		}
		runs = append(runs, r)
	}
	return runs
}

func (s selection) take(a arrow.Array) arrow.Array {
	d, rows := a.Data(), s.rows
	if buffers := s.buffers(d); buffers != nil {
		return array.MakeFromData(NewData(d.DataType(), len(rows), Validity(d).Take(rows), buffers))
	}
	refs := make([]Ref, len(rows))
	for i, row := range rows {
		refs[i].Row = row
	}
	return NewGatherer([]arrow.Array{a}).Gather(refs)
}

// buffers returns the rows' buffers after their validity, or nil for a type that has no loop of its own.
func (s selection) buffers(d arrow.ArrayData) [][]byte {
	switch t := d.DataType().(type) {
	case *arrow.StringType, *arrow.BinaryType:
		return takeStrings(Offsets[int32](d), Buffer(d, 2), s)
	case arrow.FixedWidthDataType:
		switch t.BitWidth() {
		case 8:
			return takeValues(Values[uint8](d), s)
		case 16:
			return takeValues(Values[uint16](d), s)
		case 32:
			return takeValues(Values[uint32](d), s)
		case 64:
			return takeValues(Values[uint64](d), s)
		case 128:
			return takeValues(Values[[2]uint64](d), s)
		}
	}
	return nil
}

// Take returns a bitmap of the given bits, or nil if b has no Bytes.
func (b Bits) Take(rows []int32) []byte {
	if b.Bytes == nil {
		return nil
	}
	out := NewBitmap(len(rows))
	for i := range out {
		var octet byte
		for j, row := range rows[8*i : min(8*i+8, len(rows))] {
			at := uint(b.Offset + int(row))
			octet |= b.Bytes[at/8] >> (at % 8) & 1 << (j & 7)
		}
		out[i] = octet
	}
	return out
}

func takeValues[T any](values []T, s selection) [][]byte {
	out := Alloc[T](s.arena, len(s.rows))
	if s.runs == nil {
		pick(out, values, s.rows)
	}
	rest := out
	for _, r := range s.runs {
		rest = rest[copy(rest, values[r.from:r.to]):]
	}
	return [][]byte{Raw(out)}
}

// pick sets out[i] to values[rows[i]].
//
//go:noinline
func pick[T any](out, values []T, rows []int32) {
	out = out[:len(rows)]
	for i, row := range rows {
		out[i] = values[row]
	}
}

// ShortString is the length up to which strings are taken without a call, if their buffer has
// that much capacity after them.
const ShortString = 32

func takeStrings(from []int32, values []byte, s selection) [][]byte {
	offsets := Alloc[int32](s.arena, len(s.rows)+1)
	total := sumLengths(offsets, from, s.rows)
	CheckOffset(total)
	out := Alloc[byte](s.arena, total+ShortString)[:total]
	for i := 0; s.runs == nil && i < len(s.rows); i++ {
		if i += copyShort(out, values, offsets[i:], from, s.rows[i:]); i < len(s.rows) {
			copy(out[offsets[i]:], values[from[s.rows[i]]:from[s.rows[i]+1]])
		}
	}
	rest := out
	for _, r := range s.runs {
		rest = rest[copy(rest, values[from[r.from]:from[r.to]]):]
	}
	return [][]byte{Raw(offsets), out}
}

// sumLengths fills in the offsets of the rows that are taken, and returns the last.
//
//go:noinline
func sumLengths(offsets, from, rows []int32) (total int) {
	offsets[0] = 0
	ends := offsets[1:][:len(rows)]
	for i, row := range rows {
		total += int(uint32(from[int(row)+1] - from[row]))
		ends[i] = int32(total)
	}
	return total
}

// copyShort copies each string in two wide moves, whose excess the next strings overwrite. It
// returns the position of the first that is too long, or too near the end of src's capacity.
// dst has ShortString bytes of capacity after the last string. Inlined, it runs out of registers.
//
//go:noinline
func copyShort(dst, src []byte, offsets, from, rows []int32) int {
	out, in, last := unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(src)), cap(src)-ShortString
	starts, ends := offsets[:len(rows)], offsets[1:][:len(rows)]
	for i, row := range rows {
		start := int(uint32(from[row]))
		if start > last || ends[i]-starts[i] > ShortString {
			return i
		}
		to, at := (*[2][16]byte)(unsafe.Add(out, starts[i])), (*[2][16]byte)(unsafe.Add(in, start))
		to[0] = at[0]
		to[1] = at[1]
	}
	return len(rows)
}

// AppendRange appends the row numbers in [from, to).
func AppendRange(dst []int32, from, to int32) []int32 {
	for i := from; i < to; i++ {
		dst = append(dst, i)
	}
	return dst
}
