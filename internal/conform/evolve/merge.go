package evolve

import (
	"cmp"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"flightd/internal/conform/cast"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// typeMerger changes a field as little as it must to hold another's values. A null type adopts
// the other's, and a map stays sorted only if both are.
type typeMerger struct {
	// leaf picks the type where the two have no children in common.
	leaf func(have, other arrow.DataType) arrow.DataType
}

func widerLeaf(have, other arrow.DataType) arrow.DataType {
	if vec.CanWiden(have, other) {
		return other
	}
	return have
}

func (e typeMerger) column(have, other arrow.Field) arrow.Field {
	switch {
	case vec.ValueType(other.Type).ID() == arrow.NULL:
	case vec.ValueType(have.Type).ID() == arrow.NULL:
		have.Type, have.Metadata = other.Type, vec.WithComment(other, cmp.Or(vec.Comment(have), vec.Comment(other))).Metadata
	case extensionOf(have) != "": // Its storage type is part of its meaning.
	case have.Type.ID() == arrow.DICTIONARY:
		dictionary := *have.Type.(*arrow.DictionaryType)
		dictionary.ValueType = e.values(dictionary.ValueType, vec.ValueType(other.Type))
		if cast.CanBeCategory(dictionary.ValueType) {
			have.Type = &dictionary
		}
	default:
		have.Type = e.values(have.Type, vec.ValueType(other.Type))
	}
	return have
}

func (e typeMerger) values(have, other arrow.DataType) arrow.DataType {
	fields, others := vec.Children(have), vec.Children(other)
	switch {
	case vec.IsList(have) && vec.IsList(other):
		fields[0] = e.child(fields[0], others[0])
	case have.ID() == arrow.STRUCT && other.ID() == arrow.STRUCT:
		targets, _ := cast.MatchNames(vec.Names(others), vec.Names(fields)) // The cast reports a mismatch.
		for i, target := range targets {
			if target >= 0 {
				fields[target] = e.child(fields[target], others[i])
			}
		}
	default:
		return e.leaf(have, other)
	}
	merged := vec.WithChildren(have, fields)
	sent, isMap := other.(*arrow.MapType)
	if m, ok := merged.(*arrow.MapType); ok && (!isMap || !sent.KeysSorted) {
		unsorted := *m
		unsorted.KeysSorted = false
		return &unsorted
	}
	return merged
}

// child is column for a nested field. A nested dictionary keeps no categories, so its indices must
// be wide enough for the items of any one row of the other type.
func (e typeMerger) child(have, other arrow.Field) arrow.Field {
	field := e.column(have, other)
	dictionary, ok := field.Type.(*arrow.DictionaryType)
	if !ok || dictionary.Ordered || other.Type.ID() == arrow.NULL {
		return field
	}
	needed := vec.IndexCapacity(arrow.PrimitiveTypes.Int32)
	if sent, ok := other.Type.(*arrow.DictionaryType); ok {
		needed = vec.IndexCapacity(sent.IndexType)
	}
	field.Type = vec.WithIndexCapacity(dictionary, needed)
	return field
}

// Adapt returns a column as a stream with this field leaves it. Its types stay, except that a
// null type adopts the stream's, a map may become unsorted, and nested dictionaries may widen.
func Adapt(column snapshot.Column, sent arrow.Field) (snapshot.Column, error) {
	if err := checkExtensions(column.Field, sent); err != nil {
		return column, err
	}
	keep := func(have, _ arrow.DataType) arrow.DataType { return have }
	return withField(column, typeMerger{leaf: keep}.column(column.Field, sent))
}

// Merge joins two transactions' changes to one column. The result has current's id and names, and a
// type that the files of both widen to.
func Merge(current, written snapshot.Column) (merged snapshot.Column, changed bool, err error) {
	field := typeMerger{leaf: widerLeaf}.column(current.Field, written.Field)
	field.Nullable = field.Nullable || written.Field.Nullable
	plain := vec.Plain(field.Type)
	if !vec.CanWiden(written.Plain().Type, plain) || checkExtensions(field, written.Field) != nil {
		return current, false, fault.Conflict("column %q became %s while this transaction wrote it as %s; run it again",
			field.Name, current.Field.Type, written.Field.Type)
	}
	if merged, err = withField(current, field); err != nil {
		return current, false, err
	}
	if merged.Categories != nil && written.Field.Type.ID() == arrow.DICTIONARY {
		known := NewCategories(merged)
		if written.Categories == nil {
			err = known.overflow()
		} else if written.Categories, err = cast.Widen(written.Categories, plain, field.Name); err == nil {
			err = known.Join(written.Categories.Data(), value.IsOrdered(written.Field.Type))
		}
		if err != nil {
			return current, false, err
		}
		merged = known.Column
	}
	if SameColumn(current, merged) {
		return current, false, nil
	}
	return merged, true, nil
}

// SameColumn reports whether two versions of a column have the same field, lineage and categories. It compares
// the categories' pointers, as they are replaced only when they change.
func SameColumn(a, b snapshot.Column) bool {
	return a.Categories == b.Categories && a.Field.Equal(b.Field) && a.Lineage.Equal(b.Lineage)
}

// checkExtensions refuses values that would change their meaning, such as pandas periods of
// another frequency. Bare storage values may go into an extension type, and the reverse.
func checkExtensions(have, sent arrow.Field) error {
	if a, b := extensionOf(have), extensionOf(sent); a != "" && b != "" && a != b {
		return fault.Invalid("%q has the extension type %s, but the table's is %s; convert it first", sent.Name, b, a)
	}
	fields, others := vec.Children(have.Type), vec.Children(sent.Type)
	if vec.IsList(have.Type) && vec.IsList(sent.Type) {
		others[0].Name, fields[0].Name = sent.Name, sent.Name
	}
	targets, _ := cast.MatchNames(vec.Names(others), vec.Names(fields))
	for i, target := range targets {
		if target < 0 {
			continue
		}
		if err := checkExtensions(fields[target], others[i]); err != nil {
			return err
		}
	}
	return nil
}

// extensionOf returns a field's extension type and its parameters, or "" if it has none.
func extensionOf(field arrow.Field) string {
	name, ok := field.Metadata.GetValue(ipc.ExtensionTypeKeyName)
	if !ok {
		return ""
	}
	parameters, _ := field.Metadata.GetValue(ipc.ExtensionMetadataKeyName)
	return name + strings.TrimSuffix(strings.Join(strings.Fields(parameters), ""), "{}")
}

// Unite returns one field for the values of two. Where neither type holds all of the other's
// values it has the first's, and a cast then checks each value.
func Unite(first, other arrow.Field) (arrow.Field, error) {
	united := typeMerger{leaf: unitedLeaf}.child(first, other)
	united.Nullable = first.Nullable || other.Nullable
	a, isDictionary := united.Type.(*arrow.DictionaryType)
	if b, ok := other.Type.(*arrow.DictionaryType); isDictionary && ok {
		united.Type = vec.WithIndexCapacity(a, vec.IndexCapacity(b.IndexType))
	} else if isDictionary && other.Type.ID() != arrow.NULL {
		united.Type = a.ValueType // Plain values say nothing of the categories' order.
	}
	if err := checkExtensions(first, other); err != nil {
		return united, fault.Invalid("column %q has two different extension types", first.Name)
	}
	return united, nil
}

// unitedLeaf takes floats over integers, which pandas turns into floats wherever one is missing.
func unitedLeaf(have, other arrow.DataType) arrow.DataType {
	if arrow.IsInteger(have.ID()) && other.ID() == arrow.FLOAT64 {
		return other
	}
	return widerLeaf(have, other)
}
