package indexer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/index"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/txn"
	"flightd/internal/vec"
	"flightd/manifest"
	"flightd/scan"
)

// uploadBytes is what a remote store buffers of a file that is being written.
const uploadBytes = 10 << 20

// run makes one change to a table's indexes. It pins nothing, so that it holds no vacuum back: if a data file goes
// meanwhile, it returns manifest.ErrForgotten.
func (ix *Indexer) run(ctx context.Context, table *snapshot.Snapshot, s step) (err error) {
	if at := slices.IndexFunc(s.remove, ix.Scanner.IsDamaged); at >= 0 {
		slog.Warn("an index file is damaged or missing, and is built again", "file", s.remove[at].Path())
	}
	var built *snapshot.Index
	if len(s.files) > 0 {
		if built, err = ix.build(ctx, table, s); err != nil {
			return err
		}
	}
	err = ix.Manifest.SwapIndexes(table.Table, built, s.remove)
	// A log settles an uncertain swap later. Without one the rest can go: an index that turns out to be missing is built again.
	unsettled := errors.Is(err, manifest.ErrUncertain) && ix.Manifest.HasLog()
	named := ix.Manifest.Indexes(table.Table)
	var paths []string
	for _, x := range append(slices.Clip(s.remove), built) {
		switch {
		case x == nil:
		case unsettled:
			ix.DeleteOnceSettled([]string{x.Path()})
		case slices.ContainsFunc(named, func(kept *snapshot.Index) bool { return kept.ID == x.ID }):
		case x == built:
			ix.discard(x)
		default:
			paths = append(paths, x.Path())
		}
	}
	return errors.Join(err, ix.Deleter.Delete(context.WithoutCancel(ctx), paths))
}

// build writes an index file durably.
func (ix *Indexer) build(ctx context.Context, table *snapshot.Snapshot, s step) (*snapshot.Index, error) {
	if err := ix.Manifest.Writable(); err != nil {
		return nil, err
	}
	isFirst := !slices.ContainsFunc(ix.Manifest.Indexes(table.Table), func(x *snapshot.Index) bool { return x.Leaf == s.column.Leaf })
	if isFirst && table.Properties.IndexColumns.Auto() {
		ix.Workload.Flush(ctx) // Without the look-ups that ask for it, a server would drop the index after a crash.
	}
	id, err := ix.Manifest.NewID()
	if err != nil {
		return nil, err
	}
	x := describe(table.Table, snapshot.FileID(id), s.column, s.files)
	err = encode(ctx, ix.Env, table, x, func(content func(io.Writer) error) error {
		return store.Write(ctx, ix.Store.Create, x.Path(), content)
	})
	if err == nil {
		err = ix.Store.SyncDir(ctx, table.Table.Dir())
	}
	if err == nil {
		return x, nil
	}
	ix.discard(x)
	if now := ix.Manifest.Catalog().ByID(table.Table); now == nil || !now.NeedsFilesOf(x) {
		return nil, manifest.ErrForgotten
	}
	return nil, fmt.Errorf("index column %q: %w", s.column.Name, err)
}

// discard deletes a file that the manifest does not name, and the folder that it made again if its table is dropped.
func (ix *Indexer) discard(x *snapshot.Index) {
	if ix.Deleter.DeleteUncommitted([]string{x.Path()}); ix.Manifest.Catalog().ByID(x.Table) == nil {
		ix.CleanUpTable(context.Background(), x.Table)
	}
}

// describe returns an index of some files, but for what writing it fills in.
func describe(table snapshot.TableID, id snapshot.FileID, c column.Column, files []*snapshot.File) *snapshot.Index {
	x := &snapshot.Index{Table: table, ID: id, Leaf: c.Leaf, Form: index.FormOf(c.Type), Salt: rand.Uint32(), Built: time.Now()}
	for _, file := range files {
		x.Files = append(x.Files, snapshot.IndexedFile{ID: file.ID, FirstGroup: x.Groups})
		x.Groups, x.Rows = x.Groups+file.Groups, x.Rows+file.Rows
	}
	return x
}

// encode reads the column of x from its files, which the table must have, and gives write the content of the index file.
func encode(ctx context.Context, env *txn.Env, table *snapshot.Snapshot, x *snapshot.Index, write func(content func(io.Writer) error) error) error {
	memory, bytes := env.Memory.Spillable.Reserve(ctx, budget.Spillable), index.BuilderBytes(x.Rows)
	defer memory.Release()
	if env.Store.Remote() {
		bytes += min(8*x.Rows, uploadBytes)
	}
	if err := memory.GrowUpTo(ctx, min(bytes, env.Memory.Spillable.Size()/3), bytes); err != nil {
		return err
	}
	memory.Adjust(bytes - memory.Held())

	// With no filter and no deleted rows, a scan gives one batch for each row group.
	files := coveredFiles(table, x)
	for i, file := range files {
		whole := *file
		whole.Deleted, files[i] = nil, &whole
	}
	var in column.Inputs
	c, _ := column.Of(table.Schema.Fields(), x.Leaf)
	in.Add(table.Schema.Fields(), c)
	builder, groups := index.NewBuilder(env.Dir), 0
	defer builder.Close()
	if err := env.Scanner.Run(ctx, slices.Values(files), scan.Query{Fields: in.Fields, ReadOnce: true}, func(b vec.Batch) error {
		groups++
		return builder.Add(in.Arrays(b)[0])
	}); err != nil {
		return err
	} else if groups != x.Groups {
		return fmt.Errorf("the scan gave %d batches for %d row groups", groups, x.Groups)
	}
	return write(func(w io.Writer) error { return builder.Write(w, x) })
}
