package conform

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// Options say how an upload may change a table.
type Options struct {
	// AddColumns adds the columns that the table lacks, with ids from NewID.
	AddColumns bool
	NewID      func() int32
	// MaxBytes bounds the memory that one batch may gain by decoding and casts. The default,
	// and the most, is 2 GiB.
	MaxBytes int64
	// Reserve, if set, is asked for that memory first.
	Reserve func(bytes int64) error
}

// Intake fits the batches of one upload to a table. It is for one goroutine, and of no further
// use after an error.
type Intake struct {
	schema    *snapshot.Schema
	sent      *arrow.Schema
	feeds     []*feed // in table order
	labels    *rangeIndex
	allowance *allowance
	rows      int64
}

// feed carries one column of the stream into one of the table.
type feed struct {
	name       string
	source     int // its position in a batch, or fromLabels
	target     int // its position in the table
	plain      arrow.DataType
	flattener  *flattener
	constraint *constraint
	categories *categories // nil if the table's column keeps none
	joined     *dictionary // the last one whose values all joined the categories
}

// NewIntake matches a stream's columns with the table's. Their values are judged by Convert.
func NewIntake(table *snapshot.Schema, sent *arrow.Schema, opts Options) (*Intake, error) {
	frame := readFrame(sent.Metadata())
	fields, sources, err := dataFields(sent, frame, table)
	if err != nil {
		return nil, err
	}
	grown, targets, err := place(table, fields, opts)
	if err != nil {
		return nil, err
	}
	in := &Intake{schema: table, sent: sent, allowance: &allowance{limit: min(cmp.Or(opts.MaxBytes, math.MaxInt32), math.MaxInt32)}}
	in.allowance.reserve = opts.Reserve
	columns := slices.Clone(grown.Columns)
	typed := map[string]snapshot.Column{} // The columns that take their type from this stream.
	for i, field := range fields {
		old := columns[targets[i]]
		if err := checkExtensions(old.Field, field); err != nil {
			return nil, err
		}
		column, err := withField(old, evolution{leaf: keepLeaf}.column(old.Field, field))
		if err != nil {
			return nil, err
		}
		columns[targets[i]] = column
		f := &feed{
			name: field.Name, source: sources[i], target: targets[i], plain: column.Plain().Type,
			flattener: newFlattener(field.Type, in.allowance), constraint: newConstraint(column.Field, nil),
		}
		if column.Categories != nil {
			f.categories = newCategories(column)
		}
		if f.source == fromLabels {
			in.labels = frame.labels()
		}
		if f.target >= len(table.Columns) || !arrow.TypeEqual(old.Plain().Type, f.plain) {
			typed[field.Name] = column
		}
		in.feeds = append(in.feeds, f)
	}
	slices.SortFunc(in.feeds, func(a, b *feed) int { return a.target - b.target })
	if !slices.EqualFunc(columns, table.Columns, sameColumn) {
		in.schema = snapshot.NewSchema(columns, frame.lend(table.Metadata, typed))
	}
	return in, nil
}

// place returns the table with any added columns, and each field's position in it.
func place(table *snapshot.Schema, fields []arrow.Field, opts Options) (*snapshot.Schema, []int, error) {
	targets, err := match(names(fields), table.Names())
	if err != nil {
		return nil, nil, fmt.Errorf("columns: %w", err)
	}
	var added []arrow.Field
	fed := make([]bool, len(table.Columns))
	for i, field := range fields {
		switch {
		case targets[i] >= 0:
			fed[targets[i]] = true
		case opts.AddColumns:
			targets[i], added = len(table.Columns)+len(added), append(added, field)
		default:
			return nil, nil, fault.Invalid(`unknown column %q%s To add it to the table, set "add_columns"`,
				field.Name, cmp.Or(fault.Hint(field.Name, table.Names()), "."))
		}
	}
	for i, column := range table.Columns {
		if !fed[i] && !column.Field.Nullable {
			return nil, nil, fault.Invalid("column %q is missing, and the table declares it not null", column.Field.Name)
		}
	}
	if added != nil {
		table, err = AddColumns(table, added, opts.NewID)
	}
	return table, targets, err
}

// Columns returns the table's columns that the stream feeds, in table order. Their ids and plain
// types never change.
func (in *Intake) Columns() []snapshot.Column {
	schema, columns := in.Schema(), make([]snapshot.Column, len(in.feeds))
	for i, f := range in.feeds {
		columns[i] = schema.Columns[f.target]
	}
	return columns
}

// Schema returns the table's schema as the stream so far leaves it: the very one that NewIntake
// was given, if nothing has changed.
func (in *Intake) Schema() *snapshot.Schema {
	var columns []snapshot.Column
	for _, f := range in.feeds {
		if f.categories != nil && f.categories.column.Categories != in.schema.Columns[f.target].Categories {
			if columns == nil {
				columns = slices.Clone(in.schema.Columns)
			}
			columns[f.target] = f.categories.column
		}
	}
	if columns != nil {
		in.schema = snapshot.NewSchema(columns, in.schema.Metadata)
	}
	return in.schema
}

// Convert checks a batch and returns its values for Columns. The result may share the batch's
// bytes, but stays good after the batch is released.
func (in *Intake) Convert(rec arrow.RecordBatch) (vec.Batch, error) {
	if !rec.Schema().Equal(in.sent) {
		return vec.Batch{}, fault.Invalid("a batch does not have the stream's schema")
	}
	in.allowance.spent = 0
	b := vec.Batch{Rows: int(rec.NumRows()), Columns: make([]arrow.Array, len(in.feeds))}
	for i, f := range in.feeds {
		sent, err := in.source(rec, f.source)
		if err == nil {
			b.Columns[i], err = f.convert(sent, in.allowance)
		}
		if err != nil {
			return vec.Batch{}, inColumn(err, f.name, in.rows)
		}
	}
	in.rows += rec.NumRows()
	return b, nil
}

// Finish makes the checks that need the whole stream. Call it before the commit.
func (in *Intake) Finish() error {
	if in.labels != nil && in.rows != 0 && in.rows != in.labels.count() {
		return in.labels.mismatch()
	}
	return nil
}

func (in *Intake) source(rec arrow.RecordBatch, i int) (arrow.ArrayData, error) {
	if i == fromLabels {
		return in.labels.slice(in.rows, rec.NumRows(), in.allowance)
	}
	column := rec.Column(i)
	if int64(column.Len()) != rec.NumRows() {
		return nil, fault.Invalid("it has %d rows, but its batch has %d", column.Len(), rec.NumRows())
	}
	return column.Data(), checkSizes(column.Data())
}

func (f *feed) convert(sent arrow.ArrayData, allowance *allowance) (arrow.Array, error) {
	d, err := f.flattener.flatten(sent, vec.Bits{})
	if err != nil {
		return nil, err
	}
	if d, err = allowance.cast(d, f.plain); err != nil {
		return nil, err
	}
	if err := f.constraint.check(d, vec.Bits{}); err != nil {
		return nil, err
	}
	if f.categories != nil {
		err = f.joinCategories(d, isOrdered(sent.DataType()), allowance)
	}
	return array.MakeFromData(d), err
}

// joinCategories takes in a whole dictionary, unused values too. If there is none, or an unused
// value does not fit the table's type, it takes the values of the rows.
func (f *feed) joinCategories(rows arrow.ArrayData, ordered bool, allowance *allowance) error {
	if sent := f.flattener.dictionary; sent != nil {
		if sent == f.joined {
			return nil
		}
		if values, err := allowance.cast(sent.values.Data(), f.plain); err == nil {
			f.joined = sent
			return f.categories.join(values, ordered)
		}
	}
	return f.categories.join(rows, false)
}
