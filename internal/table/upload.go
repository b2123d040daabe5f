package table

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/scan"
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
	intake, err := conform.NewIntake(definition.Schema, source.Schema, conform.Options{
		AddColumns: e.addColumns, NewID: j.db.ids.columns(base), MaxBytes: int64(j.db.MaxBatchBytes()),
	})
	if err != nil {
		return nil, err
	}
	u.files, err = j.stageFiles(ctx, base.Table, intake.Columns(), definition.PartitionBy, func(add func(vec.Batch) error) error {
		return source.Each(func(record arrow.RecordBatch) error {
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
		schema, err := conform.NewSchema(sent, newID)
		return &snapshot.Definition{Schema: schema, Properties: snapshot.DefaultProperties()}, err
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

// fit returns the definition that the table has once the upload is in it. If the table has
// changed so that the files do not suit it, fit writes them again.
func (u *upload) fit(ctx context.Context, at *snapshot.Snapshot) (*snapshot.Definition, error) {
	if definition := u.join(at); definition != nil {
		return definition, nil
	}
	source, err := u.source(ctx, at)
	if err != nil {
		return nil, err
	}
	again, err := u.job.upload(ctx, at, source, u.evolution)
	if err != nil {
		return nil, err
	}
	again.carried = u.carried
	*u = *again
	return u.definition, nil
}

// join is fit for files that suit the table as they are. Otherwise it returns nil.
func (u *upload) join(at *snapshot.Snapshot) *snapshot.Definition {
	switch {
	case at.Table != u.base.Table || at.Exists() != u.base.Exists():
		return nil
	case slices.ContainsFunc(u.retyped, func(id int32) bool { return !unused(at, id) }):
		return nil
	case at.Definition == u.base.Definition:
		return u.definition
	case u.replace:
		if next := withReplacedSchema(at.Definition, u.definition.Schema); slices.Equal(next.PartitionBy, u.definition.PartitionBy) {
			return next
		}
		return nil
	case !slices.Equal(at.PartitionBy, u.definition.PartitionBy):
		return nil
	}
	columns, changed := slices.Clone(at.Schema.Columns), false
	fed := make([]bool, len(columns))
	for _, written := range u.columns {
		i, present := at.Schema.Index(written.ID)
		_, known := u.base.Schema.Index(written.ID)
		switch {
		case present && (written.Field.Nullable && !columns[i].Field.Nullable):
			return nil
		case present:
			merged, differs, err := conform.Merge(columns[i], written)
			if err != nil {
				return nil
			}
			columns[i], changed, fed[i] = merged, changed || differs, true
		case u.carried[written.ID]:
		case known || slices.ContainsFunc(at.Schema.Columns, func(c snapshot.Column) bool { return clash(c, written) }):
			return nil
		default:
			columns, changed = append(columns, written), true
		}
	}
	for i, fed := range fed {
		if !fed && !columns[i].Field.Nullable {
			return nil
		}
	}
	if !changed {
		return at.Definition
	}
	return withSchema(at.Definition, snapshot.NewSchema(columns, at.Schema.Metadata))
}

func clash(a, b snapshot.Column) bool {
	return strings.EqualFold(a.Field.Name, b.Field.Name) || strings.EqualFold(a.Physical, b.Physical)
}

// source streams the upload's rows again, under the names that its columns now have.
func (u *upload) source(ctx context.Context, at *snapshot.Snapshot) (Source, error) {
	var columns []snapshot.Column
	for _, column := range u.columns {
		if at.Exists() && at.Table == u.base.Table && u.base.Exists() && !u.replace {
			_, known := u.base.Schema.Index(column.ID)
			if i, present := at.Schema.Index(column.ID); present {
				column.Field.Name = at.Schema.Names()[i]
			} else if u.carried[column.ID] {
				continue
			} else if _, err := at.Schema.Find(column.Field.Name); known && err != nil {
				return Source{}, u.job.db.columnDropped(u.base, column)
			}
		}
		columns = append(columns, column)
	}
	presenter := conform.NewPresenter(columns, u.definition.Schema)
	query := scan.Query{Fields: plainFields(columns)}
	return Source{presenter.Schema(), func(yield func(arrow.RecordBatch) error) error {
		return u.job.db.scanner.Run(ctx, slices.Values(u.files), query, presenting(presenter, yield))
	}}, nil
}

// columnDropped returns the conflict with the commit after from that dropped a column.
func (db *DB) columnDropped(from *snapshot.Snapshot, column snapshot.Column) error {
	if head := db.manifest.Catalog().Table(from.Name); head != nil && head.Table == from.Table {
		for version := from.Version + 1; version <= head.Version; version++ {
			edits, _ := db.manifest.Edits(from.Table, version-1) // They only improve the message.
			for _, edit := range edits {
				if edit.Definition == nil {
					continue
				}
				if _, has := edit.Definition.Schema.Index(column.ID); !has {
					return rival{Edit: edit, version: version, before: from}.dropped(column.Field.Name)
				}
			}
		}
	}
	return fault.Conflict("column %q of table %q was dropped during the upload", column.Field.Name, from.Name)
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
