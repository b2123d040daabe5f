package term

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/expr/eval"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/vector"
	"flightd/internal/fault"
	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// Field binds (t).name.
func Field(t Term, name string, at syntax.Position) (Term, error) {
	if t.Kind() == value.KindNull {
		return t, nil
	} else if t.Type.ID() != arrow.STRUCT {
		return Term{}, at.Invalid("%s has no field %q: it is not a struct", t, name)
	}
	fields := vec.Children(t.Type)
	i, err := fault.Lookup("field", name, vec.Names(fields))
	if err != nil {
		return Term{}, at.Wrap(err)
	}
	return t.ApplyLoop(fields[i].Type, at, nil, vector.Field(i))
}

// Subscript binds t[index].
func Subscript(t, index Term, at syntax.Position) (_ Term, err error) {
	switch typ := t.Type.(type) {
	case *arrow.NullType:
		return t, nil
	case *arrow.StructType:
		if name, fixed := index.Constant(); fixed && index.Kind() == value.KindString && !name.IsNull() {
			return Field(t, name.Text(), at)
		}
		return Term{}, index.Position.Invalid("a struct takes the name of a field, as in s['name'] or s.name")
	case *arrow.MapType:
		return search(t, typ.KeyType(), index, typ.ItemType(), at)
	case arrow.ListLikeType:
		if index, err = index.CoerceTo(IntegerType); err != nil {
			return Term{}, err
		} else if index.Kind() != value.KindInteger && index.Kind() != value.KindNull {
			return Term{}, index.Position.Invalid("a position in a list is an integer, not %s", index)
		}
		return applyBinaryLoop(t, index, typ.Elem(), at, nil, vector.Element)
	}
	return Term{}, at.Invalid("[…] takes a list, a map or a struct, not %s", t)
}

// ListContains binds list_contains(list, t). It ignores the NULLs in the list.
func ListContains(list, t Term, at syntax.Position) (Term, error) {
	_, fixed := list.Constant()
	switch {
	case list.Kind() == value.KindNull:
		return Null(BooleanType, at), nil
	case !vec.IsList(list.Type) || list.Type.ID() == arrow.MAP:
		return Term{}, list.Position.Invalid("list_contains takes a list, not %s", list)
	case !fixed || list.IsNull():
		return search(list, vec.Children(list.Type)[0].Type, t, BooleanType, at)
	}
	// A constant list is a set, and can skip files.
	items := list.constantItems()
	if list.parts != nil && items.DataType().ID() == arrow.STRING && t.Kind() != value.KindNull && t.Kind() != value.KindOpaque {
		typed, err := castParts(list, arrow.ListOf(t.Type)) // String literals take the type that they meet.
		if err != nil {
			return Term{}, err
		}
		items = typed.constantItems()
	}
	t, values, _, err := alignItems(t, items, at)
	if err != nil {
		return Term{}, err
	}
	return inValues(t, slices.DeleteFunc(values, value.Value.IsNull), at)
}

// constantItems returns the items of a constant list that is not NULL.
func (t Term) constantItems() arrow.Array {
	return vec.NewArray(vec.ListsOf(t.Evaluator.(*eval.Constant).Nested.Data()).Items)
}

// search binds a look-up of t among the keys of a map, or the items of a list. Those have the type keys.
func search(list Term, keys arrow.DataType, t Term, typ arrow.DataType, at syntax.Position) (Term, error) {
	key, t, err := align(itemTerm(keys, at), t, at)
	if err != nil || t.IsNull() {
		return Null(typ, at), err
	}
	s := &eval.Searching{List: list.Evaluator, Wanted: t.Evaluator, Equal: comparisonOf(key, predicate.Equal, t, at), IsMap: list.Type.ID() == arrow.MAP}
	return fold(s, typ, at, list, t)
}

func itemTerm(t arrow.DataType, at syntax.Position) Term {
	return Term{Evaluator: eval.Item{}, Type: t, Position: at}
}

// castNested converts a list, map or struct to another type of them. Fields go by their names.
func castNested(t Term, to arrow.DataType, at syntax.Position) (_ Term, err error) {
	switch {
	case t.parts != nil:
		return castParts(t, to)
	case arrow.TypeEqual(t.Type, to):
		return t, nil
	case !arrow.IsNested(t.Type.ID()) || !arrow.IsNested(to.ID()) || vec.IsList(t.Type) != vec.IsList(to):
		return Term{}, at.Invalid("cannot convert %s to %s", t, typeName(to))
	}
	p, c := t.members(), &eval.NestedCast{Operand: t.Evaluator, From: t.Type, To: to, Position: at, Sources: []int{0}}
	if vec.IsList(to) {
		p.terms[0], err = Storable(p.terms[0], vec.Children(to)[0].Type)
	} else {
		p.terms, c.Sources, err = castFields(p, to, at)
	}
	if err != nil {
		return Term{}, err
	}
	for _, member := range p.terms {
		c.Members = append(c.Members, eval.NewProgram(member.Evaluator))
	}
	return fold(c, to, at, t)
}
