// Package inspect reports on tables: descriptions, history, clustering quality, advice, metrics and checks.
package inspect

import (
	"context"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/auth"
	"flightd/internal/column"
	"flightd/internal/conform/present"
	"flightd/internal/deltalog"
	"flightd/internal/fault"
	"flightd/internal/indexer"
	"flightd/internal/query"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/layout"
)

// Service makes the reports. It is safe for concurrent use.
type Service struct {
	*txn.Manager
	Query *query.Service
	Delta *deltalog.Publisher

	depths depthCache
}

// Listing is a table as ListFlights shows it.
type Listing struct {
	Name, Comment string
	Schema        *arrow.Schema
	Rows, Bytes   int64
}

// List returns the tables that the caller may read, in order of name.
func (svc *Service) List(ctx context.Context) (tables []Listing) {
	for t := range svc.Manifest.Catalog().Tables() {
		if _, err := auth.Require(ctx, auth.Read, t.Name); err != nil {
			continue
		}
		schema := present.New(t.Schema.Columns, t.Schema).Schema()
		tables = append(tables, Listing{t.Name, t.Properties.Comment, schema, t.Totals.LiveRows, t.Totals.Bytes})
	}
	return tables
}

// snapshotAt returns the snapshot that a request means, whose files it does not keep.
func (svc *Service) snapshotAt(ctx context.Context, at query.At) (*snapshot.Snapshot, error) {
	s, err := svc.Query.Scan(ctx, query.Request{At: at})
	if err != nil {
		return nil, err
	}
	s.Close()
	return s.Snapshot, nil
}

// Description is the outcome of describe.
type Description struct {
	Table     string              `json:"table"`
	Comment   *string             `json:"comment"`
	Version   int64               `json:"version"`
	Rows      int64               `json:"rows"`
	Files     int64               `json:"files"`
	Bytes     int64               `json:"bytes"`
	Columns   []ColumnDescription `json:"columns"`
	ClusterBy []string            `json:"cluster_by"`
	// ClusterByAuto says that the server chose the keys, and Learned then says why.
	ClusterByAuto bool                  `json:"cluster_by_auto"`
	Learned       *Learned              `json:"learned,omitempty"`
	PartitionBy   []string              `json:"partition_by"`
	Properties    snapshot.Properties   `json:"properties"`
	Indexes       []indexer.Description `json:"indexes"`
	// DeltaLocation is null where the table has no Delta log, and DeltaReason then says why.
	DeltaLocation *string `json:"delta_location"`
	DeltaReason   *string `json:"delta_reason"`
}

// ColumnDescription is one column of a Description.
type ColumnDescription struct {
	Name     string  `json:"name"`
	Type     string  `json:"type"`
	Nullable bool    `json:"nullable"`
	Comment  *string `json:"comment"`
}

// Describe sums up a table.
func (svc *Service) Describe(ctx context.Context, at query.At) (Description, error) {
	s, err := svc.snapshotAt(ctx, at)
	if err != nil {
		return Description{}, err
	}
	d := Description{
		Table: s.Name, Version: s.Version, Rows: s.Totals.LiveRows, Files: s.Totals.Files, Bytes: s.Totals.Bytes,
		ClusterBy: column.Names(layout.Keys(s)), PartitionBy: []string{}, Properties: s.Properties, Comment: optional(s.Properties.Comment),
	}
	d.ClusterByAuto, d.Learned = s.ClusterByAuto, svc.learned(s)
	d.Indexes = indexer.Describe(s, svc.Manifest.Indexes(s.Table))
	if svc.MayWrite() != nil {
		d.DeltaReason = new("only the primary keeps the log up to date, so ask that server")
	} else {
		d.DeltaLocation, d.DeltaReason = svc.Delta.Location(ctx, s)
	}
	for _, column := range s.Schema.Columns {
		f := column.Field
		d.Columns = append(d.Columns, ColumnDescription{f.Name, value.TypeName(f), f.Nullable, optional(vec.Comment(f))})
	}
	for _, field := range s.PartitionFields() {
		d.PartitionBy = append(d.PartitionBy, field.Name)
	}
	return d, nil
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// allLeaves returns every column, with each struct replaced by its leaves.
func allLeaves(schema *snapshot.Schema) (leaves []column.Column) {
	for i, field := range schema.Fields() {
		own := schema.Fields()[i : i+1]
		if field.Type.ID() == arrow.STRUCT {
			own = schema.Fields() // A field's name is quoted where it would clash with a column's.
		}
		c, _ := column.Of(own, column.Leaf{Column: field.ID})
		leaves = append(leaves, column.Leaves(own, c)...)
	}
	return leaves
}

// FileList is the outcome of files.
type FileList struct {
	Version int64             `json:"version"`
	Files   []FileDescription `json:"files"`
}

// FileDescription is one data file. Its statistics count deleted rows too.
type FileDescription struct {
	Path        string `json:"path"`
	Rows        int64  `json:"rows"`
	DeletedRows int64  `json:"deleted_rows"`
	Bytes       int64  `json:"bytes"`
	RowGroups   int    `json:"row_groups"`
	// Cube is null for an unclustered file.
	Cube  *uint64          `json:"cube"`
	Min   map[string]any   `json:"min"`
	Max   map[string]any   `json:"max"`
	Nulls map[string]int64 `json:"nulls"`
}

// Files lists a table's data files.
func (svc *Service) Files(ctx context.Context, at query.At) (FileList, error) {
	s, err := svc.snapshotAt(ctx, at)
	if err != nil {
		return FileList{}, err
	}
	list := FileList{Version: s.Version, Files: []FileDescription{}}
	leaves := allLeaves(s.Schema)
	for file := range s.Files() {
		d := FileDescription{
			Path: svc.Store.Locate(file.Path()), Rows: file.Rows, DeletedRows: file.DeletedRows(), Bytes: file.Bytes,
			RowGroups: file.Groups, Min: map[string]any{}, Max: map[string]any{}, Nulls: map[string]int64{},
		}
		if file.Cluster != nil && len(file.Cluster.Keys) > 0 {
			d.Cube = &file.Cluster.Cube
		}
		for _, leaf := range leaves {
			bounds := file.Stats.Of(leaf.Leaf)
			d.Min[leaf.Name], d.Max[leaf.Name] = bounds.Min.JSON(leaf.Type), bounds.Max.JSON(leaf.Type)
			d.Nulls[leaf.Name] = bounds.Nulls
		}
		list.Files = append(list.Files, d)
	}
	return list, nil
}

// HistoryRequest asks for history.
type HistoryRequest struct {
	Table      string `json:"table"`
	Limit      *int64 `json:"limit,omitempty"`
	MinVersion *int64 `json:"min_version,omitempty"`
}

// History is the outcome of history: the commits that can still be read, newest first.
type History struct {
	Commits []Commit `json:"commits"`
}

// Commit is one entry of a History.
type Commit struct {
	Version      int64              `json:"version"`
	Time         time.Time          `json:"time"`
	Operation    snapshot.Operation `json:"operation"`
	Note         string             `json:"note,omitempty"`
	RowsAdded    int64              `json:"rows_added"`
	RowsRemoved  int64              `json:"rows_removed"`
	FilesAdded   int                `json:"files_added"`
	FilesRemoved int                `json:"files_removed"`
}

// History lists a table's commits.
func (svc *Service) History(ctx context.Context, r HistoryRequest) (History, error) {
	limit := int64(math.MaxInt64)
	if r.Limit != nil {
		if limit = *r.Limit; limit < 0 {
			return History{}, fault.Invalid(`"limit" must not be negative`)
		}
	}
	if err := svc.Await(ctx, r.Table, r.MinVersion, nil); err != nil {
		return History{}, err
	}
	table, release, err := svc.Head(ctx, r.Table)
	if err != nil {
		return History{}, err
	}
	defer release()
	summaries, err := svc.Manifest.History(table, limit)
	history := History{Commits: make([]Commit, len(summaries))}
	for i, s := range summaries {
		history.Commits[i] = Commit{s.Version, s.Time(), s.Operation, s.Note, s.RowsAdded, s.RowsRemoved, s.FilesAdded, s.FilesRemoved}
	}
	return history, err
}
