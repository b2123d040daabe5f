package evolve

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"flightd/internal/conform/cast"
	"flightd/internal/conform/dataframe"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// maxCategoryBytes bounds a column's categories, which every scan sends whole, in one message.
const maxCategoryBytes = 2 << 20

// Categories adds values to the categories of a dictionary column.
type Categories struct {
	// Column is the column with the categories so far.
	Column snapshot.Column
	ids    vec.ValueSet // INVARIANT: it is nil, or numbers Column.Categories.
	begun  bool         // whether Join has been called
}

// NewCategories starts from the column's own.
func NewCategories(column snapshot.Column) *Categories {
	return &Categories{Column: column}
}

// Join adds the new ones among some plain values. An ordered column takes new ones only if they are
// ordered too, as nothing else gives their place. After an error the categories are of no further use.
func (c *Categories) Join(values arrow.ArrayData, ordered bool) error {
	known := c.Column.Categories
	if known == nil {
		return nil
	}
	// Hashing all the categories would dominate a small upload, so a small first batch is hashed instead.
	var rows []int32
	if ordered = ordered && value.IsOrdered(c.Column.Field.Type); !c.begun && !ordered && values.Len() < known.Len()/4 {
		rows = vec.NewDifference(values).Subtract(known.Data()).Rows()
	} else {
		if c.ids == nil {
			c.ids = vec.NewValueSet(known)
		}
		rows = c.ids.Add(values, dataframe.MaxCategories)
	}
	c.begun = true
	all := known
	if len(rows) > 0 {
		all = vec.Concat([]arrow.Array{known, vec.Take(array.MakeFromData(values), rows)})
	}
	if all.Len() > dataframe.MaxCategories || vec.Bytes(all) > maxCategoryBytes {
		return c.overflow()
	}
	if ordered {
		sent, _ := c.ids.Find(values)
		order, err := c.interleave(sent)
		if err != nil {
			return err
		}
		if !slices.IsSorted(order) {
			all = vec.Take(all, order)
			c.ids = vec.NewValueSet(all)
		}
	} else if len(rows) > 0 && value.IsOrdered(c.Column.Field.Type) {
		return fault.Invalid("%s is not one of its ordered categories; to add it, append a pandas ordered categorical, "+
			"a Polars Enum or an ordered dictionary that lists it in its place", cast.FormatValue(values, int(rows[0])))
	}
	if all != known {
		c.set(all, all.Len())
	}
	return nil
}

// JoinAll is Join for the categories of another copy of the column, which are nil if they outgrew the limit.
func (c *Categories) JoinAll(categories arrow.Array) error {
	if categories == nil {
		return c.overflow()
	} else if !arrow.TypeEqual(categories.DataType(), c.Column.Categories.DataType()) {
		return fault.Invalid("its categories have another type")
	}
	return c.Join(categories.Data(), true)
}

// interleave orders all ids so that the known ones and the sent ones both keep their order. A new
// value goes just before the next known value that was sent, or else to the end.
func (c *Categories) interleave(sent []int32) ([]int32, error) {
	known := c.Column.Categories
	var order, waiting []int32
	next, seen := int32(0), make([]bool, len(c.ids))
	for _, id := range sent {
		if id == vec.NullID || seen[id] {
			continue
		}
		seen[id] = true
		switch {
		case int(id) >= known.Len():
			waiting = append(waiting, id)
		case id < next:
			return nil, fault.Invalid("column %q is ordered with %s before %s, but the reverse was sent; "+
				"reorder the categories, or send plain values",
				c.Column.Field.Name, cast.FormatValue(known.Data(), int(id)), cast.FormatValue(known.Data(), int(next-1)))
		default:
			order = append(append(vec.AppendRange(order, next, id), waiting...), id)
			next, waiting = id+1, nil
		}
	}
	return append(vec.AppendRange(order, next, int32(known.Len())), waiting...), nil
}

// overflow stops keeping categories, so that each batch of a scan gets its own dictionary. The
// indices become 32 bits wide, as clients join those dictionaries into one.
func (c *Categories) overflow() error {
	if value.IsOrdered(c.Column.Field.Type) {
		return fault.Exhausted("column %q would have over %d ordered categories, or %d MiB of them; "+
			"make the column unordered or plain (in a table that exists, overwrite with replace_schema)", c.Column.Field.Name, dataframe.MaxCategories, maxCategoryBytes>>20)
	}
	c.ids = nil
	c.set(nil, math.MaxInt32)
	return nil
}

func (c *Categories) set(values arrow.Array, count int) {
	field := &c.Column.Field
	field.Type = vec.WithIndexCapacity(field.Type.(*arrow.DictionaryType), count)
	field.Metadata = dataframe.WithEnumValues(field.Metadata, values)
	c.Column.Categories = values
}
