package vec

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Take copies the given rows, in the given order.
//
// Scans and dictionaries lean on it, so the commonest types have loops that skip Gather's
// look-up of a chunk for each row.
func Take(a arrow.Array, rows []int32) arrow.Array { return selection{rows: rows}.take(a) }

// selection is rows to take. If runs is set, it holds the same rows.
type selection struct {
	rows []int32
	runs []run
}

// run is the rows in [from, to).
type run struct{ from, to int32 }

// longRuns returns rows as runs, if those are long enough to be worth copying whole.
func longRuns(rows []int32) (runs []run) {
	const leastMeanRows = 8
	for i := 0; i < len(rows); {
		if (len(runs)+1)*leastMeanRows > len(rows) {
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
	var buffers [][]byte
	switch t := d.DataType().(type) {
	case *arrow.StringType, *arrow.BinaryType:
		buffers = takeStrings(Offsets[int32](d), Buffer(d, 2), s)
	case arrow.FixedWidthDataType:
		switch t.BitWidth() {
		case 32:
			buffers = takeValues(Values[uint32](d), s)
		case 64:
			buffers = takeValues(Values[uint64](d), s)
		case 128:
			buffers = takeValues(Values[[2]uint64](d), s)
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

func takeValues[T any](values []T, s selection) [][]byte {
	out := make([]T, len(s.rows))
	if s.runs == nil {
		for i, row := range s.rows {
			out[i] = values[row]
		}
	}
	rest := out
	for _, r := range s.runs {
		rest = rest[copy(rest, values[r.from:r.to]):]
	}
	return [][]byte{Raw(out)}
}

func takeStrings(from []int32, values []byte, s selection) [][]byte {
	rows := s.rows
	offsets := make([]int32, len(rows)+1)
	total := 0
	for i, row := range rows {
		total += int(from[row+1] - from[row])
		offsets[i+1] = int32(total)
	}
	out := newStringBytes(total)
	if s.runs == nil {
		for i, row := range rows {
			copyString(out[offsets[i]:], values[from[row]:], int(offsets[i+1]-offsets[i]))
		}
	}
	rest := out
	for _, r := range s.runs {
		rest = rest[copy(rest, values[from[r.from]:from[r.to]]):]
	}
	return [][]byte{Raw(offsets), out}
}
