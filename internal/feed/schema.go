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

// replacedSchema is a schema that a restore, a replacement or an overwrite did away with. Unlike other changes,
// those may leave a column unable to hold or to order its earlier values.
type replacedSchema struct {
	*snapshot.Schema
	// undone is set for a restore that changed the columns.
	undone bool
}

func appendReplaced(all []replacedSchema, c changes.Change) []replacedSchema {
	if c.Before.Schema == c.After.Schema || !slices.Contains([]snapshot.Operation{snapshot.Restore, snapshot.Replace, snapshot.Overwrite}, c.Operation) {
		return all
	}
	return append(all, replacedSchema{c.Before.Schema, c.Operation == snapshot.Restore && c.ChangesColumns(c.Before)})
}

// feedSchema returns the columns in which changes are given, from those of the last version and those that
// were replaced since the first.
func feedSchema(last *snapshot.Schema, replaced []replacedSchema) *snapshot.Schema {
	columns := slices.Clone(last.Columns)
	for i, c := range columns {
		for _, earlier := range slices.Backward(replaced) {
			at, ok := earlier.Index(c.ID)
			if !ok {
				continue
			}
			// Rows that were written after a widening may not fit the type that a restore has brought back.
			if earlier.undone {
				c = evolve.Widest(c, earlier.Columns[at])
			}
			c = evolve.Covering(c, earlier.Columns[at])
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
