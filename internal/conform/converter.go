// Package conform makes the batches that a client sends fit a table. It ties together the packages
// under it: cast, evolve, dataframe and, for the way back, present.
package conform

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/conform/cast"
	"flightd/internal/conform/dataframe"
	"flightd/internal/conform/evolve"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Options say how an upload may change a table.
type Options struct {
	// AddColumns adds the columns and struct fields that the table lacks, with ids from NewID.
	AddColumns bool
	NewID      func() int32
	// PartitionBy holds the ids of the partition columns, which allow fewer widenings.
	PartitionBy []int32
	// MaxBytes bounds the memory that one batch may gain by decoding and casts. The default,
	// and the most, is 2 GiB.
	MaxBytes int64
	// Reserve, if set, is asked for that memory first.
	Reserve func(bytes int64) error
}

// Converter fits the batches of one upload to a table. It is for one goroutine, and of no further
// use after an error.
type Converter struct {
	schema *snapshot.Schema
	sent   *arrow.Schema
	inputs []*input // in table order
	index  *dataframe.RangeIndex
	memory *cast.MemoryLimit
	rows   int64
}

// input takes one column of the stream to one of the table.
type input struct {
	name       string
	source     int // its position in a batch, or dataframe.FromRangeIndex
	target     int // its position in the table
	caster     *cast.Caster
	canWiden   func(to arrow.DataType) bool
	constraint *cast.Constraint
	categories *evolve.Categories // nil if the table's column keeps none
	joined     arrow.ArrayData    // the last dictionary whose values all joined the categories
}

// NewConverter matches a stream's columns with the table's. Their values are checked by Convert.
func NewConverter(table *snapshot.Schema, sent *arrow.Schema, opts Options) (*Converter, error) {
	pandas := dataframe.ReadPandas(sent.Metadata())
	fields, sources, err := pandas.DataFields(sent, table)
	if err != nil {
		return nil, err
	}
	grown, targets, err := place(table, fields, opts)
	if err != nil {
		return nil, err
	}
	memory := &cast.MemoryLimit{Max: min(cmp.Or(opts.MaxBytes, math.MaxInt32), math.MaxInt32), Reserve: opts.Reserve}
	c := &Converter{schema: table, sent: sent, index: pandas.RangeIndex(sent), memory: memory}
	columns := slices.Clone(grown.Columns)
	typed := map[string]snapshot.Column{} // The columns that take their type from this stream.
	ids := evolve.NewIDs(grown, opts.NewID)
	for i, field := range fields {
		old := columns[targets[i]]
		column, err := evolve.Adapt(old, field)
		if err == nil && opts.AddColumns {
			column, err = evolve.AddSentFields(column, field.Type, ids)
		}
		if err != nil {
			return nil, err
		}
		columns[targets[i]] = column
		plain := vec.PlainOf(column.Field)
		in := &input{
			name: field.Name, source: sources[i], target: targets[i],
			caster: cast.New(field, plain, memory), constraint: cast.NewConstraint(column.Field),
		}
		in.canWiden = func(to arrow.DataType) bool {
			wider, err := evolve.WidenColumn(column, to)
			return err == nil && (!slices.Contains(opts.PartitionBy, column.ID) || evolve.KeepsPartitions(column, wider))
		}
		if column.Categories != nil {
			in.categories = evolve.NewCategories(column)
		}
		if in.target >= len(table.Columns) || !arrow.TypeEqual(old.Plain().Type, plain) {
			typed[field.Name] = column
		}
		c.inputs = append(c.inputs, in)
	}
	slices.SortFunc(c.inputs, func(a, b *input) int { return a.target - b.target })
	if !slices.EqualFunc(columns, table.Columns, evolve.SameColumn) {
		c.schema = snapshot.NewSchema(columns, pandas.MergeInto(table.Metadata, typed))
	}
	return c, nil
}

// place returns the table with any added columns, and each field's position in it.
func place(table *snapshot.Schema, fields []arrow.Field, opts Options) (*snapshot.Schema, []int, error) {
	targets, err := cast.MatchNames(vec.Names(fields), table.Names())
	if err != nil {
		return nil, nil, fmt.Errorf("columns: %w", err)
	}
	var added []arrow.Field
	filled := make([]bool, len(table.Columns))
	for i, field := range fields {
		switch {
		case targets[i] >= 0:
			filled[targets[i]] = true
		case opts.AddColumns:
			targets[i], added = len(table.Columns)+len(added), append(added, field)
		default:
			return nil, nil, fault.Invalid(`unknown column %q%s To add it to the table, set "add_columns"`,
				field.Name, cmp.Or(fault.Hint(field.Name, table.Names()), "."))
		}
	}
	for i, column := range table.Columns {
		if !filled[i] && !column.Field.Nullable {
			return nil, nil, fault.Invalid("column %q is missing, and the table declares it not null", column.Field.Name)
		}
	}
	if added != nil {
		table, err = evolve.AddColumns(table, added, opts.NewID)
	}
	return table, targets, err
}

// Columns returns the table's columns that the stream fills, in table order. Their ids and plain
// types never change.
func (c *Converter) Columns() []snapshot.Column {
	schema, columns := c.Schema(), make([]snapshot.Column, len(c.inputs))
	for i, in := range c.inputs {
		columns[i] = schema.Columns[in.target]
	}
	return columns
}

// Schema returns the table's schema as the stream so far leaves it: the very one that NewConverter
// was given, if nothing has changed.
func (c *Converter) Schema() *snapshot.Schema {
	var columns []snapshot.Column
	for _, in := range c.inputs {
		if in.categories != nil && in.categories.Column.Categories != c.schema.Columns[in.target].Categories {
			if columns == nil {
				columns = slices.Clone(c.schema.Columns)
			}
			columns[in.target] = in.categories.Column
		}
	}
	if columns != nil {
		c.schema = snapshot.NewSchema(columns, c.schema.Metadata)
	}
	return c.schema
}

// JoinCategories takes the place of Convert for rows that another converter of the same table and stream has
// converted. It is given that one's Schema.
func (c *Converter) JoinCategories(converted *snapshot.Schema) error {
	for _, in := range c.inputs {
		if in.categories != nil {
			if err := in.categories.JoinAll(converted.Columns[in.target].Categories); err != nil {
				return cast.InColumn(err, in.name, 0)
			}
		}
	}
	return nil
}

// Convert checks a batch and returns its values for Columns. The result may share the batch's
// bytes, but stays good after the batch is released, until it is recycled.
func (c *Converter) Convert(rec arrow.RecordBatch) (vec.Batch, error) {
	return c.ConvertNumbered(rec, func(row int) int { return int(c.rows) + row })
}

// ConvertNumbered is Convert for rows that were picked from a stream. number gives their places in it, for errors.
func (c *Converter) ConvertNumbered(rec arrow.RecordBatch, number func(row int) int) (vec.Batch, error) {
	if !rec.Schema().Equal(c.sent) {
		return vec.Batch{}, fault.Invalid("a batch does not have the stream's schema")
	}
	c.memory.Used = 0
	b := vec.Batch{Rows: int(rec.NumRows()), Columns: make([]arrow.Array, len(c.inputs))}
	for i, in := range c.inputs {
		sent, err := c.source(rec, in.source)
		if err == nil {
			b.Columns[i], err = in.convert(sent)
		}
		if err != nil {
			return vec.Batch{}, cast.InColumn(cast.Renumber(cast.CheckAdvice(err, in.canWiden), number), in.name, 0)
		}
	}
	c.rows += rec.NumRows()
	return b, nil
}

// Finish makes the checks that need the whole stream. Call it before the commit.
func (c *Converter) Finish() error {
	if c.index != nil && c.rows != 0 && c.rows != c.index.Len() {
		return c.indexMismatch()
	}
	return nil
}

func (c *Converter) indexMismatch() error {
	return fault.Invalid("the pandas index %q was sent as a range of %d values, and the stream has another number of rows; "+
		"call reset_index() first, or pass preserve_index=True to from_pandas", c.index.Name, c.index.Len())
}

// source returns a batch's column i.
func (c *Converter) source(rec arrow.RecordBatch, i int) (arrow.ArrayData, error) {
	rows := rec.NumRows()
	if i != dataframe.FromRangeIndex {
		if n := rec.Column(i).Len(); int64(n) != rows {
			return nil, fault.Invalid("it has %d rows, but its batch has %d", n, rows)
		}
		return rec.Column(i).Data(), nil
	}
	if c.rows+rows > c.index.Len() {
		return nil, c.indexMismatch()
	}
	if err := c.memory.Add(8 * rows); err != nil {
		return nil, err
	}
	return c.index.Values(c.rows, rows).Data(), nil
}

func (in *input) convert(sent arrow.ArrayData) (arrow.Array, error) {
	d, err := in.caster.Cast(sent)
	if err != nil {
		return nil, err
	}
	if err := in.constraint.Check(d); err != nil {
		return nil, err
	}
	if in.categories != nil {
		// A dictionary joins whole, since its order and its unused values have meaning.
		if dictionary := in.caster.Dictionary(); dictionary == nil {
			err = in.categories.Join(d, false)
		} else if dictionary != in.joined {
			in.joined, err = dictionary, in.categories.Join(dictionary, value.IsOrdered(sent.DataType()))
		}
	}
	return array.MakeFromData(d), err
}
