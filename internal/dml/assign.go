package dml

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/expr"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// assignedBytes is about how much of an update's new values is computed at once.
const assignedBytes = 4 << 20

// assignment computes a column's new values, which can be far larger than the old ones. A value
// has at most constantBytes, and copies times the size of the row's inputs.
type assignment struct {
	*expr.Compiled
	copies, constantBytes int64
}

func bindAssignment(value *expr.Unbound, fields []column.Field, target column.Field) (*assignment, error) {
	bound, err := value.Assignment(fields, target)
	if err != nil {
		return nil, err
	}
	// The inputs hold each column once, so only a column that is named again adds a copy.
	a := &assignment{Compiled: bound, copies: int64(1 - len(bound.Fields()))}
	for n := range value.Tree.All() {
		if a.constantBytes += int64(len(n.Text)); n.Kind == syntax.Name {
			a.copies++
		}
	}
	for _, param := range value.Params {
		a.constantBytes += int64(param.Size())
	}
	return a, nil
}

func (a *assignment) inputs(schema *snapshot.Schema, b vec.Batch) vec.Batch {
	inputs := vec.Batch{Rows: b.Rows}
	for _, field := range a.Fields() {
		at, _ := schema.Index(field.ID)
		inputs.Columns = append(inputs.Columns, b.Columns[at])
	}
	return inputs
}

// newBytes bounds the size of the texts and other values of varying width that the rows are given.
func (u *update) newBytes(b vec.Batch) (bytes int64) {
	for _, field := range u.view.Schema.Fields() {
		_, fixed := field.Type.(arrow.FixedWidthDataType)
		if a := u.set[field.ID]; a != nil && !fixed {
			bytes += a.copies*a.inputs(u.view.Schema, b).Bytes() + a.constantBytes*int64(b.Rows)
		}
	}
	return bytes
}

// assign yields the changed copies of whole rows, a few at a time. Every expression sees the old values.
func (u *update) assign(ctx context.Context, b vec.Batch, yield func(vec.Batch) error) (err error) {
	bytes, memory := u.newBytes(b), u.txn.Memory
	if half := b.Rows / 2; bytes > assignedBytes && half > 0 {
		if err := u.assign(ctx, b.Slice(0, half), yield); err != nil {
			return err
		}
		return u.assign(ctx, b.Slice(half, b.Rows), yield)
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
	for i, column := range u.view.Schema.Columns {
		if a := u.set[column.ID]; a != nil {
			if changed.Columns[i], err = a.Eval(a.inputs(u.view.Schema, b)); err != nil {
				return err
			}
		}
	}
	computed.Adjust(-bytes)
	return yield(changed)
}
