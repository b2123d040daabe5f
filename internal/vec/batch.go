// Package vec holds the loops over Arrow arrays, such as slicing, taking and joining, and helpers for their types.
//
// Arrays live in Go memory, are never changed once made, and are never retained or released.
// Offsets have 32 bits, so callers keep each result under 2 GiB of strings or list items. A
// result past that panics; it never wraps around.
package vec

import (
	"iter"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
)

// Batch is some rows of plain columns. Rows is a field of its own because there may be no columns.
type Batch struct {
	Rows    int
	Columns []arrow.Array
}

func (b Batch) mapColumns(rows int, f func(arrow.Array) arrow.Array) Batch {
	columns := make([]arrow.Array, len(b.Columns))
	for i, column := range b.Columns {
		columns[i] = f(column)
	}
	return Batch{rows, columns}
}

// Slice returns the rows in [from, to) without copying them.
func (b Batch) Slice(from, to int) Batch {
	if from == 0 && to == b.Rows {
		return b
	}
	return b.mapColumns(to-from, func(a arrow.Array) arrow.Array { return Slice(a, from, to) })
}

// Take copies the given rows, in the given order.
func (b Batch) Take(rows []int32) Batch { return b.mapColumns(len(rows), Taker(rows)) }

// Bytes returns the size of the batch's own rows.
func (b Batch) Bytes() int64 { return b.RangeBytes(0, b.Rows) }

// RangeBytes returns the size of the rows in [from, to).
func (b Batch) RangeBytes(from, to int) (total int64) {
	for _, column := range b.Columns {
		total += RangeBytes(column.Data(), from, to)
	}
	return total
}

// Fit returns how many rows, starting at from, are within both limits.
func (b Batch) Fit(from, maxRows int, maxBytes int64) int {
	n := min(maxRows, b.Rows-from)
	if b.RangeBytes(from, from+n) <= maxBytes {
		return n
	}
	return sort.Search(n, func(i int) bool { return b.RangeBytes(from, from+i+1) > maxBytes })
}

// Split yields consecutive slices within both limits. A row over maxBytes is a slice by itself, and an
// empty batch yields nothing.
func (b Batch) Split(maxRows int, maxBytes int64) iter.Seq[Batch] {
	return func(yield func(Batch) bool) {
		for from := 0; from < b.Rows; {
			to := from + max(b.Fit(from, maxRows, maxBytes), 1)
			if !yield(b.Slice(from, to)) {
				return
			}
			from = to
		}
	}
}

// ConcatBatches joins batches that have the same types. One part is returned as it is.
func ConcatBatches(parts []Batch) Batch { return concatBatches(nil, parts) }

func concatBatches(arena *Arena, parts []Batch) Batch {
	switch len(parts) {
	case 0:
		return Batch{}
	case 1:
		return parts[0]
	}
	joined := Batch{Columns: make([]arrow.Array, len(parts[0].Columns))}
	for _, part := range parts {
		joined.Rows += part.Rows
	}
	chunks := make([]arrow.Array, len(parts))
	for c := range joined.Columns {
		for i, part := range parts {
			chunks[i] = part.Columns[c]
		}
		joined.Columns[c] = ConcatIn(arena, chunks)
	}
	return joined
}

// Bytes returns the size of an array's own rows, not of the buffers behind a slice.
func Bytes(a arrow.Array) int64 { return RangeBytes(a.Data(), 0, a.Len()) }

// RangeBytes returns the size of the rows in [from, to).
func RangeBytes(d arrow.ArrayData, from, to int) int64 {
	if from == to || d.DataType().ID() == arrow.NULL {
		return 0
	}
	n := int64(to - from)
	var total int64
	if d.NullN() != 0 {
		total = (n + 7) / 8
	}
	switch t := d.DataType().(type) {
	case *arrow.BooleanType:
		total += (n + 7) / 8
	case arrow.FixedWidthDataType:
		total += n * int64(t.Bytes())
	case *arrow.StructType:
		for _, child := range d.Children() {
			total += RangeBytes(child, d.Offset()+from, d.Offset()+to)
		}
	case *arrow.FixedSizeListType:
		size := int(t.Len())
		total += RangeBytes(d.Children()[0], (d.Offset()+from)*size, (d.Offset()+to)*size)
	case arrow.ListLikeType:
		offsets := Offsets[int32](d)
		total += 4*n + RangeBytes(d.Children()[0], int(offsets[from]), int(offsets[to]))
	default:
		offsets := Offsets[int32](d)
		total += 4*n + int64(offsets[to]-offsets[from])
	}
	return total
}
