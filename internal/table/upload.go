package table

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/budget"
	"flightd/internal/conform"
	"flightd/internal/expr"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

// Source is a stream of record batches.
type Source struct {
	Schema *arrow.Schema
	// Each passes on every batch. It fails unless the stream ends whole.
	Each func(yield func(arrow.RecordBatch) error) error
}

// evolution says how a stream may change its table's schema.
type evolution struct {
	addColumns, replace bool
	// create gives a missing table its keys, partition columns and properties.
	create CreateRequest
}

// upload is rows that are in durable files and not yet in a table.
type upload struct {
	job *job
	evolution
	// base is the table that the files were written for, and definition what they make of it.
	base       *snapshot.Snapshot
	definition *snapshot.Definition
	// columns are those in the files. Of these, a rival may drop the carried ones.
	columns []snapshot.Column
	carried map[int32]bool
	files   []*snapshot.File
	rows    int64
	// retyped are columns of base that the upload replaces, which is sound while they hold only nulls.
	retyped []int32
}

// upload writes a stream for a table, which need not exist.
func (j *job) upload(ctx context.Context, base *snapshot.Snapshot, source Source, e evolution) (*upload, error) {
	u := &upload{job: j, evolution: e, base: base}
	definition, err := u.startingDefinition(source.Schema)
	if err != nil {
		return nil, err
	}
	decoded := j.db.memory.Calls.Reserve(ctx, budget.Batches)
	defer decoded.Release()
	intake, err := conform.NewIntake(definition.Schema, source.Schema, conform.Options{
		AddColumns: e.addColumns, NewID: j.db.ids.columns(base), MaxBytes: int64(j.db.MaxBatchBytes()),
		Reserve: func(bytes int64) error { return decoded.Grow(ctx, bytes) },
	})
	if err != nil {
		return nil, err
	}
	u.files, err = j.stageFiles(ctx, base.Table, intake.Columns(), definition.PartitionBy, func(add func(vec.Batch) error) error {
		return source.Each(func(record arrow.RecordBatch) error {
			defer decoded.Release() // The stager has reserved the rows by then.
			b, err := intake.Convert(record)
			if err != nil {
				return err
			}
			u.rows += int64(b.Rows)
			return add(b)
		})
	})
	if err == nil {
		err = intake.Finish()
	}
	if err != nil {
		return nil, err
	}
	u.definition = withSchema(definition, intake.Schema())
	for _, column := range intake.Columns() {
		i, _ := u.definition.Schema.Index(column.ID)
		u.columns = append(u.columns, u.definition.Schema.Columns[i])
	}
	return u, nil
}

func (u *upload) startingDefinition(sent *arrow.Schema) (*snapshot.Definition, error) {
	newID := u.job.db.ids.columns(u.base)
	switch {
	case !u.base.Exists():
		return u.create.define(sent, newID)
	case u.replace:
		schema, err := conform.Replace(u.base.Schema, sent, newID)
		if err != nil {
			return nil, err
		}
		return withReplacedSchema(u.base.Definition, schema), nil
	}
	schema, retyped, err := conform.Retype(u.base.Schema, sent, func(id int32) bool { return unused(u.base, id) }, newID)
	u.retyped = retyped
	return withSchema(u.base.Definition, schema), err
}

// unused reports whether a flat column holds only nulls, and has no part in the table's layout.
func unused(s *snapshot.Snapshot, id int32) bool {
	leaf := expr.Leaf{Column: id}
	for file := range s.Files() {
		if file.Stats.Of(leaf).Nulls < file.Rows {
			return false
		}
	}
	return !slices.Contains(s.ClusterBy, leaf) && !slices.Contains(s.PartitionBy, id)
}

func withSchema(d *snapshot.Definition, schema *snapshot.Schema) *snapshot.Definition {
	if schema == d.Schema {
		return d
	}
	next := *d
	next.Schema = schema
	return &next
}

// withReplacedSchema keeps the keys and partition columns that the new schema has, by name.
func withReplacedSchema(d *snapshot.Definition, schema *snapshot.Schema) *snapshot.Definition {
	next := &snapshot.Definition{Schema: schema, Properties: d.Properties}
	for _, key := range d.Keys() {
		if c, err := expr.FindColumn(schema.Fields(), key.Name); err == nil && expr.Orderable(c.Type) {
			next.ClusterBy = append(next.ClusterBy, c.Leaf)
		}
	}
	for _, field := range d.PartitionFields() {
		if ids, err := partitionColumns(schema, []string{field.Name}); err == nil {
			next.PartitionBy = append(next.PartitionBy, ids...)
		}
	}
	return next
}

func plainFields(columns []snapshot.Column) []expr.Field {
	fields := make([]expr.Field, len(columns))
	for i, column := range columns {
		fields[i] = column.Plain()
	}
	return fields
}

// presenting turns a consumer of record batches into one of plain batches.
func presenting(p *conform.Presenter, yield func(arrow.RecordBatch) error) func(vec.Batch) error {
	return func(b vec.Batch) error {
		records, err := p.Present(b)
		for _, record := range records {
			if err == nil {
				err = yield(record)
			}
		}
		return err
	}
}
