// Package dml holds the statements that change rows: uploads, upserts, updates, deletes and restores.
package dml

import (
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"flightd/internal/ingest"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/value"
	"flightd/scan"
)

// Service runs the statements.
type Service struct{ *txn.Manager }

// rowChange removes rows and adds uploads. Every statement that changes rows is one.
//
// It finds the rows to remove by running its filter on the head, so an OPTIMIZE that moved them
// meanwhile does no harm. That is sound because its checks see every row that was added or
// removed, and every change to a column that the filter names.
type rowChange struct {
	operation snapshot.Operation
	// matcher picks rows to remove, and replaces picks whole files. Either may be nil.
	matcher  *scan.Matcher
	replaces func(*snapshot.File) bool
	uploads  []*ingest.Upload

	// removed and partitions describe the last edit.
	removed    int64
	partitions map[value.Key]bool
}

func (c *rowChange) apply(ctx context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
	edit := snapshot.Edit{Operation: c.operation}
	c.removed, c.partitions = 0, map[value.Key]bool{}
	defined := at
	for _, u := range c.uploads {
		definition, err := u.Fit(ctx, defined)
		if err != nil {
			return edit, err
		}
		if definition != defined.Definition {
			edit.Definition = definition
			defined = at.Apply(snapshot.Edit{Definition: definition})
		}
		edit.Add = append(edit.Add, u.Files...)
	}
	for _, file := range edit.Add {
		c.partitions[file.Partition] = true
	}

	if c.replaces != nil {
		for file := range at.Files() {
			if c.replaces(file) {
				edit.Remove = append(edit.Remove, file.ID)
				c.removed += file.LiveRows()
			}
		}
	}
	if c.matcher == nil {
		return edit, nil
	}
	matches, err := c.matcher.MatchTable(ctx, at)
	c.removed = matches.Rows()
	edit.Delete = map[snapshot.FileID]*roaring.Bitmap{}
	for _, id := range slices.Sorted(maps.Keys(matches)) {
		file := at.File(id)
		c.partitions[file.Partition] = true
		if int64(matches[id].GetCardinality()) == file.LiveRows() {
			edit.Remove = append(edit.Remove, id)
		} else {
			edit.Delete[id] = matches[id]
		}
	}
	return edit, err
}

// statement returns the change as a statement that conflicts with nothing but a change to the columns
// of its filter.
func (c *rowChange) statement() *txn.Statement {
	s := &txn.Statement{Apply: c.apply, Blind: c.matcher == nil, Where: c.matcher}
	if c.matcher != nil {
		s.Validate = func(_ context.Context, other txn.Concurrent) error {
			return other.CheckColumns(c.matcher.Filter.Fields())
		}
	}
	return s
}

// includesConcurrentRows reports whether a statement also applies to the matching rows that concurrent writes add, where
// it would otherwise conflict with them. Only a single statement under the row scope does.
func includesConcurrentRows(tt *txn.TableTxn) bool {
	return !tt.Txn.Explicit() && tt.Snapshot().Properties.ConflictScope == snapshot.RowScope
}

// checkedStatement returns the change as a statement under the conflict rules of update, delete and upsert.
// In an explicit transaction, or with the partition scope, a concurrent change to a matching row is a conflict.
func (c *rowChange) checkedStatement(tt *txn.TableTxn, scope snapshot.Scope) *txn.Statement {
	s := c.statement()
	checkColumns := s.Validate
	strict := !tt.Replaced() && (tt.Txn.Explicit() || scope == snapshot.PartitionScope)
	s.Validate = func(ctx context.Context, other txn.Concurrent) error {
		if err := other.CheckNoRestore(); err != nil {
			return err
		}
		if scope == snapshot.PartitionScope {
			if err := other.CheckPartitions(c.partitions); err != nil {
				return err
			}
		}
		if err := checkColumns(ctx, other); err != nil || !strict {
			return err
		}
		return other.CheckRows(ctx, c.matcher)
	}
	return s
}

// replaceAll returns the statement that removes all rows, and adds the uploads.
func replaceAll(operation snapshot.Operation, uploads ...*ingest.Upload) (*rowChange, *txn.Statement) {
	c := &rowChange{operation: operation, replaces: func(*snapshot.File) bool { return true }, uploads: uploads}
	s := c.statement()
	s.Reset = txn.ResetBy(operation, 0)
	return c, s
}
