package maintain

import (
	"context"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/fault"
	"flightd/internal/rewrite"
	"flightd/internal/snapshot"
	"flightd/internal/txn"
	"flightd/internal/value"
	"flightd/layout"
)

// rewrittenBin is a bin whose new files are written and not yet committed.
type rewrittenBin struct {
	// bin holds the inputs as they were read. One that was gone by then has no live rows.
	bin        layout.Bin
	result     *rewrite.Result
	scope      snapshot.Scope
	background bool
	// abandoned is set when background work took an input. The rows are then left where they are.
	abandoned bool
	// outputs holds the files of the last edit.
	outputs []*snapshot.File
}

// inputTaken marks the conflict of an OPTIMIZE with a concurrent write that replaced one of its files.
type inputTaken struct{ error }

func (e inputTaken) Unwrap() error { return e.error }

func (o *optimizer) rewrite(ctx context.Context, tt *txn.TableTxn, bin layout.Bin, progress func(int64)) (*rewrittenBin, error) {
	view, svc := tt.Snapshot(), o.svc
	if view.Table != o.view.Table {
		return nil, fault.Conflict("table %q was dropped or renamed during the optimize", o.view.Name)
	}
	bin.Files = slices.Clone(bin.Files)
	for i, planned := range bin.Files {
		if bin.Files[i] = view.File(planned.ID); bin.Files[i] == nil {
			bin.Files[i], o.inputReplaced = planned.Only(roaring.New()), true
		}
	}
	r := &rewrittenBin{bin: bin, scope: view.Properties.ConflictScope, background: o.background}
	if r.abandoned = bin.Rows() == 0 || !holdsKeys(view.Schema, bin.Cluster); r.abandoned {
		r.bin.Files = nil
		return r, nil
	}

	err := o.withMemory(ctx, rewrite.MemoryWanted(bin), func(ctx context.Context, granted int64) (err error) {
		defer func(start time.Time) { svc.Metrics.RewriteSeconds.Add(time.Since(start).Seconds()) }(time.Now())
		r.result, err = rewrite.Run(ctx, rewrite.Env{
			Store: svc.Store, MemoryBytes: granted, TempDir: svc.Dir, Workers: o.workers, Progress: progress,
			NewFileID: func() (snapshot.FileID, error) { return tt.Txn.NewFile(ctx, view.Table) },
		}, view.Schema, bin)
		return err
	})
	if err != nil {
		return nil, err
	}
	tt.Txn.AtEnd(r.result.Close)
	return r, svc.Store.SyncDir(ctx, view.Table.Dir())
}

// withMemory runs a rewrite in up to the wanted bytes. The background takes at most half of the
// pool, which leaves a user's OPTIMIZE enough to start. That in turn leaves the background a twelfth.
func (o *optimizer) withMemory(ctx context.Context, wanted int64, work func(ctx context.Context, granted int64) error) error {
	pool := o.Txn.Memory.Spillable
	least, most := pool.Size()/3, pool.Size()/12*11
	if o.background {
		least, most = pool.Size()/12, pool.Size()/2
	}
	memory := pool.Reserve(ctx, budget.Spillable)
	defer memory.Release()
	if err := memory.GrowUpTo(ctx, least, min(wanted, most)); err != nil {
		return err
	}
	return work(ctx, memory.Held())
}

// holdsKeys reports whether the columns that a bin was planned by are still there.
func holdsKeys(schema *snapshot.Schema, cluster *snapshot.Cluster) bool {
	return cluster == nil || !slices.ContainsFunc(cluster.Keys, func(key column.Leaf) bool {
		c, present := column.Of(schema.Fields(), key)
		return !present || !value.Orderable(c.Type) // A learned key that held only nulls may have become a list.
	})
}

func (r *rewrittenBin) statement() *txn.Statement {
	inputs, partitions := map[snapshot.FileID]bool{}, map[value.Key]bool{}
	for _, file := range r.bin.Files {
		inputs[file.ID], partitions[file.Partition] = file.LiveRows() > 0, true
	}
	return &txn.Statement{Apply: r.apply, Validate: func(_ context.Context, other txn.Concurrent) error {
		if r.abandoned {
			return nil
		}
		if err := other.CheckNoRestore(); err != nil {
			return err
		}
		// The new files may hold rows that were deleted before the conversion, and so not checked by it.
		if other.Definition != nil && other.Before.Exists() && len(other.After.Schema.ConvertedSince(other.Before.Schema)) > 0 {
			return inputTaken{other.Conflict("converted a column that this optimize read")}
		}
		if r.scope == snapshot.PartitionScope && !other.Background {
			return other.CheckPartitions(partitions)
		}
		// Update, delete and upsert remove a file only by deleting all its rows, which carries over.
		replaces := slices.Contains([]snapshot.Operation{snapshot.Optimize, snapshot.Overwrite, snapshot.Truncate, snapshot.Replace}, other.Operation)
		if !replaces || !slices.ContainsFunc(other.Remove, func(id snapshot.FileID) bool { return inputs[id] }) {
			return nil
		}
		if r.abandoned = other.Background; r.abandoned {
			return nil
		}
		return inputTaken{other.Conflict("replaced files that this optimize read")}
	}}
}

// apply swaps the files, and carries over the rows that were deleted since they were read.
func (r *rewrittenBin) apply(_ context.Context, at *snapshot.Snapshot) (snapshot.Edit, error) {
	r.outputs = nil
	if r.abandoned {
		return snapshot.Edit{}, nil
	}
	edit := snapshot.Edit{Operation: snapshot.Optimize, Background: r.background}
	deleted := map[snapshot.FileID]*roaring.Bitmap{}
	for _, read := range r.bin.Files {
		now := at.File(read.ID)
		if now == nil {
			now = read.Only(roaring.New())
		} else {
			edit.Remove = append(edit.Remove, read.ID)
		}
		if now.DeletedRows() > read.DeletedRows() {
			deleted[read.ID] = now.Deleted
		}
	}
	if len(edit.Remove) == 0 {
		return snapshot.Edit{}, nil
	}
	carried, err := r.result.Carry(deleted)
	for _, file := range r.result.Files {
		if file = file.Without(carried[file.ID]); file.LiveRows() > 0 {
			edit.Add = append(edit.Add, file)
		}
	}
	r.outputs = edit.Add
	return edit, err
}
