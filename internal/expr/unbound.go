package expr

import (
	"cmp"
	"time"

	"flightd/internal/column"
	"flightd/internal/expr/eval"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Unbound is a parsed expression with its parameters, not yet tied to a table's columns.
// As a filter, nil stands for all rows.
type Unbound struct {
	// Source is the text that the tree's offsets refer to, for positions in errors.
	Source string
	Tree   *syntax.Node
	// Params has the value of each ? in the tree, by its Index.
	Params []value.Param
	// Subqueries has the distinct rows of each subquery in the tree, by its Index.
	Subqueries []vec.Batch
	// Now is the time at which the statement began, and so the value of now().
	Now time.Time
}

// Parse parses an expression whose ? marks must use all of params.
func Parse(text string, params []value.Param) (*Unbound, error) {
	p := NewParams(params)
	u, err := p.Parse(text)
	return u, cmp.Or(err, p.Done())
}

// ParseFilter parses a condition and binds it.
func ParseFilter(text string, params []value.Param, fields []column.Field) (*predicate.Filter, error) {
	u, err := Parse(text, params)
	if err != nil {
		return nil, err
	}
	return u.Filter(fields)
}

// Params shares values among the ? marks of several expressions, in order.
type Params struct {
	values []value.Param
	used   int
	now    time.Time
}

// NewParams returns parameters of which none is used yet.
func NewParams(values []value.Param) *Params { return &Params{values: values, now: time.Now()} }

// Done returns an error if a parameter was never used.
func (p *Params) Done() error {
	if p.used < len(p.values) {
		return fault.Invalid(`"params" has %d values, but the SQL has %d ? marks`, len(p.values), p.used)
	}
	return nil
}

// Parse parses an expression whose marks take the next of the parameters.
func (p *Params) Parse(text string) (*Unbound, error) {
	tree, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	first := p.used
	p.used = min(len(p.values), first+tree.Count(syntax.Param)) // Binding reports a ? that has no value.
	return &Unbound{Source: text, Tree: tree, Params: p.values[first:p.used], Now: p.now}, nil
}

// Filter binds the expression as a condition.
func (u *Unbound) Filter(fields []column.Field) (*predicate.Filter, error) {
	if u == nil {
		return nil, nil
	}
	b := &binder{Unbound: u, table: fields}
	t, err := b.bind(u.Tree)
	if err != nil {
		return nil, err
	}
	if t, err = t.AsPredicate(); err != nil {
		return nil, err
	}
	return predicate.NewFilter(b.finish(), eval.Lower(t.Evaluator)), nil
}

// BoundBytes is about the memory of the expression once it is bound.
func (u *Unbound) BoundBytes() int64 {
	const fixedBytes, bytesPerNode, bytesPerCharacter, bytesPerValue = 512, 64, 16, 192
	if u == nil {
		return 0
	}
	bytes := fixedBytes
	for n := range u.Tree.All() {
		bytes += bytesPerNode + bytesPerCharacter*len(n.Text)
		if n.Kind == syntax.Param && n.Index < len(u.Params) {
			bytes += bytesPerCharacter * u.Params[n.Index].Size()
		} else if n.Kind == syntax.Subquery {
			rows := u.Subqueries[n.Index]
			bytes += bytesPerValue*rows.Rows*len(rows.Columns) + 2*int(rows.Bytes())
		}
	}
	return int64(bytes)
}
