package protocol

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"flightd/internal/ddl"
	"flightd/internal/dml"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/ingest"
	"flightd/internal/maintain"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/value"
	"flightd/internal/vec"
)

// A request id's digest is taken over the JSON of these bodies, and is stored. So their keys, and
// which of those are left out when empty, must not change.

type createBody struct {
	txn.Write
	Schema      string     `json:"schema"`
	ClusterBy   keys       `json:"cluster_by,omitzero"`
	PartitionBy Names      `json:"partition_by,omitempty"`
	Properties  properties `json:"properties,omitempty"`
	Replace     bool       `json:"replace,omitempty"`
}

func (f Front) create(ctx context.Context, r createBody) (txn.Outcome, error) {
	schema, err := decodeSchema("schema", r.Schema)
	if err != nil {
		return txn.Outcome{}, err
	}
	if len(r.ClusterBy.names) == 0 {
		r.ClusterBy.names = nil // The digest leaves an empty list out.
	}
	table := ingest.NewTable{
		ClusterBy: r.ClusterBy.names.paths(), ClusterByAuto: r.ClusterBy.auto, PartitionBy: r.PartitionBy, Properties: r.Properties.changes(),
	}
	if r.Replace {
		return f.DB.DDL.Replace(ctx, r.Identify(snapshot.Create, r), table, vec.NoRows(schema))
	}
	return f.DB.DDL.Create(ctx, r.Identify(snapshot.Create, r), table, schema)
}

type alterBody struct {
	txn.Write
	ClusterBy      keys              `json:"cluster_by,omitzero"`
	Properties     properties        `json:"properties,omitempty"`
	DropColumns    Names             `json:"drop_columns,omitempty"`
	RenameColumns  pairs             `json:"rename_columns,omitempty"`
	WidenColumns   typedColumns      `json:"widen_columns,omitzero"`
	AddColumns     typedColumns      `json:"add_columns,omitzero"`
	DropNotNull    Names             `json:"drop_not_null,omitempty"`
	ColumnComments map[string]string `json:"column_comments,omitempty"`
	RenameTo       *string           `json:"rename_to,omitempty"`
}

func (f Front) alter(ctx context.Context, r alterBody) (txn.Outcome, error) {
	widen, widenErr := r.WidenColumns.fields("widen_columns")
	add, addErr := r.AddColumns.fields("add_columns")
	if err := cmp.Or(widenErr, addErr); err != nil {
		return txn.Outcome{}, err
	}
	a := ddl.Alteration{
		Drop: r.DropColumns, Widen: widen, Add: add, DropNotNull: r.DropNotNull,
		ClusterBy: r.ClusterBy.names.paths(), ClusterByAuto: r.ClusterBy.auto, Properties: r.Properties.changes(), RenameTo: r.RenameTo,
	}
	for _, name := range slices.Sorted(maps.Keys(r.ColumnComments)) {
		a.Comments = append(a.Comments, ddl.Comment{Column: name, Text: r.ColumnComments[name]})
	}
	for _, pair := range r.RenameColumns {
		a.Rename = append(a.Rename, ddl.Rename{From: pair.Name, To: pair.Text})
	}
	return f.DB.DDL.Alter(ctx, r.Identify(snapshot.Alter, r), a)
}

func (f Front) drop(ctx context.Context, w txn.Write) (txn.Outcome, error) {
	return f.DB.DDL.Drop(ctx, w.Identify(snapshot.Drop, w))
}

func (f Front) truncate(ctx context.Context, w txn.Write) (txn.Outcome, error) {
	return f.DB.DML.Truncate(ctx, w.Identify(snapshot.Truncate, w))
}

type deleteBody struct {
	txn.Write
	Filter
}

var errNoWhere = fault.Invalid(`"where" is required; to mean all rows, give "true"`)

func (f Front) delete(ctx context.Context, r deleteBody) (txn.Outcome, error) {
	if r.Where == "" {
		return txn.Outcome{}, errNoWhere
	}
	where, err := r.parse()
	if err != nil {
		return txn.Outcome{}, err
	}
	return f.DB.DML.Delete(ctx, r.Identify(snapshot.Delete, r), where)
}

// updateBody's params fill the marks of Set, in order, and then those of Where.
type updateBody struct {
	deleteBody
	Set pairs `json:"set"`
}

func (f Front) update(ctx context.Context, r updateBody) (none txn.Outcome, _ error) {
	if r.Where == "" {
		return none, errNoWhere
	} else if len(r.Set) == 0 {
		return none, fault.Invalid(`"set" is required: an object from column names to SQL expressions`)
	}
	values, err := value.DecodeParams(r.Params)
	if err != nil {
		return none, err
	}
	params, set := expr.NewParams(values), make([]dml.Set, len(r.Set))
	for i, pair := range r.Set {
		parsed, err := params.ParseAssignment(pair.Name, pair.Text)
		if err != nil {
			return none, err
		}
		set[i] = dml.Set{Column: pair.Name, Value: parsed}
	}
	where, err := params.Parse(r.Where)
	if err := cmp.Or(err, params.Done()); err != nil {
		return none, err
	}
	return f.DB.DML.Update(ctx, r.Identify(snapshot.Update, r), set, where)
}

type restoreBody struct {
	txn.Write
	Version *int64 `json:"version"`
}

func (f Front) restore(ctx context.Context, r restoreBody) (txn.Outcome, error) {
	if r.Version == nil {
		return txn.Outcome{}, fault.Invalid(`"version" is required: history lists the versions to go back to`)
	}
	return f.DB.DML.Restore(ctx, r.Identify(snapshot.Restore, r), *r.Version)
}

// optimizeOptions is what optimize and plan_optimize share.
type optimizeOptions struct {
	Filter
	Full       bool       `json:"full,omitempty"`
	Purge      bool       `json:"purge,omitempty"`
	MaxBytes   *int64     `json:"max_bytes,omitempty"`
	Properties properties `json:"properties,omitempty"`
}

func (s optimizeOptions) request() (r maintain.OptimizeRequest, err error) {
	r = maintain.OptimizeRequest{Full: s.Full, Purge: s.Purge, Properties: s.Properties.changes()}
	if s.MaxBytes != nil {
		if r.MaxBytes = *s.MaxBytes; r.MaxBytes <= 0 {
			return r, fault.Invalid(`"max_bytes" must be above 0`)
		}
	}
	r.Where, err = s.parse()
	return r, err
}

type optimizeBody struct {
	txn.Write
	optimizeOptions
	DryRun bool `json:"dry_run,omitempty"`
}

func (f Front) optimize(ctx context.Context, r optimizeBody, send func(any) error) (txn.Outcome, error) {
	request, err := r.request()
	if err != nil {
		return txn.Outcome{}, err
	}
	request.DryRun = r.DryRun
	return f.DB.Maintain.Optimize(ctx, r.Identify(snapshot.Optimize, r), request, progressTo(send))
}

func progressTo(send func(any) error) func(maintain.Progress) {
	return func(p maintain.Progress) {
		_ = send(map[string]maintain.Progress{"progress": p}) // A client that left cancels ctx.
	}
}

type planBody struct {
	Table string `json:"table"`
	Note  string `json:"note,omitempty"`
	optimizeOptions
	Tasks int `json:"tasks,omitempty"`
}

func (f Front) planOptimize(ctx context.Context, r planBody) (maintain.Planned, error) {
	request, err := r.request()
	if err != nil {
		return maintain.Planned{}, err
	}
	return f.DB.Maintain.PlanOptimize(ctx, txn.Write{Table: r.Table, Note: r.Note}, request, r.Tasks)
}

func (f Front) vacuum(ctx context.Context, r maintain.VacuumRequest) (maintain.Vacuumed, error) {
	r.Write = r.Identify("vacuum", r)
	return f.DB.Maintain.Vacuum(ctx, r)
}
