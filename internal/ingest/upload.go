// Package ingest turns a stream of record batches into data files that suit a table.
package ingest

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/column"
	"flightd/internal/conform"
	"flightd/internal/conform/evolve"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/scan"
)

// Options says how a stream may change its table.
type Options struct {
	AddColumns, ReplaceSchema bool
	// NewTable applies if the table is missing or, with Redefine and ReplaceSchema, in place of its definition.
	NewTable NewTable
	Redefine bool
	// IsUpdate, if set, is asked while the stream yields a batch, whether that holds the new copies of updated rows.
	IsUpdate func() bool
}

// NewTable is what a new table has beside its columns.
type NewTable struct {
	ClusterBy     []column.Path
	ClusterByAuto bool
	PartitionBy   []string
	Properties    snapshot.PropertyChanges
}

// Define returns the definition of the table, with the columns of a schema that a client sent.
func (r NewTable) Define(sent *arrow.Schema, newID func() int32) (*snapshot.Definition, error) {
	schema, err := evolve.NewSchema(sent, newID)
	if err != nil {
		return nil, err
	}
	return r.define(schema, snapshot.DefaultProperties())
}

// define starts from the properties of the table that is replaced. They stay, since some guard its
// history, but for those that were about its old rows.
func (r NewTable) define(schema *snapshot.Schema, old snapshot.Properties) (_ *snapshot.Definition, err error) {
	d := &snapshot.Definition{Schema: schema, ClusterByAuto: r.ClusterByAuto}
	if len(r.ClusterBy) > 0 {
		if d.ClusterBy, err = d.Schema.ClusterKeys(r.ClusterBy); err != nil {
			return nil, err
		}
	}
	if d.PartitionBy, err = d.Schema.PartitionColumns(r.PartitionBy); err != nil {
		return nil, err
	}
	old.ExpireWhere, old.Comment = "", ""
	if d.Properties, err = old.With(r.Properties); err != nil {
		return nil, err
	}
	return d, d.CheckLayout()
}

// Upload is rows that are in durable files and not yet in a table.
type Upload struct {
	txn *txn.Txn
	Options
	// base is the table that the files were written for, and definition what they make of it.
	base       *snapshot.Snapshot
	definition *snapshot.Definition
	// sent is the stream's schema, and columns are those in the files.
	sent    *arrow.Schema
	columns []snapshot.Column
	// Copied holds the columns that the request does not name, and that were only copied from the
	// table. If a concurrent write drops one, the upload leaves it out and does not conflict.
	Copied map[int32]bool
	Files  []*snapshot.File
	Rows   int64
	// Updated holds the positions of the rows for which IsUpdate was true.
	Updated scan.Matches
	// retyped are columns of base that the upload replaces, which is sound while they hold only nulls.
	retyped []int32
}

// Write writes a stream for a table, which need not exist.
func Write(ctx context.Context, t *txn.Txn, base *snapshot.Snapshot, source vec.Stream, o Options) (*Upload, error) {
	u := &Upload{txn: t, Options: o, base: base, sent: source.Schema}
	w, err := u.start(ctx)
	if err != nil {
		return nil, err
	}
	files, updated, err := w.write(ctx, source, o.IsUpdate)
	if err != nil {
		return nil, err
	}
	u.Updated = updated
	u.finish(w.Converter, files)
	return u, nil
}

// start matches the stream's columns with the table's.
func (u *Upload) start(ctx context.Context) (_ *streamWriter, err error) {
	if u.definition, err = u.startingDefinition(u.sent); err != nil {
		return nil, err
	}
	t := u.txn
	return newStreamWriter(ctx, Env{t.Store, t.Memory, t.NewFile}, u.base.Table, u.definition.Schema, u.sent, conform.Options{
		AddColumns: u.AddColumns, NewID: t.ColumnIDs(u.base), PartitionBy: u.definition.PartitionBy,
	})
}

// finish takes the files, and the columns as their rows left them.
func (u *Upload) finish(converter *conform.Converter, files []*snapshot.File) {
	u.definition, u.columns, u.Files = u.definition.WithSchema(converter.Schema()), converter.Columns(), files
	for _, file := range files {
		u.Rows += file.Rows
	}
}

// Columns returns those in the files that the request names.
func (u *Upload) Columns() []snapshot.Column {
	return slices.DeleteFunc(slices.Clone(u.columns), func(c snapshot.Column) bool { return u.Copied[c.ID] })
}

// Retypes reports whether the upload replaces a column because that holds only nulls.
func (u *Upload) Retypes() bool { return len(u.retyped) > 0 }

func (u *Upload) startingDefinition(sent *arrow.Schema) (*snapshot.Definition, error) {
	newID := u.txn.ColumnIDs(u.base)
	switch {
	case !u.base.Exists():
		return u.NewTable.Define(sent, newID)
	case u.ReplaceSchema:
		schema, err := evolve.Replace(u.base.Schema, sent, newID)
		if err != nil {
			return nil, err
		}
		return u.replacing(u.base.Definition, schema)
	}
	schema, retyped, err := evolve.Retype(u.base.Schema, sent, func(id int32) bool { return retypable(u.base, id) }, newID)
	u.retyped = retyped
	return u.base.WithSchema(schema), err
}

// retypable reports whether a flat column holds only nulls, and has no part in the table's layout.
func retypable(s *snapshot.Snapshot, id int32) bool {
	leaf := column.Leaf{Column: id}
	for file := range s.Files() {
		if file.Stats.Of(leaf).Nulls < file.Rows {
			return false
		}
	}
	return !slices.Contains(s.ClusterBy, leaf) && !slices.Contains(s.PartitionBy, id)
}

// replacing returns the definition that an upload with ReplaceSchema leaves.
func (u *Upload) replacing(d *snapshot.Definition, schema *snapshot.Schema) (*snapshot.Definition, error) {
	if u.Redefine {
		return u.NewTable.define(schema, d.Properties)
	}
	return withReplacedSchema(d, schema), nil
}

// withReplacedSchema keeps the keys and partition columns that the new schema has, by name.
func withReplacedSchema(d *snapshot.Definition, schema *snapshot.Schema) *snapshot.Definition {
	next := &snapshot.Definition{Schema: schema, Properties: d.Properties, ClusterByAuto: d.ClusterByAuto}
	for _, key := range d.Keys() {
		if c, err := column.Find(schema.Fields(), key.Name); err == nil && value.Orderable(c.Type) {
			next.ClusterBy = append(next.ClusterBy, c.Leaf)
		}
	}
	for _, field := range d.PartitionFields() {
		if ids, err := schema.PartitionColumns([]string{field.Name}); err == nil {
			next.PartitionBy = append(next.PartitionBy, ids...)
		}
	}
	return next
}
