package indexer

import (
	"cmp"
	"slices"

	"flightd/internal/column"
	"flightd/internal/index"
	"flightd/internal/snapshot"
	"flightd/manifest"
)

const (
	// maxRows bounds the rows of an index file, and so the time to build it again, unless one data file has more.
	maxRows = 1 << 27
	// A new index file takes in each older one that has at most growth times its rows. So a column has a logarithmic
	// number of them, and a row is indexed again a logarithmic number of times.
	growth = 4
	// An index file is built again once less than this share of its rows is in files that the table still has.
	leastLiveShare = 0.75
)

// step replaces some index files by one that covers some data files. Either list may be empty.
type step struct {
	column column.Column
	files  []*snapshot.File
	remove []*snapshot.Index
}

func (s step) empty() bool { return len(s.files)+len(s.remove) == 0 }

// withLeaf returns the one of some columns that a leaf identifies.
func withLeaf(columns []column.Column, leaf column.Leaf) (column.Column, bool) {
	if at := slices.IndexFunc(columns, func(c column.Column) bool { return c.Leaf == leaf }); at >= 0 {
		return columns[at], true
	}
	return column.Column{}, false
}

// upToDate reports whether a table's indexes need no step. Like the rest of this file, it does no I/O.
func upToDate(table *manifest.Table, wanted []column.Column, damaged func(*snapshot.Index) bool) bool {
	return dropUnwanted(table, wanted).empty() &&
		!slices.ContainsFunc(wanted, func(c column.Column) bool { return !stepFor(table, c, damaged).empty() })
}

func dropUnwanted(table *manifest.Table, wanted []column.Column) step {
	return step{remove: slices.DeleteFunc(slices.Clone(table.Indexes), func(x *snapshot.Index) bool {
		_, ok := withLeaf(wanted, x.Leaf)
		return ok
	})}
}

// stepFor returns the next change that the index of a column needs.
func stepFor(table *manifest.Table, c column.Column, damaged func(*snapshot.Index) bool) step {
	s, live := step{column: c}, map[*snapshot.Index]int64{}
	var kept []*snapshot.Index
	for _, x := range table.Indexes {
		if x.Leaf != c.Leaf {
			continue
		}
		live[x] = rowsOf(coveredFiles(table.Snapshot, x))
		if x.Form != index.FormOf(c.Type) || damaged(x) || !table.NeedsFilesOf(x) || float64(live[x]) < leastLiveShare*float64(x.Rows) {
			s.remove = append(s.remove, x)
		} else {
			kept = append(kept, x)
		}
	}
	var rows int64
	for file := range table.Files() {
		if slices.ContainsFunc(kept, func(x *snapshot.Index) bool { return x.Covers(file.ID) }) {
			continue
		} else if rows > 0 && rows+file.Rows > maxRows {
			break
		}
		s.files, rows = append(s.files, file), rows+file.Rows
	}
	slices.SortFunc(kept, func(a, b *snapshot.Index) int { return cmp.Compare(live[a], live[b]) })
	for _, x := range kept {
		if live[x] > growth*rows || rows+live[x] > maxRows {
			break
		}
		s.files, s.remove, rows = append(s.files, coveredFiles(table.Snapshot, x)...), append(s.remove, x), rows+live[x]
	}
	slices.SortFunc(s.files, func(a, b *snapshot.File) int { return cmp.Compare(a.ID, b.ID) })
	return s
}

// coveredFiles returns those of a table's files that an index covers.
func coveredFiles(table *snapshot.Snapshot, x *snapshot.Index) (files []*snapshot.File) {
	for _, indexed := range x.Files {
		if file := table.File(indexed.ID); file != nil {
			files = append(files, file)
		}
	}
	return files
}

func rowsOf(files []*snapshot.File) (rows int64) {
	for _, file := range files {
		rows += file.Rows
	}
	return rows
}
