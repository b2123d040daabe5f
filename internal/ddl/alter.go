package ddl

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/auth"
	"flightd/internal/column"
	"flightd/internal/conform/evolve"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
)

// Alteration is changes to a table's definition. They take effect in the order of the fields.
// A name may be a path to a part of a column, such as who.age.
type Alteration struct {
	Drop        []string
	Rename      []Rename
	Widen, Add  []arrow.Field
	DropNotNull []string
	Comments    []Comment
	// ClusterBy is nil to leave the keys alone, and empty for none or with ClusterByAuto.
	ClusterBy     []column.Path
	ClusterByAuto bool
	Properties    snapshot.PropertyChanges
	// RenameTo is the table's new name, or nil.
	RenameTo *string
}

// Rename gives a column another name.
type Rename struct{ From, To string }

// Alter changes a table's columns, keys, properties or name. It rewrites no file.
func (svc *Service) Alter(ctx context.Context, w txn.Write, a Alteration) (txn.Outcome, error) {
	// The names in a filter must mean the same columns at the commit.
	namesColumns := len(a.Drop)+len(a.Rename)+len(a.Widen)+len(a.Add)+len(a.DropNotNull)+len(a.Comments) > 0 || a.ClusterBy != nil || a.sets("expire_where")
	if !namesColumns && len(a.Properties) == 0 && a.RenameTo == nil {
		return txn.Outcome{}, fault.Invalid("alter_table has nothing to change: give cluster_by, properties, " +
			"add_columns, rename_columns, widen_columns, drop_columns, drop_not_null, column_comments or rename_to")
	}
	operation, newName, err := a.newName(ctx)
	if err != nil {
		return txn.Outcome{}, err
	}
	outcome, err := svc.RunStatement(ctx, w, auth.Admin, func(tt *txn.TableTxn) (*txn.Statement, error) {
		view, err := tt.Existing()
		if err != nil {
			return nil, err
		}
		// Later statements of a transaction name the new columns by id, so each apply gives the same.
		newID, ids := svc.ColumnIDs(view), make([]int32, len(a.Add))
		for i := range ids {
			ids[i] = newID()
		}
		checked := map[snapshot.FileID]bool{}
		s := &txn.Statement{NewName: newName, Apply: func(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
			definition, err := a.apply(*at.Definition, ids)
			if err == nil {
				err = svc.checkConversions(ctx, at, definition.Schema, checked)
			}
			return snapshot.Edit{Operation: operation, Definition: definition}, err
		}}
		if namesColumns {
			s.Validate = func(_ context.Context, other txn.Concurrent) error {
				if other.ChangesColumns(other.Before) || !slices.Equal(other.Before.ClusterBy, other.After.ClusterBy) ||
					other.Before.ClusterByAuto != other.After.ClusterByAuto {
					return txn.Retriable(other.Conflict("changed the columns or the keys"))
				}
				return nil
			}
		}
		return s, nil
	})
	if err == nil && w.Transaction == "" && a.sets("index_columns") {
		svc.Maintain.Indexer.Update(ctx, cmp.Or(newName, w.Table))
	}
	return outcome, err
}

func (a Alteration) apply(d snapshot.Definition, newIDs []int32) (_ *snapshot.Definition, err error) {
	if a.ClusterBy != nil {
		d.ClusterBy, d.ClusterByAuto = nil, a.ClusterByAuto // The old keys are free to be dropped.
	}
	for _, change := range []func(*snapshot.Definition) error{a.drop, a.rename, a.widenColumns} {
		if err := change(&d); err != nil {
			return nil, err
		}
	}
	if len(a.Add) > 0 {
		d.Schema, err = add(d.Schema, a.Add, func() (id int32) {
			id, newIDs = newIDs[0], newIDs[1:]
			return id
		})
		if err != nil {
			return nil, err
		}
	}
	if err := a.annotate(&d); err != nil {
		return nil, err
	}
	if a.ClusterBy != nil {
		if d.ClusterBy, err = d.Schema.ClusterKeys(a.ClusterBy); err != nil {
			return nil, err
		}
	}
	if d.Properties, err = d.Properties.With(a.Properties); err != nil {
		return nil, err
	}
	return &d, d.CheckLayout()
}

// changeColumns gives the definition a schema in which change has altered the named columns.
func changeColumns(d *snapshot.Definition, names []string, change func(i int, c *snapshot.Column) error) error {
	named, err := d.Schema.FindColumns(names)
	if err != nil || len(named) == 0 {
		return err
	}
	columns := slices.Clone(d.Schema.Columns)
	for i, column := range named {
		at, _ := d.Schema.Index(column.ID)
		if err := change(i, &columns[at]); err != nil {
			return err
		}
	}
	d.Schema = snapshot.NewSchema(columns, d.Schema.Metadata)
	return nil
}

func (a Alteration) drop(d *snapshot.Definition) (err error) {
	if a.Drop, err = dropFields(d, a.Drop); err != nil {
		return err
	}
	dropped, err := d.Schema.FindColumns(a.Drop)
	if err != nil || len(dropped) == 0 {
		return err
	}
	columns := slices.Clone(d.Schema.Columns)
	for _, col := range dropped {
		if slices.ContainsFunc(d.ClusterBy, func(key column.Leaf) bool { return key.Column == col.ID }) {
			return fault.Invalid("column %q is a clustering key; give a cluster_by without it", col.Field.Name)
		}
		if slices.Contains(d.PartitionBy, col.ID) {
			return fault.Invalid("column %q cannot be dropped: the table is partitioned by it", col.Field.Name)
		}
		columns = slices.DeleteFunc(columns, func(c snapshot.Column) bool { return c.ID == col.ID })
	}
	if len(columns) == 0 {
		return fault.Invalid("a table needs at least one column; to remove it, use drop_table")
	}
	d.Schema = snapshot.NewSchema(columns, d.Schema.Metadata)
	return nil
}

func (a Alteration) rename(d *snapshot.Definition) (err error) {
	if a.Rename, err = renameFields(d, a.Rename); err != nil {
		return err
	}
	from := make([]string, len(a.Rename))
	for i, pair := range a.Rename {
		from[i] = pair.From
	}
	err = changeColumns(d, from, func(i int, c *snapshot.Column) error {
		if c.Field.Name = a.Rename[i].To; c.Field.Name == "" {
			return fault.Invalid("the new name of column %q is empty", a.Rename[i].From)
		}
		return nil
	})
	for _, pair := range a.Rename {
		same := func(name string) bool { return strings.EqualFold(name, pair.To) }
		names := d.Schema.Names()
		if first := slices.IndexFunc(names, same); err == nil && slices.ContainsFunc(names[first+1:], same) {
			return fault.Invalid("column %q cannot be renamed to %q: the table has a column of that name", pair.From, pair.To)
		}
	}
	return err
}

func (a Alteration) widenColumns(d *snapshot.Definition) (err error) {
	if a.Widen, err = widenParts(d, a.Widen); err != nil {
		return err
	}
	names := make([]string, len(a.Widen))
	for i, field := range a.Widen {
		names[i] = field.Name
	}
	return changeColumns(d, names, func(i int, c *snapshot.Column) (err error) {
		old := *c
		if err := checkExtension(old.Field, a.Widen[i]); err != nil {
			return err
		}
		if *c, err = evolve.WidenColumn(old, a.Widen[i].Type); err != nil {
			return err
		}
		if slices.Contains(d.PartitionBy, c.ID) && !evolve.KeepsPartitions(old, *c) {
			return fault.Invalid("column %q cannot be widened to another kind of type or another scale: the table is partitioned by it; "+
				"overwrite the table with replace_schema instead", c.Field.Name)
		}
		return nil
	})
}
