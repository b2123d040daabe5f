package expr

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/conform/cast"
	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Compiled computes one column: an item of a select list, or the new values of UPDATE's SET.
// It is immutable and safe for concurrent use.
type Compiled struct {
	inputs column.Inputs
	value  term
	target column.Field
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
	t, err := b.bind(u.Tree)
	var ordered *categories
	if target.Type == nil {
		if target.Type, ordered = t.typ, t.categories; t.scientific {
			target.Type = doubleType
		}
	}
	if err == nil {
		t, err = castTerm(t, target.Type, t.position)
	}
	_, stored := t.evaluator.(*input)
	stored = stored && arrow.TypeEqual(t.evaluator.(*input).Type, target.Type)
	if _, hasUnit := target.Type.(arrow.TemporalWithUnit); err == nil && !stored && (hasUnit || value.KindOf(target.Type) == value.KindDate) {
		t, err = t.apply(target.Type, t.position, timeRangeCheck(target.Type))
	}
	if err != nil {
		return nil, inAssignment(target.Name, err)
	}
	t.categories = ordered
	return &Compiled{b.finish(), t, target}, nil
}

func inAssignment(target string, err error) error {
	if err == nil || target == "" {
		return err
	}
	return fault.Invalid("in the new value of column %q: %w", target, err)
}

// timeRangeCheck refuses the times that t cannot store. Within an expression they have no limit.
func timeRangeCheck(t arrow.DataType) unaryFunc {
	limits, ofDay := value.RangeOf(t), value.KindOf(t) == value.KindTime
	return func(v value.Value) (value.Value, error) {
		if !limits.Contains(v) || ofDay && value.Compare(v, value.Day.Value(1)) >= 0 {
			return value.Value{}, overflow(v, t, t)
		}
		return v, nil
	}
}

// Fields returns the distinct top-level columns that a names. Callers must not change it.
func (a *Compiled) Fields() []column.Field { return slices.Clip(a.inputs.Fields) }

// Type returns the plain type of the values.
func (a *Compiled) Type() arrow.DataType { return a.target.Type }

// Column returns the column or struct field whose values the expression passes on unchanged, if it does.
func (a *Compiled) Column() (column.Input, bool) {
	if in, ok := a.value.evaluator.(*input); ok && arrow.TypeEqual(in.Type, a.Type()) {
		return in.Input, true
	}
	return column.Input{}, false
}

// Ranked returns the expression that gives each value's position among its ordered categories, as
// an int64, and those categories. Both are nil if it has none. The Fields are a's, with Ranked set.
func (a *Compiled) Ranked() (*Compiled, arrow.Array) {
	if a.value.categories == nil {
		return nil, nil
	}
	c := &categories{name: a.value.categories.name, list: a.value.categories.list}
	c.index()
	ranks, err := c.ranks(a.value)
	if err != nil {
		return nil, nil // Only a constant can fail here, and it needs no order.
	}
	ranked := &Compiled{a.inputs, ranks, column.Field{Type: integerType}}
	ranked.inputs.Fields = slices.Clone(a.inputs.Fields)
	for i, f := range ranked.inputs.Fields {
		ranked.inputs.Fields[i].Ranked = f.Order != nil
	}
	return ranked, c.list
}

// Compute is Eval for columns in any encoding. The result has any encoding too, and may live in the arena.
func (a *Compiled) Compute(arena *vec.Arena, in vec.Columns) (vec.Column, error) {
	out, err := a.Eval(in.Plain(arena))
	return vec.Column{Type: a.Type(), Values: out}, err
}

// Eval returns an array of the target's type, for a batch whose columns follow Fields.
func (a *Compiled) Eval(b vec.Batch) (arrow.Array, error) {
	t, arrays := a.target.Type, a.inputs.Arrays(b)
	if a.value.isNull() {
		return vec.Nulls(t, b.Rows), nil
	}
	if in, ok := a.value.evaluator.(*input); ok && vec.CanWiden(in.Type, t) {
		return cast.Widen(arrays[in.Slot], t, a.target.Name)
	}
	var err error
	out := value.NewBuilder(t, b.Rows)
	for row, v := range each(a.value, arrays, vec.AppendRows(nil, b.Rows), &err) {
		if !out.Set(int(row), v) {
			return nil, fault.Exhausted("the new values of column %q pass 2 GiB in one batch", a.target.Name)
		}
	}
	if err != nil {
		return nil, inAssignment(a.target.Name, err)
	}
	return out.Array(), nil
}
