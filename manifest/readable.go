package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
)

// ReadableFiles replays every readable version of a pinned table, and returns their files.
func (m *Manifest) ReadableFiles(table *Table) (files map[snapshot.FileID]*snapshot.File, err error) {
	defer fault.Recover(&err)
	files = map[snapshot.FileID]*snapshot.File{}
	collect := func(s *snapshot.Snapshot) {
		for file := range s.Files() {
			files[file.ID] = file
		}
	}
	collect(table.Snapshot)
	replayed, pin, err := m.At(table, table.Horizon)
	if err != nil {
		return files, err
	}
	defer pin.Release()
	collect(replayed)
	for version := table.Horizon; version < table.Version; version++ {
		edits, err := m.Edits(table.Table, version, replayed.Definition)
		if err != nil {
			return files, err
		}
		for _, edit := range edits {
			for _, file := range edit.Add {
				files[file.ID] = file
			}
		}
		replayed = replayed.Apply(edits...)
	}
	if replayed.Totals != table.Totals {
		return files, fmt.Errorf("its commits add up to %+v, but its checkpoint to %+v", replayed.Totals, table.Totals)
	}
	_, err = m.History(table, table.Version)
	return files, err
}

// AllReadableFiles returns the ReadableFiles of all tables, in order of id.
func (m *Manifest) AllReadableFiles(catalog Catalog) (all []*snapshot.File, err error) {
	for table := range catalog.Tables() {
		files, err := m.ReadableFiles(table)
		if err != nil {
			return nil, fmt.Errorf("table %q: %w", table.Name, err)
		}
		all = slices.AppendSeq(all, maps.Values(files))
	}
	slices.SortFunc(all, func(a, b *snapshot.File) int { return cmp.Compare(a.ID, b.ID) })
	return all, nil
}
