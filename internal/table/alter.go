package table

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// AlterRequest is the body of alter_table. Columns are dropped, renamed, widened and added,
// in that order, and then the keys are set.
type AlterRequest struct {
	Write
	// ClusterBy is nil to leave the keys alone, and empty for none.
	ClusterBy     Names                      `json:"cluster_by,omitzero"`
	Properties    map[string]json.RawMessage `json:"properties,omitempty"`
	DropColumns   Names                      `json:"drop_columns,omitempty"`
	RenameColumns Pairs                      `json:"rename_columns,omitempty"`
	WidenColumns  TypedColumns               `json:"widen_columns,omitzero"`
	AddColumns    TypedColumns               `json:"add_columns,omitzero"`
}

// TypedColumns is a base64 Arrow IPC schema, or a JSON object from names to the names of types.
type TypedColumns struct {
	Schema string
	Types  Pairs
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *TypedColumns) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &t.Schema)
	}
	return json.Unmarshal(text, &t.Types)
}

func (t TypedColumns) fields(key string) (fields []arrow.Field, err error) {
	if t.Schema != "" {
		schema, err := decodeSchema(key, t.Schema)
		if err != nil {
			return nil, err
		}
		return schema.Fields(), nil
	}
	for _, pair := range t.Types {
		dataType, err := value.ParseType(pair.Text)
		if err != nil {
			return nil, fault.Invalid("%s, column %q: %w", key, pair.Name, err)
		}
		fields = append(fields, arrow.Field{Name: pair.Name, Type: dataType, Nullable: true})
	}
	return fields, nil
}

// Alter changes a table's columns, keys or properties. It rewrites no file.
func (db *DB) Alter(ctx context.Context, r AlterRequest) (Outcome, error) {
	a := alteration{AlterRequest: r}
	var err error
	if a.widen, err = r.WidenColumns.fields("widen_columns"); err != nil {
		return Outcome{}, err
	}
	if a.add, err = r.AddColumns.fields("add_columns"); err != nil {
		return Outcome{}, err
	}
	namesColumns := len(r.DropColumns)+len(r.RenameColumns)+len(a.widen)+len(a.add) > 0 || r.ClusterBy != nil
	if !namesColumns && len(r.Properties) == 0 {
		return Outcome{}, fault.Invalid("alter_table has nothing to change: give cluster_by, properties, " +
			"add_columns, rename_columns, widen_columns or drop_columns")
	}
	return db.performStep(ctx, r.Write, snapshot.Alter, r, func(d *draft) (*step, error) {
		view, err := d.existing()
		if err != nil {
			return nil, err
		}
		// Later steps of a transaction name the new columns by id, so each apply gives the same.
		newID, ids := db.ids.columns(view), make([]int32, len(a.add))
		for i := range ids {
			ids[i] = newID()
		}
		checked := map[snapshot.FileID]bool{}
		s := &step{apply: func(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
			definition, err := a.apply(*at.Definition, ids)
			if err == nil {
				err = db.checkConversions(ctx, at, definition.Schema, checked)
			}
			return snapshot.Edit{Operation: snapshot.Alter, Definition: definition}, err
		}}
		if namesColumns {
			s.guard = func(_ context.Context, r rival) error {
				if r.ChangesColumns(r.before) || !slices.Equal(r.before.ClusterBy, r.after.ClusterBy) {
					return retriable{r.conflict("changed the columns or the keys")}
				}
				return nil
			}
		}
		return s, nil
	})
}

type alteration struct {
	AlterRequest
	widen, add []arrow.Field
}

func (a alteration) apply(d snapshot.Definition, newIDs []int32) (_ *snapshot.Definition, err error) {
	if a.ClusterBy != nil {
		d.ClusterBy = nil // The old keys are free to be dropped.
	}
	for _, change := range []func(*snapshot.Definition) error{a.drop, a.rename, a.widenColumns} {
		if err := change(&d); err != nil {
			return nil, err
		}
	}
	if len(a.add) > 0 {
		d.Schema, err = conform.AddColumns(d.Schema, a.add, func() (id int32) {
			id, newIDs = newIDs[0], newIDs[1:]
			return id
		})
		if err != nil {
			return nil, err
		}
	}
	if a.ClusterBy != nil {
		if d.ClusterBy, err = clusterKeys(d.Schema, a.ClusterBy); err != nil {
			return nil, err
		}
	}
	d.Properties, err = d.Properties.With(a.Properties)
	return &d, err
}

// changeColumns gives the definition a schema in which change has altered the named columns.
func changeColumns(d *snapshot.Definition, names []string, change func(i int, c *snapshot.Column) error) error {
	named, err := findColumns(d.Schema, names)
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

func (a alteration) drop(d *snapshot.Definition) error {
	dropped, err := findColumns(d.Schema, a.DropColumns)
	if err != nil || len(dropped) == 0 {
		return err
	}
	columns := slices.Clone(d.Schema.Columns)
	for _, column := range dropped {
		if slices.ContainsFunc(d.ClusterBy, func(key expr.Leaf) bool { return key.Column == column.ID }) {
			return fault.Invalid("column %q is a clustering key; give a cluster_by without it", column.Field.Name)
		}
		if slices.Contains(d.PartitionBy, column.ID) {
			return fault.Invalid("column %q cannot be dropped: the table is partitioned by it", column.Field.Name)
		}
		columns = slices.DeleteFunc(columns, func(c snapshot.Column) bool { return c.ID == column.ID })
	}
	if len(columns) == 0 {
		return fault.Invalid("a table needs at least one column; to remove it, use drop_table")
	}
	d.Schema = snapshot.NewSchema(columns, d.Schema.Metadata)
	return nil
}

func (a alteration) rename(d *snapshot.Definition) error {
	err := changeColumns(d, a.RenameColumns.names(), func(i int, c *snapshot.Column) error {
		if c.Field.Name = a.RenameColumns[i].Text; c.Field.Name == "" {
			return fault.Invalid("the new name of column %q is empty", a.RenameColumns[i].Name)
		}
		return nil
	})
	for _, pair := range a.RenameColumns {
		same := func(name string) bool { return strings.EqualFold(name, pair.Text) }
		names := d.Schema.Names()
		if first := slices.IndexFunc(names, same); err == nil && slices.ContainsFunc(names[first+1:], same) {
			return fault.Invalid("column %q cannot be renamed to %q: the table has a column of that name", pair.Name, pair.Text)
		}
	}
	return err
}

func (a alteration) widenColumns(d *snapshot.Definition) error {
	names := make([]string, len(a.widen))
	for i, field := range a.widen {
		names[i] = field.Name
	}
	return changeColumns(d, names, func(i int, c *snapshot.Column) (err error) {
		old := *c
		if *c, err = conform.WidenColumn(old, a.widen[i].Type); err != nil {
			return err
		}
		// A file's partition is an expr.Key, which depends on the kind of type and on a decimal's scale.
		keysChange := c.Caveat() != old.Caveat() && !vec.IsFloat(old.Plain().Type)
		if keysChange && slices.Contains(d.PartitionBy, c.ID) {
			return fault.Invalid("column %q cannot be widened to another kind of type or another scale: the table is partitioned by it; "+
				"overwrite the table with replace_schema instead", c.Field.Name)
		}
		return nil
	})
}
