package ingest

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform/evolve"
	"flightd/internal/conform/present"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/vec"
	"flightd/scan"
)

// Fit returns the definition that the table has once the upload is in it. If the table has
// changed so that the files do not suit it, Fit writes them again.
func (u *Upload) Fit(ctx context.Context, at *snapshot.Snapshot) (*snapshot.Definition, error) {
	if definition := u.merge(at); definition != nil {
		return definition, nil
	}
	var updated bool
	source, err := u.source(ctx, at, &updated)
	if err != nil {
		return nil, err
	}
	options := u.Options
	options.IsUpdate = func() bool { return updated }
	again, err := Write(ctx, u.txn, at, source, options)
	if err != nil {
		return nil, err
	}
	again.Copied = u.Copied
	*u = *again
	return u.definition, nil
}

// merge is Fit for files that suit the table as they are. Otherwise it returns nil.
func (u *Upload) merge(at *snapshot.Snapshot) *snapshot.Definition {
	switch {
	case at.Table != u.base.Table || at.Exists() != u.base.Exists():
		return nil
	case slices.ContainsFunc(u.retyped, func(id int32) bool { return !retypable(at, id) }):
		return nil
	case at.Definition == u.base.Definition:
		return u.definition
	case u.ReplaceSchema:
		if next, err := u.replacing(at.Definition, u.definition.Schema); err == nil && slices.Equal(next.PartitionBy, u.definition.PartitionBy) {
			return next
		}
		return nil
	case !slices.Equal(at.PartitionBy, u.definition.PartitionBy):
		return nil
	}
	columns, changed := slices.Clone(at.Schema.Columns), false
	filled := make([]bool, len(columns))
	for _, written := range u.columns {
		i, present := at.Schema.Index(written.ID)
		_, known := u.base.Schema.Index(written.ID)
		switch {
		case present && (written.Field.Nullable && !columns[i].Field.Nullable || countJSON(written.Field) < countJSON(columns[i].Field)):
			return nil
		case present:
			merged, ok := u.written(withNewCategories(written, u.base.Schema)).Rebase(columns[i])
			if !ok {
				return nil
			}
			columns[i], changed, filled[i] = merged, changed || !evolve.SameColumn(columns[i], merged), true
		case known || slices.ContainsFunc(at.Schema.Columns, func(c snapshot.Column) bool { return clash(c, written) }):
			return nil
		default:
			columns, changed = append(columns, written), true
		}
	}
	for i, filled := range filled {
		if !filled && !columns[i].Field.Nullable {
			return nil
		}
	}
	if !changed {
		return at.Definition
	}
	return at.WithSchema(snapshot.NewSchema(columns, at.Schema.Metadata))
}

// written returns one of the upload's columns, with what it takes to follow changes of its struct fields.
func (u *Upload) written(c snapshot.Column) evolve.Written {
	w := evolve.Written{Column: c}
	if i, known := u.base.Schema.Index(c.ID); known {
		w.Base = u.base.Schema.Columns[i]
	}
	if arrow.IsNested(c.Field.Type.ID()) && !u.Copied[c.ID] {
		if i, err := fault.Lookup("column", c.Field.Name, vec.Names(u.sent.Fields())); err == nil {
			w.Sent = u.sent.Field(i).Type
		}
	}
	return w
}

// countJSON counts the JSON types within a field. Text that was written before it became JSON has not been checked.
func countJSON(field arrow.Field) int {
	count := vec.Bit(vec.IsJSON(field))
	for _, child := range vec.Children(field.Type) {
		count += countJSON(child)
	}
	return count
}

func clash(a, b snapshot.Column) bool {
	return strings.EqualFold(a.Field.Name, b.Field.Name) || strings.EqualFold(a.Physical, b.Physical)
}

// source streams the upload's rows again, under the names that its columns and fields now have. It sets
// updated while it yields those that are Updated.
func (u *Upload) source(ctx context.Context, at *snapshot.Snapshot, updated *bool) (_ vec.Stream, err error) {
	var columns []snapshot.Column
	for _, column := range u.columns {
		if at.Exists() && at.Table == u.base.Table && u.base.Exists() && !u.ReplaceSchema {
			_, known := u.base.Schema.Index(column.ID)
			if i, present := at.Schema.Index(column.ID); present {
				if column, err = u.written(column).Resent(at.Schema.Columns[i]); err != nil {
					return vec.Stream{}, err
				}
			} else if u.Copied[column.ID] {
				continue
			} else if _, err := at.Schema.Find(column.Field.Name); known && err != nil {
				return vec.Stream{}, u.columnDropped(ctx, column)
			}
		}
		columns = append(columns, column)
	}
	presenter := present.New(columns, u.definition.Schema)
	query := scan.Query{Fields: snapshot.PlainFields(columns)}
	return vec.Stream{Schema: presenter.Schema(), Each: func(yield func(arrow.RecordBatch) error) error {
		var copies, others []*snapshot.File
		for _, file := range u.Files {
			if others = append(others, file.Without(u.Updated[file.ID])); u.Updated[file.ID] != nil {
				copies = append(copies, file.Only(u.Updated[file.ID]))
			}
		}
		*updated = true
		if err := u.txn.Scanner.Run(ctx, slices.Values(copies), query, presenter.Yielding(yield)); err != nil {
			return err
		}
		*updated = false
		return u.txn.Scanner.Run(ctx, slices.Values(others), query, presenter.Yielding(yield))
	}}, nil
}

// columnDropped returns the conflict with the commit after the base that dropped a column.
func (u *Upload) columnDropped(ctx context.Context, column snapshot.Column) error {
	from := u.base
	if head := u.txn.Manifest.Catalog().ByID(from.Table); head != nil {
		err := u.txn.Validate(ctx, from, head.Version, func(_ context.Context, other txn.Concurrent) error {
			if _, has := other.After.Schema.Index(column.ID); !has {
				return other.Conflict("dropped column %q, which this transaction names", column.Field.Name)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return fault.Conflict("column %q of table %q was dropped during the upload", column.Field.Name, from.Name)
}
