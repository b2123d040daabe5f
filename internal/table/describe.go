package table

import (
	"context"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/auth"
	"flightd/internal/conform"
	"flightd/internal/expr"
	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// Listing is a table as ListFlights shows it.
type Listing struct {
	Name        string
	Schema      *arrow.Schema
	Rows, Bytes int64
}

// List returns the tables that the caller may read, in order of name.
func (db *DB) List(ctx context.Context) (tables []Listing) {
	for t := range db.manifest.Catalog().Tables() {
		if _, err := auth.Require(ctx, auth.Read, t.Name); err != nil {
			continue
		}
		schema := conform.NewPresenter(t.Schema.Columns, t.Schema).Schema()
		tables = append(tables, Listing{t.Name, schema, t.Totals.LiveRows, t.Totals.Bytes})
	}
	return tables
}

// DescribeRequest is the body of describe and of files.
type DescribeRequest struct {
	Table       string `json:"table"`
	Version     *int64 `json:"version,omitempty"`
	AsOf        string `json:"as_of,omitempty"`
	Transaction string `json:"transaction,omitempty"`
}

// look returns the snapshot that a request means, whose files it does not keep.
func (db *DB) look(ctx context.Context, r DescribeRequest) (*snapshot.Snapshot, error) {
	s, err := db.Scan(ctx, ScanRequest{Table: r.Table, Version: r.Version, AsOf: r.AsOf, Transaction: r.Transaction})
	if err != nil {
		return nil, err
	}
	s.Close()
	return s.snapshot, nil
}

// Description is the outcome of describe.
type Description struct {
	Table       string              `json:"table"`
	Version     int64               `json:"version"`
	Rows        int64               `json:"rows"`
	Files       int64               `json:"files"`
	Bytes       int64               `json:"bytes"`
	Columns     []ColumnDescription `json:"columns"`
	ClusterBy   []string            `json:"cluster_by"`
	PartitionBy []string            `json:"partition_by"`
	Properties  snapshot.Properties `json:"properties"`
	// DeltaLocation is null where the table has no Delta log, and DeltaReason then says why.
	DeltaLocation *string `json:"delta_location"`
	DeltaReason   *string `json:"delta_reason"`
}

// ColumnDescription is one column of a Description.
type ColumnDescription struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Nullable bool   `json:"nullable"`
}

// Describe sums up a table.
func (db *DB) Describe(ctx context.Context, r DescribeRequest) (Description, error) {
	s, err := db.look(ctx, r)
	if err != nil {
		return Description{}, err
	}
	d := Description{
		Table: s.Name, Version: s.Version, Rows: s.Totals.LiveRows, Files: s.Totals.Files, Bytes: s.Totals.Bytes,
		ClusterBy: columnNames(s.Keys()), PartitionBy: []string{}, Properties: s.Properties,
	}
	d.DeltaLocation, d.DeltaReason = db.deltaLocation(ctx, s)
	for _, column := range s.Schema.Columns {
		d.Columns = append(d.Columns, ColumnDescription{column.Field.Name, column.Field.Type.String(), column.Field.Nullable})
	}
	for _, field := range s.PartitionFields() {
		d.PartitionBy = append(d.PartitionBy, field.Name)
	}
	return d, nil
}

func columnNames(columns []expr.Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// allLeaves returns every column, with each struct replaced by its leaves.
func allLeaves(schema *snapshot.Schema) (leaves []expr.Column) {
	for i, field := range schema.Fields() {
		own := schema.Fields()[i : i+1]
		if field.Type.ID() == arrow.STRUCT {
			own = schema.Fields() // A field's name is quoted where it would clash with a column's.
		}
		column, _ := expr.ColumnOf(own, expr.Leaf{Column: field.ID})
		leaves = append(leaves, expr.Leaves(own, column)...)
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
func (db *DB) Files(ctx context.Context, r DescribeRequest) (FileList, error) {
	s, err := db.look(ctx, r)
	if err != nil {
		return FileList{}, err
	}
	list := FileList{Version: s.Version, Files: []FileDescription{}}
	leaves := allLeaves(s.Schema)
	for file := range s.Files() {
		d := FileDescription{
			Path: db.store.Locate(file.Path()), Rows: file.Rows, DeletedRows: file.DeletedRows(), Bytes: file.Bytes,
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

// HistoryRequest is the body of history.
type HistoryRequest struct {
	Table string `json:"table"`
	Limit *int64 `json:"limit,omitempty"`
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
func (db *DB) History(ctx context.Context, r HistoryRequest) (History, error) {
	limit := int64(math.MaxInt64)
	if r.Limit != nil {
		if limit = *r.Limit; limit < 0 {
			return History{}, fault.Invalid(`"limit" must not be negative`)
		}
	}
	table, pin, err := db.pinned(ctx, r.Table)
	if err != nil {
		return History{}, err
	}
	defer pin.Release()
	summaries, err := db.manifest.History(table, limit)
	history := History{Commits: make([]Commit, len(summaries))}
	for i, s := range summaries {
		history.Commits[i] = Commit{s.Version, s.Time(), s.Operation, s.Note, s.RowsAdded, s.RowsRemoved, s.FilesAdded, s.FilesRemoved}
	}
	return history, err
}
