package datafile

import (
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/vec"
)

// maxChunkBytes limits pageBytes. Parquet's pages end at 2 GiB, and the index's offsets within a chunk at 4 GiB.
const maxChunkBytes = 1 << 30

// pageBytes bounds the uncompressed pages of the rows in [from, to). Each value counts its levels,
// so that values which take little or no memory in Arrow are limited too.
func pageBytes(d arrow.ArrayData, from, to int) int64 {
	const levelBytes = 4
	n := int64(to - from)
	size := n * levelBytes
	switch t := d.DataType().(type) {
	case arrow.FixedWidthDataType:
		size += n * int64(max(t.Bytes(), standardLeaf(t).width))
	case *arrow.StructType:
		for _, child := range d.Children() {
			size += pageBytes(child, d.Offset()+from, d.Offset()+to)
		}
	case *arrow.FixedSizeListType:
		size += pageBytes(d.Children()[0], (d.Offset()+from)*int(t.Len()), (d.Offset()+to)*int(t.Len()))
	case arrow.ListLikeType:
		offsets := vec.Offsets[int32](d)
		size += pageBytes(d.Children()[0], int(offsets[from]), int(offsets[to]))
	case arrow.BinaryDataType:
		offsets := vec.Offsets[int32](d)
		size += int64(offsets[to] - offsets[from])
	}
	return size
}

// groupRows returns how many of a batch's first rows make a row group, and at least one. pqarrow
// takes several times a nested column's pageBytes to write or read it, and those are eight times
// the size in Arrow for a list of bytes.
func groupRows(b vec.Batch) int {
	rows := b.Rows
	for _, a := range b.Columns {
		if !isFlat(a.DataType()) && pageBytes(a.Data(), 0, rows) > GroupBytes {
			rows = sort.Search(rows, func(i int) bool { return pageBytes(a.Data(), 0, i+1) > GroupBytes })
		}
	}
	return max(rows, 1)
}

// checkSize refuses a column of a row group that is over a limit.
func (w *Writer) checkSize(field column.Field, a arrow.Array) error {
	size := pageBytes(a.Data(), 0, a.Len())
	if size > maxChunkBytes {
		return fault.Exhausted("column %q needs %d bytes in one row group, and the limit is %d: split its values over more rows",
			field.Name, size, maxChunkBytes)
	}
	if most := max(w.MemoryBytes/8, GroupBytes); w.MemoryBytes > 0 && !isFlat(field.Type) && size > most {
		return fault.Exhausted("a value of column %q takes %s as Parquet, and the limit for a list, map or struct is %s, an eighth of "+
			"the server's --memory; split it over more rows, or give the server more", field.Name, humanize.IBytes(uint64(size)), humanize.IBytes(uint64(most)))
	}
	return nil
}
