package conform

import (
	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// evolution changes a field as little as it must to hold another's values. A null type adopts
// the other's, and a map stays sorted only if both are.
type evolution struct {
	// leaf picks the type where the two have no children in common.
	leaf func(have, other arrow.DataType) arrow.DataType
}

func keepLeaf(have, _ arrow.DataType) arrow.DataType { return have }

func widerLeaf(have, other arrow.DataType) arrow.DataType {
	if vec.CanWiden(have, other) {
		return other
	}
	return have
}

func (e evolution) column(have, other arrow.Field) arrow.Field {
	switch {
	case valueType(other.Type).ID() == arrow.NULL:
	case valueType(have.Type).ID() == arrow.NULL:
		have.Type, have.Metadata = other.Type, other.Metadata
	case extensionOf(have) != "": // Its storage type is part of its meaning.
	case have.Type.ID() == arrow.DICTIONARY:
		dictionary := *have.Type.(*arrow.DictionaryType)
		dictionary.ValueType = e.values(dictionary.ValueType, valueType(other.Type))
		if canBeCategory(dictionary.ValueType) {
			have.Type = &dictionary
		}
	default:
		have.Type = e.values(have.Type, valueType(other.Type))
	}
	return have
}

func (e evolution) values(have, other arrow.DataType) arrow.DataType {
	fields, others := children(have), children(other)
	switch {
	case isList(have) && isList(other):
		fields[0] = e.child(fields[0], others[0])
	case have.ID() == arrow.STRUCT && other.ID() == arrow.STRUCT:
		targets, _ := match(names(others), names(fields)) // The cast reports a mismatch.
		for i, target := range targets {
			if target >= 0 {
				fields[target] = e.child(fields[target], others[i])
			}
		}
	default:
		return e.leaf(have, other)
	}
	evolved := withChildren(have, fields)
	if m, ok := evolved.(*arrow.MapType); ok {
		sent, isMap := other.(*arrow.MapType)
		m.KeysSorted = m.KeysSorted && isMap && sent.KeysSorted
	}
	return evolved
}

// child also widens a dictionary's indices. A nested dictionary has no categories to count, but
// must be able to hold the items of any one row that the other type can.
func (e evolution) child(have, other arrow.Field) arrow.Field {
	field := e.column(have, other)
	dictionary, ok := field.Type.(*arrow.DictionaryType)
	if !ok || dictionary.Ordered || other.Type.ID() == arrow.NULL {
		return field
	}
	needed := capacity(arrow.PrimitiveTypes.Int32)
	if sent, ok := other.Type.(*arrow.DictionaryType); ok {
		needed = capacity(sent.IndexType)
	}
	field.Type = withCapacity(dictionary, needed)
	return field
}

// Merge joins two jobs' changes to one column. The result has current's id and names, and a
// type that both jobs' files widen to.
func Merge(current, written snapshot.Column) (merged snapshot.Column, changed bool, err error) {
	field := evolution{leaf: widerLeaf}.column(current.Field, written.Field)
	field.Nullable = field.Nullable || written.Field.Nullable
	plain := vec.Plain(field.Type)
	if !vec.CanWiden(written.Plain().Type, plain) || checkExtensions(field, written.Field) != nil {
		return current, false, fault.Conflict("column %q became %s while this job wrote it as %s; run the job again",
			field.Name, current.Field.Type, written.Field.Type)
	}
	if merged, err = withField(current, field); err != nil {
		return current, false, err
	}
	if merged.Categories != nil && written.Field.Type.ID() == arrow.DICTIONARY {
		known := newCategories(merged)
		if written.Categories != nil {
			err = known.join(vec.Widen(written.Categories, plain).Data(), isOrdered(written.Field.Type))
		} else {
			err = known.overflow()
		}
		if err != nil {
			return current, false, err
		}
		merged = known.column
	}
	if sameColumn(current, merged) {
		return current, false, nil
	}
	return merged, true, nil
}

// sameColumn relies on categories being replaced only when they change.
func sameColumn(a, b snapshot.Column) bool {
	return a.Categories == b.Categories && a.Field.Equal(b.Field)
}

// checkExtensions refuses values that would change their meaning, such as pandas periods of
// another frequency. Bare storage values may go into an extension type, and the reverse.
func checkExtensions(have, sent arrow.Field) error {
	if a, b := extensionOf(have), extensionOf(sent); a != "" && b != "" && a != b {
		return fault.Invalid("%q has the extension type %s, but the table's is %s; convert it first", sent.Name, b, a)
	}
	fields, others := children(have.Type), children(sent.Type)
	if isList(have.Type) && isList(sent.Type) {
		others[0].Name, fields[0].Name = sent.Name, sent.Name
	}
	targets, _ := match(names(others), names(fields))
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
