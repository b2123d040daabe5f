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

// Encoded reports whether the column is narrow or a dictionary.
func (c Column) Encoded() bool { return c.Entries != nil || c.Narrow() }

// Bytes returns the size of the column's own rows, and of its entries.
func (c Column) Bytes() int64 {
	if c.Entries != nil {
		return Bytes(c.Values) + Bytes(c.Entries)
	}
	return Bytes(c.Values)
}

// Plain decodes the column. The arena may be nil.
func (c Column) Plain(arena *Arena) arrow.Array {
	if !c.Encoded() {
		return c.Values
	}
	return c.decode(arena, nil, Validity(c.Values.Data()).Aligned(c.Len()))
}

// TakePlain is Take and then Plain, in one step.
func (c Column) TakePlain(arena *Arena, rows []int32) arrow.Array {
	if !c.Encoded() {
		return TakeIn(arena, c.Values, rows)
	} else if len(rows) == 0 {
		return Nulls(c.Type, 0)
	}
	return c.decode(arena, rows, Validity(c.Values.Data()).Take(rows))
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

// Slice returns the rows in [from, to) without copying them.
func (c Columns) Slice(from, to int) Columns {
	sliced := Columns{to - from, make([]Column, len(c.Columns))}
	for i, column := range c.Columns {
		sliced.Columns[i] = Column{Type: column.Type, Values: Slice(column.Values, from, to), Entries: column.Entries}
	}
	return sliced
}
