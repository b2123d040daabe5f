package dml

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/dustin/go-humanize"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/vec"
)

// assignedBytes is about how much of an update's new values is computed at once.
const assignedBytes = 4 << 20

// assignment computes the new values of a column or a struct field.
type assignment struct {
	*expr.Compiled
	growth expr.Growth
	// positions holds the place of each input among the fields that it was bound to.
	positions []int
	// path leads from the column to the field that is set.
	path []int
}

// assignments holds those of each of a row's first columns, or nil where that stays. A struct may have one for each field.
type assignments [][]*assignment

func bindAssignment(value *expr.Unbound, fields []column.Field, target column.Column) (*assignment, error) {
	bound, err := value.Assignment(fields, column.Field{Name: target.Name, Type: target.Type})
	if err != nil {
		return nil, err
	}
	return &assignment{bound, value.Growth(bound), positionsIn(fields, bound.Fields()), target.Path}, nil
}

// positionsIn returns the place of each of some fields among all.
func positionsIn(all, some []column.Field) []int {
	positions := make([]int, len(some))
	for i, field := range some {
		positions[i] = slices.IndexFunc(all, func(f column.Field) bool { return f.ID == field.ID })
	}
	return positions
}

// project returns the columns of a batch that are at some positions.
func project(b vec.Batch, positions []int) vec.Batch {
	columns := make([]arrow.Array, len(positions))
	for i, at := range positions {
		columns[i] = b.Columns[at]
	}
	return vec.Batch{Rows: b.Rows, Columns: columns}
}

// newBytes bounds the size of the texts and other values of varying width that the rows are given.
func (set assignments) newBytes(b vec.Batch) (bytes int64) {
	for _, a := range slices.Concat(set...) {
		if _, fixed := a.Type().(arrow.FixedWidthDataType); !fixed {
			bytes += a.growth.MostBytes(vec.ColumnsOf(project(b, a.positions)))
		}
	}
	return bytes
}

// assign yields the changed copies of whole rows, a few at a time. Every expression sees the old values.
func (set assignments) assign(ctx context.Context, memory *budget.Budget, b vec.Batch, yield func(vec.Batch) error) error {
	bytes := set.newBytes(b)
	if half := b.Rows / 2; bytes > assignedBytes && half > 0 {
		if err := set.assign(ctx, memory, b.Slice(0, half), yield); err != nil {
			return err
		}
		return set.assign(ctx, memory, b.Slice(half, b.Rows), yield)
	}
	if most := memory.Total() / 4; bytes > most {
		return fault.Exhausted("the new values of one row may take %s, and the limit is %s, a quarter of the server's --memory; "+
			"set smaller values, or give the server more", humanize.IBytes(uint64(bytes)), humanize.IBytes(uint64(most)))
	}
	// A value is computed, and then copied into its column.
	computed := memory.Calls.Reserve(ctx, budget.Batches)
	defer computed.Release()
	if err := computed.Grow(ctx, 2*bytes); err != nil {
		return err
	}
	changed := vec.Batch{Rows: b.Rows, Columns: slices.Clone(b.Columns)}
	for i, ofColumn := range set {
		for _, a := range ofColumn {
			values, err := a.Eval(project(b, a.positions))
			if err != nil {
				return err
			}
			changed.Columns[i] = withField(changed.Columns[i], a.path, values)
		}
	}
	computed.Adjust(-bytes)
	return yield(changed)
}

// withField returns structs with other values in the field at a path. A null struct that is given a
// value becomes one whose other fields are null.
func withField(old arrow.Array, path []int, values arrow.Array) arrow.Array {
	if len(path) == 0 {
		return values
	}
	fields := make([]arrow.ArrayData, len(old.Data().Children()))
	for i := range fields {
		field := vec.Child(old, []int{i})
		if i == path[0] {
			field = withField(field, path[1:], values)
		}
		fields[i] = field.Data()
	}
	valid, wasValid, given := vec.NewBitmap(old.Len()), vec.Validity(old.Data()), vec.Validity(values.Data())
	for row := range old.Len() {
		bitutil.SetBitTo(valid, row, wasValid.Has(row) || values.NullN() < values.Len() && given.Has(row))
	}
	return vec.NewArray(vec.NewData(old.DataType(), old.Len(), valid, nil, fields...))
}
