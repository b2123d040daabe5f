package feed

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/changes"
	"flightd/internal/column"
	"flightd/internal/conform/cast"
	"flightd/internal/conform/evolve"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// firstOwnID is far above the id of any column of a table.
const firstOwnID = math.MaxInt32 - 2

// ownColumns are the columns that the feed adds to a table's.
var ownColumns = []snapshot.Column{
	{ID: firstOwnID, Field: arrow.Field{Name: "_change_type", Type: arrow.BinaryTypes.String}},
	{ID: firstOwnID + 1, Field: arrow.Field{Name: "_commit_version", Type: arrow.PrimitiveTypes.Int64}},
	{ID: firstOwnID + 2, Field: arrow.Field{Name: "_commit_timestamp", Type: arrow.FixedWidthTypes.Timestamp_us}},
}

func isOwn(f column.Field) bool { return f.ID >= firstOwnID }

// ownValues returns one row with the values of ownColumns.
func ownValues(kind changes.Kind, version *snapshot.Snapshot) []arrow.Array {
	name := kind.String()
	return []arrow.Array{
		vec.NewArray(vec.NewData(arrow.BinaryTypes.String, 1, nil, [][]byte{vec.Raw([]int32{0, int32(len(name))}), []byte(name)})),
		vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, []int64{version.Version}),
		vec.NewFixed(arrow.FixedWidthTypes.Timestamp_us, nil, []int64{version.Time.UnixMicro()}),
	}
}

// feedSchema returns the columns in which changes are given, from those of the last version and those that
// restores have undone since the first.
func feedSchema(last *snapshot.Schema, undone []*snapshot.Schema) *snapshot.Schema {
	columns := slices.Clone(last.Columns)
	for i, c := range columns {
		for _, earlier := range undone {
			// Rows that were written after a widening may not fit the type that a restore has brought back.
			if at, ok := earlier.Index(c.ID); ok {
				c = evolve.Widest(c, earlier.Columns[at])
			}
		}
		// Rows from before a column was added have no value for it.
		c.Field.Name, c.Field.Nullable = freeName(columns[i].Field.Name, columns), true
		columns[i] = c
	}
	return snapshot.NewSchema(append(columns, ownColumns...), last.Metadata)
}

// freeName returns a column's name or, if the feed needs that, the name with underscores before it.
func freeName(name string, table []snapshot.Column) string {
	sameName := func(c snapshot.Column) bool { return cast.FoldName(c.Field.Name) == cast.FoldName(name) }
	if slices.ContainsFunc(ownColumns, sameName) {
		for name = "_" + name; slices.ContainsFunc(table, sameName); {
			name = "_" + name
		}
	}
	return name
}

// withOwnColumns returns the names of the columns to send, or nil for all. Unless any of the feed's own is named, they all follow.
func withOwnColumns(names []string) []string {
	own := snapshot.NewSchema(ownColumns, arrow.Metadata{})
	if names == nil || slices.ContainsFunc(names, func(name string) bool { _, err := own.Find(name); return err == nil }) {
		return names
	}
	return slices.Concat(names, own.Names())
}

// keepsColumns reports whether an edit leaves some columns as they are: their names, types and ordered categories.
func keepsColumns(c changes.Change, fields []column.Field) bool {
	before, after := c.Before.Schema, c.After.Schema
	return before == after || !slices.ContainsFunc(fields, func(f column.Field) bool {
		i, had := before.Index(f.ID)
		j, has := after.Index(f.ID)
		if !had || !has {
			return had
		}
		was, is := before.Columns[i].Field, after.Columns[j].Field
		return was.Name != is.Name || !arrow.TypeEqual(was.Type, is.Type) || !before.Holds(after.Fields()[j]) ||
			!before.Fields()[i].Order.Equal(after.Fields()[j].Order)
	})
}
