package expr

import (
	"encoding/json"

	"flightd/internal/column"
	"flightd/internal/expr/syntax"
	"flightd/internal/predicate"
)

// ParseFilter parses and binds a filter that uses all of params.
func ParseFilter(text string, params []json.RawMessage, fields []column.Field) (*predicate.Filter, error) {
	p := NewParams(params)
	f, err := ParseFilterWith(text, p, fields)
	if err != nil {
		return nil, err
	}
	if err := p.Done(); err != nil {
		return nil, err
	}
	return f, nil
}

// ParseFilterWith parses and binds a filter that takes the next of params, which may be nil.
func ParseFilterWith(text string, params *Params, fields []column.Field) (*predicate.Filter, error) {
	tree, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	return BindFilter(text, tree, params, fields)
}

// BindFilter binds a tree that was parsed from source, such as the WHERE of a statement.
func BindFilter(source string, tree *syntax.Node, params *Params, fields []column.Field) (*predicate.Filter, error) {
	b := &binder{source: source, params: params, table: fields}
	t, err := b.bind(tree)
	if err != nil {
		return nil, err
	}
	if t, err = t.asPredicate(); err != nil {
		return nil, err
	}
	return predicate.NewFilter(b.finish(), lower(t.evaluator, accepted{yes: true})), nil
}
