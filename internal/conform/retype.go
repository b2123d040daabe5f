package conform

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/snapshot"
)

// Retype undoes pandas' guess that an empty column is float64. Where the stream has something
// other than numbers for such a column and it is still unused, a new column of type null takes
// its place, to adopt the stream's type. It has a new id, so old files need no rewrite.
// Retype returns the ids that it replaced and, if there are none, the table itself.
func Retype(table *snapshot.Schema, sent *arrow.Schema, unused func(id int32) bool, newID func() int32) (*snapshot.Schema, []int32, error) {
	targets, _ := match(names(sent.Fields()), table.Names()) // NewIntake reports a mismatch.
	var replaced []int32
	for i, target := range targets {
		t := valueType(sent.Field(i).Type)
		if target < 0 || t.ID() == arrow.NULL || isNumber(t) {
			continue
		}
		old := table.Columns[target]
		if !mayBeGuessed(table, old) || !unused(old.ID) {
			continue
		}
		rest := snapshot.NewSchema(slices.Delete(slices.Clone(table.Columns), target, target+1), table.Metadata)
		grown, err := AddColumns(rest, []arrow.Field{{Name: old.Field.Name, Type: arrow.Null}}, newID)
		if err != nil {
			return nil, nil, err
		}
		fresh := grown.Columns[len(rest.Columns)]
		table = snapshot.NewSchema(slices.Insert(slices.Clone(rest.Columns), target, fresh), withID(table.Metadata, old.ID, fresh.ID))
		replaced = append(replaced, old.ID)
	}
	return table, replaced, nil
}

// mayBeGuessed reports whether a column has the dtype that pandas gives to an empty one.
func mayBeGuessed(table *snapshot.Schema, column snapshot.Column) bool {
	if column.Field.Type.ID() != arrow.FLOAT64 || !column.Field.Nullable {
		return false
	}
	f := readFrame(table.Metadata)
	return f != nil && slices.ContainsFunc(f.Columns, func(c frameColumn) bool { return c.ID == column.ID && c.NumpyType == "float64" })
}

// withID moves a column's entry in the pandas metadata to another id.
func withID(metadata arrow.Metadata, from, to int32) arrow.Metadata {
	f := readFrame(metadata)
	for i := range f.Columns {
		if f.Columns[i].ID == from {
			f.Columns[i].ID = to
		}
	}
	return f.writeTo(metadata)
}
