// Package snapshot holds the plain, immutable values that describe a table at one version,
// and the edits that lead from one version to the next.
package snapshot

import (
	"time"

	"flightd/internal/column"
	"flightd/internal/fault"
)

// MaxKeys is the most clustering keys that a table may have.
const MaxKeys = 4

// Definition is all of a table but its rows. It is immutable.
type Definition struct {
	Schema *Schema `cbor:"1,keyasint"`
	// ClusterBy holds the keys in the order that the user gave.
	ClusterBy []column.Leaf `cbor:"2,keyasint"`
	// PartitionBy holds column ids.
	PartitionBy []int32    `cbor:"3,keyasint"`
	Properties  Properties `cbor:"4,keyasint"`
	// ClusterByAuto says that the server chooses the keys and the cuts, from the table's filters. ClusterBy is then empty.
	ClusterByAuto bool `cbor:"5,keyasint,omitempty"`
}

// CheckLayout refuses AUTO with a curve, which has no cuts to choose.
func (d *Definition) CheckLayout() error {
	if d.ClusterByAuto && d.Properties.Layout != Tree {
		return fault.Invalid("CLUSTER BY AUTO chooses the cuts of a tree, and the layout %q has no cuts: set the property layout to %q, or name the keys",
			d.Properties.Layout, Tree)
	}
	return nil
}

// Keys returns the clustering keys under their present names and types.
func (d *Definition) Keys() []column.Column {
	keys := make([]column.Column, len(d.ClusterBy))
	for i, leaf := range d.ClusterBy {
		keys[i], _ = column.Of(d.Schema.Fields(), leaf) // A key cannot be dropped.
	}
	return keys
}

// PartitionFields returns the partition columns.
func (d *Definition) PartitionFields() []column.Field {
	fields := make([]column.Field, len(d.PartitionBy))
	for i, id := range d.PartitionBy {
		at, _ := d.Schema.Index(id) // A partition column cannot be dropped.
		fields[i] = d.Schema.Fields()[at]
	}
	return fields
}

// Snapshot is a table at one version. It is immutable and safe to share.
type Snapshot struct {
	Table   TableID
	Name    string
	Version int64
	Time    time.Time
	*Definition
	Totals Totals

	blocks Map[FileID, *fileBlock]
}

// Totals sums up a snapshot's files.
type Totals struct {
	Files, Groups, LiveRows, DeletedRows, Bytes int64
}

// Count adds a file to the totals, or with a sign of -1 takes it out.
func (t *Totals) Count(f *File, sign int64) {
	t.Files += sign
	t.Groups += sign * int64(f.Groups)
	t.LiveRows += sign * f.LiveRows()
	t.DeletedRows += sign * f.DeletedRows()
	t.Bytes += sign * f.Bytes
}

// Exists is false for the blank snapshot that a table's first edit applies to.
func (s *Snapshot) Exists() bool { return s.Definition != nil }

// WithSchema returns the definition with another schema, or itself if that is the same.
func (d *Definition) WithSchema(schema *Schema) *Definition {
	if schema == d.Schema {
		return d
	}
	next := *d
	next.Schema = schema
	return &next
}
