package table

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/scan"
)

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
			merged, differs, err := conform.Merge(columns[i], withNewCategories(written, u.base.Schema))
			if err != nil {
				return nil
			}
			columns[i], changed, fed[i] = merged, changed || differs, true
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
				return Source{}, u.job.db.columnDropped(ctx, u.base, column)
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
func (db *DB) columnDropped(ctx context.Context, from *snapshot.Snapshot, column snapshot.Column) error {
	if head := db.manifest.Catalog().Table(from.Name); head != nil && head.Table == from.Table {
		err := db.follow(ctx, from, head.Version, []guard{func(_ context.Context, r rival) error {
			if _, has := r.after.Schema.Index(column.ID); !has {
				return r.dropped(column.Field.Name)
			}
			return nil
		}})
		if err != nil {
			return err
		}
	}
	return fault.Conflict("column %q of table %q was dropped during the upload", column.Field.Name, from.Name)
}
