package expr

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/expr/eval"
	"flightd/internal/expr/term"
	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/skip"
)

// Compiled computes one column: an item of a select list, or the new values of UPDATE's SET.
// It is immutable and safe for concurrent use.
type Compiled struct {
	inputs  column.Inputs
	value   term.Term
	target  column.Field
	program *eval.Program
}

// ParseAssignment is Parse for the new value of a column, whose name it adds to an error.
func (p *Params) ParseAssignment(target, text string) (*Unbound, error) {
	u, err := p.Parse(text)
	return u, inAssignment(target, err)
}

// Compile binds the expression as a value of its own type.
func (u *Unbound) Compile(fields []column.Field) (*Compiled, error) {
	return u.Assignment(fields, column.Field{})
}

// Assignment binds the expression as the new value of target. A target without a type takes that
// of the expression.
func (u *Unbound) Assignment(fields []column.Field, target column.Field) (*Compiled, error) {
	b := &binder{Unbound: u, table: fields}
	t, err := b.bindUntyped(u.Tree)
	var ordered *eval.Categories
	if err == nil && target.Type == nil {
		t, err = t.Resolve()
		target.Type, ordered = t.OwnType(), t.Categories
	}
	if err == nil {
		t, err = term.Storable(t, target.Type)
	}
	if err != nil {
		return nil, inAssignment(target.Name, err)
	}
	t.Categories = ordered
	return &Compiled{b.finish(), t, target, eval.NewProgram(t.Evaluator)}, nil
}

func inAssignment(target string, err error) error {
	if err == nil || target == "" {
		return err
	}
	return fault.Invalid("in the new value of column %q: %w", target, err)
}

// Fields returns the distinct top-level columns that a names. Callers must not change it.
func (a *Compiled) Fields() []column.Field { return slices.Clip(a.inputs.Fields) }

// Type returns the plain type of the values.
func (a *Compiled) Type() arrow.DataType { return a.target.Type }

// Column returns the column or struct field whose values the expression passes on unchanged, if it does.
func (a *Compiled) Column() (column.Input, bool) {
	if in, ok := a.value.Evaluator.(*eval.Input); ok && arrow.TypeEqual(in.Type, a.Type()) {
		return in.Input, true
	}
	return column.Input{}, false
}

// Ranked returns the expression that gives each value's position among its ordered categories, as
// an int64, and those categories. Both are nil if it has none. The Fields are a's, with Ranked set.
func (a *Compiled) Ranked() (*Compiled, arrow.Array) {
	if a.value.Categories == nil {
		return nil, nil
	}
	c := a.value.Categories.Copy()
	ranks, err := term.ToRanks(c, a.value)
	if err != nil {
		return nil, nil // Only a constant can fail here, and it needs no order.
	}
	ranked := &Compiled{a.inputs, ranks, column.Field{Type: term.IntegerType}, eval.NewProgram(ranks.Evaluator)}
	ranked.inputs.Fields = slices.Clone(a.inputs.Fields)
	for i, f := range ranked.inputs.Fields {
		ranked.inputs.Fields[i].Ranked = f.Order != nil
	}
	return ranked, c.List
}

// Compute returns the values for columns that follow Fields. Both may have any encoding. The result
// may live in the arena, which may be nil, or share the memory of a column. It always has a's Type,
// even if a column's timestamps are in another zone than its field's.
func (a *Compiled) Compute(arena *vec.Arena, in vec.Columns) (vec.Column, error) {
	columns := a.inputs.Columns(in)
	if bare, ok := a.Column(); ok && arrow.TypeEqual(columns[bare.Slot].Type, a.Type()) {
		return columns[bare.Slot], nil
	} else if a.value.IsNull() {
		return vec.ColumnOf(vec.Nulls(a.Type(), in.Rows)), nil
	} else if out, ok := a.program.ComputeEntries(arena, a.Type(), columns); ok {
		return out, nil
	}
	out, err := a.program.Compute(arena, a.Type(), columns, in.Rows)
	if errors.Is(err, eval.ErrTooLarge) && a.target.Name != "" {
		return out, fault.Exhausted("the new values of column %q pass 2 GiB in one batch", a.target.Name)
	}
	return out, inAssignment(a.target.Name, err)
}

// Eval is Compute for plain arrays.
func (a *Compiled) Eval(b vec.Batch) (arrow.Array, error) {
	out, err := a.Compute(nil, vec.ColumnsOf(b))
	if err != nil {
		return nil, err
	}
	return out.Plain(nil), nil
}

// Within returns the one value, perhaps NULL, that the expression has in every row that stats describes, if they
// prove one. They do if each column that it reads has one value, or if a monotonic function gives the same at both
// bounds, as date_trunc('day', ts) does within a day. A nested value is never proved, unless it is NULL.
func (a *Compiled) Within(stats *skip.Stats) (value.Value, bool) {
	return a.program.Within(stats, a.Type())
}
