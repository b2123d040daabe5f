// Package changes lists the edits between two versions of a table, and the rows that each added
// and removed. Conflict checks and the change feed are built on it.
package changes

import (
	"flightd/internal/snapshot"
	"flightd/manifest"
)

// Change is one committed edit. A commit of several statements has one for each.
type Change struct {
	snapshot.Edit
	// Version is the one that the edit's commit made.
	Version       int64
	Before, After *snapshot.Snapshot
}

// Between visits, in order, the edits that lead from a pinned snapshot to a later version.
func Between(m *manifest.Manifest, from *snapshot.Snapshot, to int64, visit func(Change) error) error {
	for version, before := from.Version+1, from; version <= to; version++ {
		edits, err := m.Edits(from.Table, version-1, before.Definition)
		if err != nil {
			return err
		}
		for _, edit := range edits {
			change := Change{edit, version, before, before.Apply(edit)}
			if err := visit(change); err != nil {
				return err
			}
			before = change.After
		}
	}
	return nil
}

// Added returns files whose live rows are those that the edit added. An OPTIMIZE adds none.
func (c Change) Added() []*snapshot.File {
	if !c.ChangesRows() {
		return nil
	}
	return c.Add
}

// Removed returns files whose live rows are those that the edit removed. An OPTIMIZE removes none.
func (c Change) Removed() (files []*snapshot.File) {
	if !c.ChangesRows() {
		return nil
	}
	for _, id := range c.Remove {
		files = append(files, c.Before.File(id))
	}
	for id, rows := range c.Delete {
		files = append(files, c.Before.File(id).Only(rows))
	}
	return files
}
