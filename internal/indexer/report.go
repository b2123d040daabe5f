package indexer

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/index"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
)

// Check verifies an index file's checksums. If the table still has its column and all its files, it also builds the index
// again from their rows, which must give the same bytes.
func Check(ctx context.Context, env *txn.Env, table *snapshot.Snapshot, x *snapshot.Index) error {
	stored, rebuilt := xxhash.New(), xxhash.New()
	if err := index.Copy(ctx, stored, env.Store, x); err != nil {
		return err
	}
	c, exists := column.Of(table.Schema.Fields(), x.Leaf)
	files := coveredFiles(table, x)
	if !exists || index.FormOf(c.Type) != x.Form || len(files) < len(x.Files) {
		return nil
	}
	again := describe(x.Table, x.ID, c, files)
	again.Salt = x.Salt
	err := encode(ctx, env, table, again, func(content func(io.Writer) error) error { return content(rebuilt) })
	if err == nil && (rebuilt.Sum64() != stored.Sum64() || !slices.Equal(again.Files, x.Files)) {
		return fault.Corrupt("index file %s does not match the rows of column %q; to build it again, set index_columns to none and back", x.Path(), c.Name)
	}
	return err
}

// Description is the index of one column, as describe shows it.
type Description struct {
	Column string `json:"column"`
	// Rows counts the table's rows that it covers. Files and Bytes are those of the index.
	Rows  int64 `json:"rows"`
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// Describe sums up the index files that serve a version of a table, by column. It never returns nil.
func Describe(table *snapshot.Snapshot, indexes []*snapshot.Index) []Description {
	all := []Description{}
	for _, x := range indexes {
		c, exists := column.Of(table.Schema.Fields(), x.Leaf)
		if !exists || index.FormOf(c.Type) != x.Form {
			continue
		}
		at, found := slices.BinarySearchFunc(all, c.Name, func(d Description, name string) int { return strings.Compare(d.Column, name) })
		if !found {
			all = slices.Insert(all, at, Description{Column: c.Name})
		}
		all[at].Files, all[at].Bytes = all[at].Files+1, all[at].Bytes+x.Bytes
		for _, file := range coveredFiles(table, x) {
			all[at].Rows += file.LiveRows()
		}
	}
	return all
}
