package expr

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/column"
	"flightd/internal/expr/syntax"
	"flightd/internal/expr/vector"
	"flightd/internal/fault"
	"flightd/internal/predicate"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// pathOf returns the name of the struct field of a column that n stands for, as (s).a and s['a']
// stand for s.a, or else nil. Unlike a computed field, that has statistics and categories.
func (b *binder) pathOf(n *syntax.Node) []syntax.Identifier {
	var name syntax.Identifier
	switch {
	case n.Kind == syntax.Name:
		return n.Path
	case n.Kind == syntax.Field:
		name = n.Path[0]
	case n.Kind == syntax.Subscript && n.Args[1].Kind == syntax.String:
		name.Text = n.Args[1].Text
	default:
		return nil
	}
	if path := b.pathOf(n.Args[0]); path != nil {
		if parent, err := column.Resolve(b.table, path); err == nil && parent.Type.ID() == arrow.STRUCT {
			return append(slices.Clip(path), name)
		}
	}
	return nil
}

// field binds (t).name.
func field(t term, name string, at position) (term, error) {
	if t.kind() == value.KindNull {
		return t, nil
	} else if t.typ.ID() != arrow.STRUCT {
		return term{}, at.invalid("%s has no field %q: it is not a struct", t, name)
	}
	fields := vec.Children(t.typ)
	i, err := fault.Lookup("field", name, vec.Names(fields))
	if err != nil {
		return term{}, at.wrap(err)
	}
	return t.applyLoop(fields[i].Type, at, nil, vector.Field(i))
}

// subscript binds t[index].
func subscript(t, index term, at position) (_ term, err error) {
	switch typ := t.typ.(type) {
	case *arrow.NullType:
		return t, nil
	case *arrow.StructType:
		if name, fixed := index.constant(); fixed && index.kind() == value.KindString && !name.IsNull() {
			return field(t, name.Text(), at)
		}
		return term{}, index.position.invalid("a struct takes the name of a field, as in s['name'] or s.name")
	case *arrow.MapType:
		return search(t, typ.KeyType(), index, typ.ItemType(), at)
	case arrow.ListLikeType:
		if index, err = index.coerceTo(integerType); err != nil {
			return term{}, err
		} else if index.kind() != value.KindInteger && index.kind() != value.KindNull {
			return term{}, index.position.invalid("a position in a list is an integer, not %s", index)
		}
		return applyBinaryLoop(t, index, typ.Elem(), at, nil, vector.Element)
	}
	return term{}, at.invalid("[…] takes a list, a map or a struct, not %s", t)
}

// lengthOfAny counts the items of a list or a map, or the characters of a string.
func lengthOfAny(c call) (_ term, err error) {
	if vec.IsList(c.args[0].typ) {
		return c.args[0].applyLoop(integerType, c.at, nil, vector.Length)
	} else if c.args[0], err = c.args[0].asArgument(c.name, 's'); err != nil {
		return term{}, err
	}
	return length(c)
}

// listContains binds list_contains(list, t). It ignores the NULLs in the list.
func listContains(list, t term, at position) (term, error) {
	_, fixed := list.constant()
	switch {
	case list.kind() == value.KindNull:
		return constantTerm(value.Value{}, booleanType, at), nil
	case !vec.IsList(list.typ) || list.typ.ID() == arrow.MAP:
		return term{}, list.position.invalid("list_contains takes a list, not %s", list)
	case !fixed || list.isNull():
		return search(list, vec.Children(list.typ)[0].Type, t, booleanType, at)
	}
	// A constant list is a set, and can skip files.
	items := vec.NewArray(vec.ListsOf(list.evaluator.(*constant).nested.Data()).Items)
	if list.parts != nil && items.DataType().ID() == arrow.STRING && t.kind() != value.KindNull && t.kind() != value.KindOpaque {
		typed, err := castParts(list, arrow.ListOf(t.typ)) // String literals take the type that they meet.
		if err != nil {
			return term{}, err
		}
		items = vec.NewArray(vec.ListsOf(typed.evaluator.(*constant).nested.Data()).Items)
	}
	t, values, _, err := alignItems(t, items, at)
	if err != nil {
		return term{}, err
	}
	return inValues(t, slices.DeleteFunc(values, value.Value.IsNull), at)
}

// search binds a look-up of t among the keys of a map, or the items of a list. Those have the type keys.
func search(list term, keys arrow.DataType, t term, typ arrow.DataType, at position) (term, error) {
	key, t, err := align(itemTerm(keys, at), t, at)
	if err != nil || t.isNull() {
		return constantTerm(value.Value{}, typ, at), err
	}
	s := &searching{list.evaluator, t.evaluator, comparisonOf(key, predicate.Equal, t, at), list.typ.ID() == arrow.MAP}
	return fold(s, typ, at, list, t)
}

// searching gives the value of a map's key, or whether a list has an item.
type searching struct {
	list, wanted evaluator
	equal        *comparison // Its left operand is a function of an item.
	isMap        bool
}

func (s *searching) children() []evaluator { return []evaluator{s.list, s.wanted} }

func (s *searching) eval(f *frame, rows []int32) (vector.Vector, error) {
	lists, err := f.eval(s.list, rows)
	if err != nil {
		return lists, err
	}
	wanted, err := f.eval(s.wanted, rows)
	if err != nil {
		return wanted, err
	}
	keys, starts, ends := f.Items(lists)
	var values arrow.Array
	if entries, ok := keys.(*array.Struct); ok && s.isMap {
		keys, values = entries.Field(0), entries.Field(1)
	}
	found, err := s.find(f, keys, starts, ends, wanted)
	if err != nil {
		return wanted, err
	} else if s.isMap {
		return f.GatherFound(values, found), nil
	}
	out := f.NewInts(len(rows))
	for i, row := range found {
		out[i] = int64(vec.Bit(row >= 0))
	}
	return vector.OfInts(out, 0, f.Either(f.Nulls(lists), f.Nulls(wanted))), nil
}

// find returns the row of the first key in each list that is wanted, or -1. It compares a chunk of keys at a time.
func (s *searching) find(f *frame, keys arrow.Array, starts, ends []int32, wanted vector.Vector) ([]int32, error) {
	found, rows, owners := f.NewRows(len(starts)), f.NewRows(chunkRows)[:0], f.NewRows(chunkRows)[:0]
	items := newFrame([]vec.Column{{Values: keys}})
	defer items.close()
	compareChunk := func() error {
		defer items.Release(items.Mark())
		v, err := items.eval(s.equal.left, rows)
		if err == nil {
			v, err = s.equal.combine(items, v, items.Take(wanted, owners))
		}
		if err != nil {
			return err
		}
		for i, equal := range items.holds(v, true) {
			if equal != 0 && found[owners[i]] < 0 {
				found[owners[i]] = rows[i]
			}
		}
		rows, owners = rows[:0], owners[:0]
		return nil
	}
	for list := range found {
		found[list] = -1
		for row := starts[list]; row < ends[list] && found[list] < 0; row++ {
			if rows, owners = append(rows, row), append(owners, int32(list)); len(rows) == chunkRows {
				if err := compareChunk(); err != nil {
					return nil, err
				}
			}
		}
	}
	if len(rows) == 0 {
		return found, nil
	}
	return found, compareChunk()
}
