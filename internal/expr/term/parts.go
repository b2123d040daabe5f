package term

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform/cast"
	"flightd/internal/expr/eval"
	"flightd/internal/expr/syntax"
	"flightd/internal/fault"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// parts is what a list or a struct was written as, in SQL or in a parameter. A cast converts each
// part by itself, so {'day': '2025-01-31'} can become a struct with a date, or a map.
type parts struct {
	names []string // nil for a list
	terms []Term
}

// OfParts returns a term that has only parts. It needs Resolve or a cast before it is evaluated.
func OfParts(names []string, terms []Term, at syntax.Position) Term {
	t := Term{Type: arrow.ListOf(arrow.Null), Position: at, parts: &parts{names, terms}}
	if names != nil {
		t.Type = arrow.StructOf()
	}
	return t
}

// IsListLiteral reports whether t is a list that was written out, in SQL or in a parameter.
func (t Term) IsListLiteral() bool { return t.parts != nil && t.parts.names == nil }

// Items returns the items of a list that was written out.
func (t Term) Items() []Term { return t.parts.terms }

// Resolve gives a list or a struct that has only parts the type that those imply.
func (t Term) Resolve() (Term, error) {
	if t.Evaluator != nil {
		return t, nil
	}
	typ, err := nestedType("a list", []Term{t})
	if err != nil {
		return Term{}, err
	} else if depthOf(typ) > maxLevels {
		return Term{}, t.Position.Invalid("lists and structs may nest only %d deep", maxLevels)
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

// members returns the parts of a nested term. If it was not written as parts, they only have the right types.
func (t Term) members() parts {
	if t.parts != nil {
		return *t.parts
	}
	var p parts
	for _, field := range vec.Children(t.Type) {
		p.names, p.terms = append(p.names, field.Name), append(p.terms, itemTerm(field.Type, t.Position))
	}
	return p
}

// nestedType returns a type for the values of nested terms. Structs have the fields of them all.
func nestedType(operator string, terms []Term) (arrow.DataType, error) {
	first, same := terms[0], true
	for _, t := range terms {
		same = same && t.parts == nil && arrow.TypeEqual(t.Type, first.Type)
		if vec.IsList(t.Type) != vec.IsList(first.Type) || (t.Type.ID() == arrow.MAP) != (first.Type.ID() == arrow.MAP) ||
			!arrow.IsNested(t.Type.ID()) && !same {
			return nil, t.Position.Invalid("%s cannot mix %s with %s", operator, first, t)
		}
	}
	if same {
		return first.Type, nil
	} else if !vec.IsList(first.Type) {
		return structType(operator, terms)
	}
	var items []Term
	for _, t := range terms {
		items = append(items, t.members().terms...)
	}
	item, err := memberType(operator, items)
	if err != nil {
		return nil, err
	} else if entry := vec.Children(item); first.Type.ID() == arrow.MAP {
		return arrow.MapOf(entry[0].Type, entry[1].Type), nil
	}
	return arrow.ListOf(item), nil
}

// maxStructCells bounds the structs that are mixed, times their distinct fields.
const maxStructCells = 1_000_000

func structType(operator string, terms []Term) (_ arrow.DataType, err error) {
	var fields []arrow.Field
	var values [][]Term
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
	if len(fields)*len(terms) > maxStructCells {
		return nil, terms[0].Position.Invalid("%s of %d structs with %d different fields is too large", operator, len(terms), len(fields))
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
func memberType(operator string, terms []Term) (arrow.DataType, error) {
	typed := withTypes(terms)
	if len(typed) > 0 && !slices.ContainsFunc(typed, func(t Term) bool { return t.Kind() != value.KindOpaque }) {
		return nestedType(operator, typed)
	}
	_, typ, err := unify(operator, terms)
	return typ, err
}

// castParts builds a value of a nested type from the parts of t.
func castParts(t Term, to arrow.DataType) (_ Term, err error) {
	p, at, fields := *t.parts, t.Position, vec.Children(to)
	if to.ID() == arrow.MAP {
		p = p.entries(at)
	}
	if !arrow.IsNested(to.ID()) || vec.IsList(to) != (p.names == nil) {
		return Term{}, at.Invalid("cannot convert %s to %s", t, typeName(to))
	}
	terms := slices.Clone(p.terms)
	if p.names == nil {
		err = ConvertAll(terms, func(item Term) (Term, error) { return Storable(item, fields[0].Type) })
	} else {
		terms, _, err = castFields(p, to, at)
	}
	if err != nil {
		return Term{}, err
	}
	built, err := fold(&eval.Construction{Operands: evaluators(terms), Type: to, Position: at}, to, at, terms...)
	if t.Evaluator == nil && to.ID() != arrow.MAP {
		built.parts = t.parts
	}
	return built, err
}

// entries returns the entries of a map that was written as an object, as a list of pairs, or as a list of such entries.
func (p parts) entries(at syntax.Position) (entries parts) {
	for i, t := range p.terms {
		if p.names != nil {
			t = OfParts([]string{"key", "value"}, []Term{String(p.names[i], at), t}, at)
		} else if t.IsListLiteral() && len(t.parts.terms) == 2 {
			t = OfParts([]string{"key", "value"}, t.parts.terms, t.Position)
		}
		entries.terms = append(entries.terms, t)
	}
	return entries
}

// castFields returns the value of each field of a struct type, from the part of that name or else
// NULL. It also returns which part that was, or -1. A part that has no field is an error.
func castFields(p parts, to arrow.DataType, at syntax.Position) (terms []Term, sources []int, err error) {
	fields := vec.Children(to)
	targets, err := cast.MatchNames(p.names, vec.Names(fields))
	if err != nil {
		return nil, nil, at.Wrap(err)
	}
	for _, field := range fields {
		terms, sources = append(terms, Null(field.Type, at)), append(sources, -1)
	}
	for i, target := range targets {
		if target < 0 && slices.ContainsFunc(p.names[:i], func(name string) bool { return cast.FoldName(name) == cast.FoldName(p.names[i]) }) {
			return nil, nil, at.Invalid("the field %q is given twice", p.names[i])
		} else if target < 0 {
			return nil, nil, at.Wrap(fault.Unknown("field", p.names[i], vec.Names(fields)))
		} else if terms[target], err = Storable(p.terms[i], fields[target].Type); err != nil {
			return nil, nil, err
		}
		sources[target] = i
	}
	return terms, sources, nil
}
