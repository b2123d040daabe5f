package rewrite

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// A form says how one column's values go through a split: strings as codes and wide integers as narrow ones, where
// a row group has them so. Those are quicker to move. An array is in such a form if its type is not the column's,
// and a column's arrays may differ in that. The zero form keeps a column plain.
type form struct {
	dtype arrow.DataType
	// book is set for strings.
	book *codebook
}

// encode returns the array that stands for a column.
func (f form) encode(arena *vec.Arena, c vec.Column) arrow.Array {
	switch {
	case f.book != nil:
		return f.book.encode(arena, c)
	case f.dtype != nil && c.Narrow() && vec.Width(c.Type) > 4:
		if vec.Width(c.Values.DataType()) > 4 {
			return c.Values
		}
		c.Type = arrow.PrimitiveTypes.Int32 // One width for all row groups lets them be joined.
	}
	return c.Plain(arena)
}

// column undoes encode, without decoding.
func (f form) column(a arrow.Array) vec.Column {
	switch {
	case f.dtype == nil || a.DataType().ID() == f.dtype.ID():
		return vec.ColumnOf(a)
	case f.book != nil:
		return vec.Column{Type: f.dtype, Values: a, Entries: f.book.entries(f.dtype)}
	}
	return vec.Column{Type: f.dtype, Values: a}
}

// forms has an entry for each column of a whole batch.
type forms []form

// columns returns a batch's columns. With no forms, they are plain.
func (all forms) columns(b vec.Batch) vec.Columns {
	c := vec.ColumnsOf(b)
	for i := range min(len(all), len(b.Columns)) {
		c.Columns[i] = all[i].column(b.Columns[i])
	}
	return c
}

// plainBytes returns the size of a batch once it is decoded.
func (all forms) plainBytes(b vec.Batch) int64 {
	return sum(all.columns(b).Columns, func(c vec.Column) int64 { return plainBytes(c, 0, b.Rows) })
}

// plainBytes returns the size of the rows in [from, to) once they are decoded.
func plainBytes(c vec.Column, from, to int) int64 {
	bytes := vec.RangeBytes(c.Values.Data(), from, to)
	switch {
	case c.Entries != nil:
		// A string's offset has 2 bytes more than its code.
		bytes += 2*int64(to-from) + textBytes(vec.Offsets[int32](c.Entries.Data()), vec.Values[uint16](c.Values.Data())[from:to])
	case c.Narrow():
		bytes += int64(to-from) * int64(vec.Width(c.Type)-vec.Width(c.Values.DataType()))
	}
	return bytes
}

//go:noinline
func textBytes(offsets []int32, codes []uint16) (total int64) {
	starts, ends := offsets[:len(offsets)-1], offsets[1:]
	for _, code := range codes {
		total += int64(ends[code] - starts[code])
	}
	return total
}
