package expr

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform/cast"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// parts is what a list or a struct was written as, in SQL or in a parameter. A cast converts each
// part by itself, so {'day': '2025-01-31'} can become a struct with a date, or a map.
type parts struct {
	names []string // nil for a list
	terms []term
}

// literalTerm returns a term that has only parts. It needs resolve or a cast before it is evaluated.
func literalTerm(names []string, terms []term, at position) term {
	t := term{typ: arrow.ListOf(arrow.Null), position: at, parts: &parts{names, terms}}
	if names != nil {
		t.typ = arrow.StructOf()
	}
	return t
}

func (t term) isListLiteral() bool { return t.parts != nil && t.parts.names == nil }

// resolve gives a list or a struct that has only parts the type that those imply.
func (t term) resolve() (term, error) {
	if t.evaluator != nil {
		return t, nil
	}
	typ, err := nestedType("a list", []term{t})
	if err != nil {
		return term{}, err
	} else if depthOf(typ) > maxLevels {
		return term{}, t.position.invalid("lists and structs may nest only %d deep", maxLevels)
	}
	return castParts(t, typ)
}

// maxLevels bounds the nesting of a value, since each level copies those within it.
const maxLevels = 64

func depthOf(t arrow.DataType) (depth int) {
	for _, field := range vec.Children(t) {
		depth = max(depth, 1+depthOf(field.Type))
	}
	return depth
}

// bindUntyped is bind without the resolve of a list or a struct.
func (b *binder) bindUntyped(n *syntax.Node) (term, error) {
	at := position{b.Source, n.Offset}
	switch n.Kind {
	case syntax.Param:
		if n.Index >= len(b.Params) {
			return term{}, at.invalid(`this ? has no value: "params" needs one for each`)
		}
		return paramTerm(b.Params[n.Index], at)
	case syntax.List, syntax.Struct:
		var names []string
		if n.Kind == syntax.Struct {
			names = make([]string, len(n.Path))
		}
		for i, name := range n.Path {
			names[i] = name.Text
		}
		terms, err := b.bindAll(n.Args, b.bindUntyped)
		if err == nil && slices.ContainsFunc(terms, func(t term) bool { _, fixed := t.constant(); return !fixed }) {
			err = b.addSteps(len(terms), n)
		}
		return literalTerm(names, terms, at), err
	}
	return b.bind(n)
}

func (b *binder) bindAll(nodes []*syntax.Node, bind func(*syntax.Node) (term, error)) (_ []term, err error) {
	terms := make([]term, len(nodes))
	for i := 0; i < len(nodes) && err == nil; i++ {
		terms[i], err = bind(nodes[i])
	}
	return terms, err
}

// members returns the parts of a nested term. If it was not written as parts, they only have the right types.
func (t term) members() parts {
	if t.parts != nil {
		return *t.parts
	}
	var p parts
	for _, field := range vec.Children(t.typ) {
		p.names, p.terms = append(p.names, field.Name), append(p.terms, itemTerm(field.Type, t.position))
	}
	return p
}

// nestedType returns a type for the values of nested terms. Structs have the fields of them all.
func nestedType(operator string, terms []term) (arrow.DataType, error) {
	first, same := terms[0], true
	for _, t := range terms {
		same = same && t.parts == nil && arrow.TypeEqual(t.typ, first.typ)
		if vec.IsList(t.typ) != vec.IsList(first.typ) || (t.typ.ID() == arrow.MAP) != (first.typ.ID() == arrow.MAP) ||
			!arrow.IsNested(t.typ.ID()) && !same {
			return nil, t.position.invalid("%s cannot mix %s with %s", operator, first, t)
		}
	}
	if same {
		return first.typ, nil
	} else if !vec.IsList(first.typ) {
		return structType(operator, terms)
	}
	var items []term
	for _, t := range terms {
		items = append(items, t.members().terms...)
	}
	item, err := memberType(operator, items)
	if err != nil {
		return nil, err
	} else if entry := vec.Children(item); first.typ.ID() == arrow.MAP {
		return arrow.MapOf(entry[0].Type, entry[1].Type), nil
	}
	return arrow.ListOf(item), nil
}

func structType(operator string, terms []term) (_ arrow.DataType, err error) {
	var fields []arrow.Field
	var values [][]term
	known := map[string]int{}
	for _, t := range terms {
		p := t.members()
		for i, name := range p.names {
			at, seen := known[cast.FoldName(name)]
			if !seen {
				at, known[cast.FoldName(name)] = len(fields), len(fields)
				fields, values = append(fields, arrow.Field{Name: name, Nullable: true}), append(values, nil)
			}
			values[at] = append(values[at], p.terms[i])
		}
	}
	if len(fields)*len(terms) > maxSteps {
		return nil, terms[0].position.invalid("%s of %d structs with %d different fields is too large", operator, len(terms), len(fields))
	}
	for i := 0; i < len(fields) && err == nil; i++ {
		fields[i].Type, err = memberType(operator, values[i])
	}
	if err != nil {
		return nil, err
	}
	return arrow.StructOf(fields...), nil
}

// memberType is the type that unify gives. For nested terms it converts none, which would take time at each level.
func memberType(operator string, terms []term) (arrow.DataType, error) {
	typed := withTypes(terms)
	if len(typed) > 0 && !slices.ContainsFunc(typed, func(t term) bool { return t.kind() != value.KindOpaque }) {
		return nestedType(operator, typed)
	}
	_, typ, err := unify(operator, terms)
	return typ, err
}

// castParts builds a value of a nested type from the parts of t.
func castParts(t term, to arrow.DataType) (_ term, err error) {
	p, at, fields := *t.parts, t.position, vec.Children(to)
	if to.ID() == arrow.MAP {
		p = p.entries(at)
	}
	if !arrow.IsNested(to.ID()) || vec.IsList(to) != (p.names == nil) {
		return term{}, at.invalid("cannot convert %s to %s", t, typeName(to))
	}
	terms := slices.Clone(p.terms)
	if p.names == nil {
		err = convertAll(terms, func(item term) (term, error) { return storable(item, fields[0].Type) })
	} else {
		terms, _, err = castFields(p, to, at)
	}
	if err != nil {
		return term{}, err
	}
	built, err := fold(&construction{evaluators(terms), to, at}, to, at, terms...)
	if t.evaluator == nil && to.ID() != arrow.MAP {
		built.parts = t.parts
	}
	return built, err
}

// entries returns the entries of a map that was written as an object, as a list of pairs, or as a list of such entries.
func (p parts) entries(at position) (entries parts) {
	for i, t := range p.terms {
		if p.names != nil {
			t = literalTerm([]string{"key", "value"}, []term{stringTerm(p.names[i], at), t}, at)
		} else if t.isListLiteral() && len(t.parts.terms) == 2 {
			t = literalTerm([]string{"key", "value"}, t.parts.terms, t.position)
		}
		entries.terms = append(entries.terms, t)
	}
	return entries
}

// castFields returns the value of each field of a struct type, from the part of that name or else
// NULL. It also returns which part that was, or -1. A part that has no field is an error.
func castFields(p parts, to arrow.DataType, at position) (terms []term, sources []int, err error) {
	fields := vec.Children(to)
	targets, err := cast.MatchNames(p.names, vec.Names(fields))
	if err != nil {
		return nil, nil, at.wrap(err)
	}
	for _, field := range fields {
		terms, sources = append(terms, constantTerm(value.Value{}, field.Type, at)), append(sources, -1)
	}
	for i, target := range targets {
		if target < 0 && slices.ContainsFunc(p.names[:i], func(name string) bool { return cast.FoldName(name) == cast.FoldName(p.names[i]) }) {
			return nil, nil, at.invalid("the field %q is given twice", p.names[i])
		} else if target < 0 {
			return nil, nil, at.wrap(fault.Unknown("field", p.names[i], vec.Names(fields)))
		} else if terms[target], err = storable(p.terms[i], fields[target].Type); err != nil {
			return nil, nil, err
		}
		sources[target] = i
	}
	return terms, sources, nil
}
