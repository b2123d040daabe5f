// Package dml holds the statements that change rows: uploads, merges, updates, deletes and restores.
package dml

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"flightd/internal/column"
	"flightd/internal/ingest"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/value"
	"flightd/internal/workload/recorder"
	"flightd/scan"
)

// Service runs the statements.
type Service struct{ *txn.Manager }

// record adds a matcher's filter to the table's summary. keys is for a merge.
func record(t *txn.Txn, table *snapshot.Snapshot, m *scan.Matcher, keys ...column.Leaf) {
	t.Workload.Record(recorder.Observation{Table: table, Filter: m.Filter, Counts: &m.RowCounts, Keys: keys})
}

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

func (c *rowChange) apply(ctx context.Context, at *snapshot.Snapshot) (_ snapshot.Edit, err error) {
	var matches scan.Matches
	if c.matcher != nil {
		if matches, err = c.matcher.MatchTable(ctx, at); err != nil {
			return snapshot.Edit{}, err
		}
	}
	return c.edit(ctx, at, matches)
}

// edit returns the edit that adds the uploads, and removes the replaced files and some other rows.
func (c *rowChange) edit(ctx context.Context, at *snapshot.Snapshot, matches scan.Matches) (snapshot.Edit, error) {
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
	if len(matches) == 0 {
		return edit, nil
	}
	c.removed += matches.Rows()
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
	return edit, nil
}

// statement returns the change as a statement that conflicts with nothing but a change to the columns
// of its filter.
func (c *rowChange) statement() *txn.Statement {
	s := &txn.Statement{Apply: c.apply, Blind: c.matcher == nil, Where: c.matcher}
	if c.matcher != nil {
		s.Validate = func(_ context.Context, other txn.Concurrent) error {
			return other.CheckColumns(c.matcher.Filter.Fields())
		}
		s.Writes = func(context.Context) ([]txn.WriteSet, error) { return []txn.WriteSet{{Filter: c.matcher.Filter}}, nil }
	}
	return s
}

// includesConcurrentRows reports whether a statement also applies to the matching rows that concurrent writes add, where
// it would otherwise conflict with them. Only a single statement under the row scope does.
func includesConcurrentRows(tt *txn.TableTxn) bool {
	return !tt.Txn.Explicit() && tt.Snapshot().Properties.ConflictScope == snapshot.RowScope
}

// checkedStatement returns the change as a statement under the conflict rules of update and delete.
// In an explicit transaction, or with the partition scope, a concurrent change to a matching row is a conflict.
func (c *rowChange) checkedStatement(tt *txn.TableTxn, scope snapshot.Scope) *txn.Statement {
	s := c.statement()
	checkColumns := s.Validate
	strict := !tt.Replaced() && (tt.Txn.Explicit() || scope == snapshot.PartitionScope)
	s.Validate = func(ctx context.Context, other txn.Concurrent) error {
		if err := cmp.Or(c.checkScope(other, scope), checkColumns(ctx, other)); err != nil || !strict {
			return err
		}
		return other.CheckRows(ctx, c.matcher)
	}
	return s
}

// checkScope returns the conflicts that do not depend on which rows match.
func (c *rowChange) checkScope(other txn.Concurrent, scope snapshot.Scope) error {
	if err := other.CheckNoRestore(); err != nil || scope != snapshot.PartitionScope {
		return err
	}
	return other.CheckPartitions(c.partitions)
}

// replaceAll returns the statement that removes all rows, and adds the uploads.
func replaceAll(operation snapshot.Operation, uploads ...*ingest.Upload) (*rowChange, *txn.Statement) {
	c := &rowChange{operation: operation, replaces: func(*snapshot.File) bool { return true }, uploads: uploads}
	s := c.statement()
	s.Reset = txn.ResetBy(operation, 0)
	return c, s
}
