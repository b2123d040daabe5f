package evolve

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform/cast"
	"flightd/internal/conform/dataframe"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
)

const maxColumns = 1 << 15

func checkWidth(columns int) error {
	if columns > maxColumns {
		return fault.Exhausted("a table may have %d columns, and this one would have %d", maxColumns, columns)
	}
	return nil
}

// NewSchema returns the schema of a new table. Ids from newID count up from 1.
func NewSchema(sent *arrow.Schema, newID func() int32) (*snapshot.Schema, error) {
	return Replace(snapshot.NewSchema(nil, arrow.Metadata{}), sent, newID)
}

// Replace is NewSchema for a table that exists: a column of the same name and plain type keeps
// its id, physical name and lineage.
func Replace(table *snapshot.Schema, sent *arrow.Schema, newID func() int32) (*snapshot.Schema, error) {
	pandas := dataframe.ReadPandas(sent.Metadata())
	fields, _, err := pandas.DataFields(sent, nil)
	if err != nil {
		return nil, err
	}
	if err := checkWidth(len(fields)); err != nil {
		return nil, err
	}
	old := make(map[string]snapshot.Column, len(table.Columns))
	for _, column := range table.Columns {
		old[column.Field.Name] = column
	}
	columns, taken := make([]snapshot.Column, len(fields)), physicalNames{}
	var fresh []int
	for i, field := range fields {
		if columns[i], err = newColumn(field); err != nil {
			return nil, err
		}
		if kept, ok := old[field.Name]; ok && arrow.TypeEqual(kept.Plain().Type, vec.Plain(field.Type)) {
			columns[i].ID, columns[i].Physical = kept.ID, kept.Physical
			columns[i].Lineage, columns[i].Reshaped = kept.Lineage, kept.Reshaped
			taken[cast.FoldName(kept.Physical)] = true
		} else {
			fresh = append(fresh, i)
		}
	}
	for _, i := range fresh {
		columns[i].ID = newID()
		columns[i].Physical = taken.assign(fields[i].Name, columns[i].ID)
	}
	return snapshot.NewSchema(columns, pandas.TableMetadata(sent.Metadata(), columns)), nil
}

// AddColumns returns the schema with more columns at its end, all nullable.
func AddColumns(table *snapshot.Schema, fields []arrow.Field, newID func() int32) (*snapshot.Schema, error) {
	if err := cast.CheckFields(fields); err != nil {
		return nil, err
	}
	ids := NewIDs(table, newID)
	if err := checkWidth(ids.used + len(fields)); err != nil {
		return nil, err
	}
	columns, taken, used := slices.Clone(table.Columns), physicalNames{}, map[string]bool{}
	for _, column := range columns {
		taken[cast.FoldName(column.Physical)], used[column.Field.Name] = true, true
	}
	for _, field := range fields {
		if used[field.Name] {
			return nil, fault.Invalid("the table already has a column %q", field.Name)
		}
		field.Nullable = true
		column, err := newColumn(field)
		if err != nil {
			return nil, err
		}
		column.ID, column.Physical = ids.next(field.Name, taken)
		columns = append(columns, column)
	}
	return snapshot.NewSchema(columns, table.Metadata), nil
}

// newColumn returns a column with no id or physical name.
func newColumn(field arrow.Field) (snapshot.Column, error) {
	return withField(snapshot.Column{Field: arrow.Field{Type: arrow.Null}}, field)
}

// withField gives a column a field whose plain type is the same or wider.
func withField(c snapshot.Column, field arrow.Field) (snapshot.Column, error) {
	// pyarrow sends a categorical of intervals or periods in a form that it cannot read back.
	if strings.HasPrefix(extensionOf(field), "pandas.") {
		field.Type = vec.ValueType(field.Type)
	}
	if hasUnknownOrder(vec.Children(field.Type)) {
		return c, fault.Invalid("column %q has an ordered dictionary inside a list or struct, "+
			"whose order cannot be stored; send it unordered, or as plain values", field.Name)
	}
	switch plain := vec.Plain(field.Type); {
	case field.Type.ID() != arrow.DICTIONARY:
		c.Categories = nil
	case c.Field.Type.ID() != arrow.DICTIONARY:
		c.Categories = dataframe.EnumValues(field)
		if c.Categories == nil {
			c.Categories = vec.Nulls(plain, 0)
		}
	case c.Categories != nil:
		categories, err := cast.Widen(c.Categories, plain, field.Name)
		if err != nil {
			return c, fmt.Errorf("%w, among its categories; choose a type that can", err)
		}
		c.Categories = categories
	}
	c.Field = field
	return c, nil
}

// hasUnknownOrder finds an ordered dictionary whose field does not list its values.
func hasUnknownOrder(fields []arrow.Field) bool {
	return slices.ContainsFunc(fields, func(f arrow.Field) bool {
		return value.IsOrdered(f.Type) && dataframe.EnumValues(f) == nil || hasUnknownOrder(vec.Children(f.Type))
	})
}

// IDs gives new columns and struct fields their ids and physical names.
type IDs struct {
	newID func() int32
	// used counts the ids that the table has.
	used int
}

// NewIDs returns the IDs for one change of a table.
func NewIDs(table *snapshot.Schema, newID func() int32) *IDs {
	ids := &IDs{newID, len(table.Columns)}
	for _, column := range table.Columns {
		ids.used += len(column.Lineage.AddedIDs())
	}
	return ids
}

func (ids *IDs) next(name string, taken physicalNames) (id int32, physical string) {
	// A gap in the ids may be something dropped that old files still hold under this name.
	if id, ids.used = ids.newID(), ids.used+1; int(id) != ids.used {
		taken[cast.FoldName(name)] = true
	}
	return id, taken.assign(name, id)
}

// physicalNames is the set of a schema's names in Parquet, folded.
type physicalNames map[string]bool

// assign returns a name that is not yet taken, and takes it.
func (taken physicalNames) assign(name string, id int32) string {
	for name == "" || taken[cast.FoldName(name)] {
		name = fmt.Sprintf("%s__c%d", name, id)
	}
	taken[cast.FoldName(name)] = true
	return name
}
