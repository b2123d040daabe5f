package vec

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Take copies the given rows, in the given order.
//
// Scans and dictionaries lean on it, so the commonest types have loops that skip Gather's
// look-up of a chunk for each row.
func Take(a arrow.Array, rows []int32) arrow.Array {
	d := a.Data()
	var buffers [][]byte
	switch t := d.DataType().(type) {
	case *arrow.StringType, *arrow.BinaryType:
		buffers = takeStrings(Offsets[int32](d), Buffer(d, 2), rows)
	case arrow.FixedWidthDataType:
		switch t.BitWidth() {
		case 32:
			buffers = takeValues(Values[uint32](d), rows)
		case 64:
			buffers = takeValues(Values[uint64](d), rows)
		case 128:
			buffers = takeValues(Values[[2]uint64](d), rows)
		}
	}
	if buffers != nil {
		return array.MakeFromData(NewData(d.DataType(), len(rows), takeBits(Validity(d), rows), buffers))
	}
	refs := make([]Ref, len(rows))
	for i, row := range rows {
		refs[i].Row = row
	}
	return NewGatherer([]arrow.Array{a}).Gather(refs)
}

func takeBits(bits Bits, rows []int32) []byte {
	if bits.Bytes == nil {
		return nil
	}
	out := NewBitmap(len(rows))
	for i, row := range rows {
		out[i>>3] |= bits.bit(int(row)) << (i & 7)
	}
	return out
}

func takeValues[T any](values []T, rows []int32) [][]byte {
	out := make([]T, len(rows))
	for i, row := range rows {
		out[i] = values[row]
	}
	return [][]byte{Raw(out)}
}

func takeStrings(from []int32, values []byte, rows []int32) [][]byte {
	offsets := make([]int32, len(rows)+1)
	total := 0
	for i, row := range rows {
		total += int(from[row+1] - from[row])
		offsets[i+1] = int32(total)
	}
	out := newStringBytes(total)
	for i, row := range rows {
		copyString(out[offsets[i]:], values[from[row]:], int(offsets[i+1]-offsets[i]))
	}
	return [][]byte{Raw(offsets), out}
}
