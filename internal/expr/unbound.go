package expr

import (
	"encoding/json"

	"flightd/internal/column"
	"flightd/internal/expr/syntax"
	"flightd/internal/predicate"
)

// Unbound is a parsed expression with its parameters, not yet tied to a table's columns.
// As a filter, nil stands for all rows.
type Unbound struct {
	// Source is the text that the tree's offsets refer to, for positions in errors.
	Source string
	Tree   *syntax.Node
	// Params has a value for each ? in the tree, in order.
	Params []json.RawMessage
}

// Parse parses an expression whose marks take the next of the parameters.
func (p *Params) Parse(text string) (*Unbound, error) {
	tree, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	first := p.used
	p.used = min(len(p.values), first+tree.Count(syntax.Param)) // Binding reports a ? that has no value.
	return &Unbound{text, tree, p.values[first:p.used]}, nil
}

// Filter binds the expression as a condition.
func (u *Unbound) Filter(fields []column.Field) (*predicate.Filter, error) {
	if u == nil {
		return nil, nil
	}
	return BindFilter(u.Source, u.Tree, NewParams(u.Params), fields)
}

// Assignment binds the expression as the new value of target.
func (u *Unbound) Assignment(fields []column.Field, target column.Field) (*Assignment, error) {
	return BindAssignment(u.Source, u.Tree, NewParams(u.Params), fields, target)
}

// BoundBytes is about the memory of the expression once it is bound.
func (u *Unbound) BoundBytes() int64 {
	const fixedBytes, bytesPerNode, bytesPerCharacter = 512, 64, 16
	if u == nil {
		return 0
	}
	bytes := fixedBytes
	for n := range u.Tree.All() {
		bytes += bytesPerNode + bytesPerCharacter*len(n.Text)
	}
	for _, param := range u.Params {
		bytes += bytesPerCharacter * (len(param) + 1)
	}
	return int64(bytes)
}
