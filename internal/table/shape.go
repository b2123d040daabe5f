package table

import (
	"context"

	"flightd/internal/snapshot"
)

// Shape is a version of a table, without its rows.
type Shape struct {
	Version int64
	*snapshot.Definition
}

// Shape returns what a statement must know of a table before it runs. Unlike Describe, it does
// not make a transaction depend on the table's rows.
func (db *DB) Shape(ctx context.Context, r DescribeRequest) (Shape, error) {
	s := &Scan{db: db, request: ScanRequest{Table: r.Table, Version: r.Version, AsOf: r.AsOf}}
	if err := s.request.check(); err != nil {
		return Shape{}, err
	}
	j, release, err := db.jobFor(ctx, r.Transaction, r.Table)
	if err != nil {
		return Shape{}, err
	}
	defer release()
	if !j.explicit && j.catalog.Table(r.Table) == nil {
		return Shape{}, noSuchTable(j.caller, j.catalog, r.Table)
	}
	if err := j.withDraft(ctx, r.Table, s.pickSnapshot); err != nil {
		return Shape{}, err
	}
	return Shape{s.snapshot.Version, s.snapshot.Definition}, nil
}
