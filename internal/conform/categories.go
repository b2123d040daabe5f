package conform

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// Every scan sends a column's categories whole, in one message, so there are limits to them.
const (
	maxCategories    = 1 << 16
	maxCategoryBytes = 2 << 20
)

// categories follows a dictionary column as values join it.
type categories struct {
	column snapshot.Column
	ids    valueSet // INVARIANT: it is nil, or numbers column.Categories.
	begun  bool     // whether any values have joined
}

func newCategories(column snapshot.Column) *categories {
	return &categories{column: column}
}

// join adds the new ones among some plain values. They go to the end, unless both they and the
// column are ordered. After an error the categories are of no further use.
func (c *categories) join(values arrow.ArrayData, ordered bool) error {
	known := c.column.Categories
	if known == nil {
		return nil
	}
	// Numbering all the categories costs far more than an upload of a few rows does.
	var rows []int32
	if ordered = ordered && isOrdered(c.column.Field.Type); !c.begun && !ordered && values.Len() < known.Len()/4 {
		rows = NewDifference(values).Subtract(known.Data()).Rows()
	} else {
		if c.ids == nil {
			c.ids = newValueSet(known)
		}
		rows = c.ids.add(values, maxCategories)
	}
	c.begun = true
	all := known
	if len(rows) > 0 {
		all = vec.Concat([]arrow.Array{known, vec.Take(array.MakeFromData(values), rows)})
	}
	if all.Len() > maxCategories || vec.Bytes(all) > maxCategoryBytes {
		return c.overflow()
	}
	if ordered {
		sent, _ := c.ids.find(values)
		order, err := c.interleave(sent)
		if err != nil {
			return err
		}
		if !slices.IsSorted(order) {
			all = vec.Take(all, order)
			c.ids = newValueSet(all)
		}
	}
	if all != known {
		c.set(all, all.Len())
	}
	return nil
}

// interleave orders all ids so that the known ones and the sent ones both keep their order. A new
// value goes just before the next known value that was sent, or else to the end.
func (c *categories) interleave(sent []int32) ([]int32, error) {
	known := c.column.Categories
	var order, waiting []int32
	next, seen := int32(0), make([]bool, len(c.ids))
	for _, id := range sent {
		if id == nullID || seen[id] {
			continue
		}
		seen[id] = true
		switch {
		case int(id) >= known.Len():
			waiting = append(waiting, id)
		case id < next:
			return nil, fault.Invalid("column %q is ordered with %s before %s, but the reverse was sent; "+
				"reorder the categories, or send plain values",
				c.column.Field.Name, show(known.Data(), int(id)), show(known.Data(), int(next-1)))
		default:
			order = append(append(appendRange(order, next, id), waiting...), id)
			next, waiting = id+1, nil
		}
	}
	return append(appendRange(order, next, int32(known.Len())), waiting...), nil
}

func appendRange(dst []int32, from, to int32) []int32 {
	for i := from; i < to; i++ {
		dst = append(dst, i)
	}
	return dst
}

// overflow gives up the categories. Clients join the batches' dictionaries, which takes wide indices.
func (c *categories) overflow() error {
	if isOrdered(c.column.Field.Type) {
		return fault.Exhausted("column %q would have over %d ordered categories, or %d MiB of them; "+
			"make the column unordered or plain (in a table that exists, overwrite with replace_schema)", c.column.Field.Name, maxCategories, maxCategoryBytes>>20)
	}
	c.ids = nil
	c.set(nil, math.MaxInt32)
	return nil
}

func (c *categories) set(values arrow.Array, count int) {
	field := &c.column.Field
	field.Type = withCapacity(field.Type.(*arrow.DictionaryType), count)
	field.Metadata = withEnumValues(field.Metadata, values)
	c.column.Categories = values
}

func isOrdered(t arrow.DataType) bool {
	dictionary, ok := t.(*arrow.DictionaryType)
	return ok && dictionary.Ordered
}

// capacity returns how many values an index type can number.
func capacity(index arrow.DataType) int {
	bits := 8 * vec.Width(index)
	switch {
	case bits >= 32:
		return math.MaxInt32
	case arrow.IsSignedInteger(index.ID()):
		return 1 << (bits - 1)
	}
	return 1 << bits
}

// withCapacity widens t's indices, if they cannot number count values.
func withCapacity(t *arrow.DictionaryType, count int) *arrow.DictionaryType {
	choices := []arrow.DataType{t.IndexType, arrow.PrimitiveTypes.Int16, arrow.PrimitiveTypes.Int32}
	if arrow.IsUnsignedInteger(t.IndexType.ID()) {
		choices = []arrow.DataType{t.IndexType, arrow.PrimitiveTypes.Uint16, arrow.PrimitiveTypes.Uint32}
	}
	wider := *t
	wider.IndexType = choices[slices.IndexFunc(choices, func(index arrow.DataType) bool { return capacity(index) >= count })]
	return &wider
}
