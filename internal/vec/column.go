package vec

import (
	"github.com/apache/arrow-go/v18/arrow"
)

// Column is the values of one column, plain or in a smaller encoding. The cache holds columns, and
// filters, expressions and aggregates work on them without decoding.
//
//	Encoding    Values                                 Entries
//	plain       an array of Type                       nil
//	narrow      an int8, int16, int32 or int64 array   nil
//	dictionary  a uint16 array of codes                an array of Type, with no nulls
//
// A narrow column holds the integers that Type stores: for a decimal its unscaled values, and for a time its
// ticks. Values has the nulls in every encoding, and a null's code is in range too. Entries may repeat a
// value, or hold one that no row has.
type Column struct {
	// Type is the plain type of the values.
	Type    arrow.DataType
	Values  arrow.Array
	Entries arrow.Array
}

// ColumnOf returns a plain array as a column.
func ColumnOf(a arrow.Array) Column { return Column{Type: a.DataType(), Values: a} }

// Len returns the number of rows.
func (c Column) Len() int { return c.Values.Len() }

// Narrow reports whether Values holds integers in place of values of Type.
func (c Column) Narrow() bool { return c.Entries == nil && c.Values.DataType().ID() != c.Type.ID() }

// Plain decodes the column. The arena may be nil.
func (c Column) Plain(arena *Arena) arrow.Array {
	d := c.Values.Data()
	switch {
	case c.Entries != nil:
		if c.Entries.Len() == 0 {
			return Nulls(c.Type, c.Len())
		}
		values := TakeIn(arena, c.Entries, Numbers[int32](d)).Data()
		var buffers [][]byte
		for i := 1; i < len(values.Buffers()); i++ {
			buffers = append(buffers, Buffer(values, i))
		}
		return NewArray(NewData(c.Type, c.Len(), Validity(d).Aligned(c.Len()), buffers))
	case c.Narrow():
		width := Width(c.Type)
		out := Alloc[byte](arena, width*c.Len())
		for row, n := range Numbers[int64](d) {
			for i := range width {
				out[row*width+i] = byte(n >> min(8*i, 63))
			}
		}
		return NewArray(NewData(c.Type, c.Len(), Validity(d).Aligned(c.Len()), [][]byte{out}))
	}
	return c.Values
}

// Take copies the given rows, in the given order, and keeps the encoding. The arena may be nil.
func (c Column) Take(arena *Arena, rows []int32) Column {
	c.Values = TakeIn(arena, c.Values, rows)
	return c
}

// Columns is Batch for columns in any encoding.
type Columns struct {
	Rows    int
	Columns []Column
}

// ColumnsOf returns a batch's arrays as columns.
func ColumnsOf(b Batch) Columns {
	c := Columns{b.Rows, make([]Column, len(b.Columns))}
	for i, a := range b.Columns {
		c.Columns[i] = ColumnOf(a)
	}
	return c
}

// Plain decodes every column. The arena may be nil.
func (c Columns) Plain(arena *Arena) Batch {
	b := Batch{c.Rows, make([]arrow.Array, len(c.Columns))}
	for i, column := range c.Columns {
		b.Columns[i] = column.Plain(arena)
	}
	return b
}
