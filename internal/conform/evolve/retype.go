package evolve

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform/cast"
	"flightd/internal/conform/dataframe"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// Retype undoes pandas' guess that an empty column is float64. Where the stream has something
// other than numbers for such a column and it is still unused, a new column of type null takes
// its place, to adopt the stream's type. It has a new id, so old files need no rewrite.
// Retype returns the ids that it replaced and, if there are none, the table itself.
func Retype(table *snapshot.Schema, sent *arrow.Schema, unused func(id int32) bool, newID func() int32) (*snapshot.Schema, []int32, error) {
	targets, _ := cast.MatchNames(vec.Names(sent.Fields()), table.Names()) // The upload's own match reports a mismatch.
	var replaced []int32
	for i, target := range targets {
		t := vec.ValueType(sent.Field(i).Type)
		if target < 0 || t.ID() == arrow.NULL || cast.IsNumber(t) {
			continue
		}
		old := table.Columns[target]
		if !dataframe.MayBeGuessed(table, old) || !unused(old.ID) {
			continue
		}
		rest := snapshot.NewSchema(slices.Delete(slices.Clone(table.Columns), target, target+1), table.Metadata)
		untyped := vec.WithComment(arrow.Field{Name: old.Field.Name, Type: arrow.Null}, vec.Comment(old.Field))
		grown, err := AddColumns(rest, []arrow.Field{untyped}, newID)
		if err != nil {
			return nil, nil, err
		}
		fresh := grown.Columns[len(rest.Columns)]
		table = snapshot.NewSchema(slices.Insert(slices.Clone(rest.Columns), target, fresh), dataframe.WithColumnID(table.Metadata, old.ID, fresh.ID))
		replaced = append(replaced, old.ID)
	}
	return table, replaced, nil
}
