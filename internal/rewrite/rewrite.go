// Package rewrite runs one bin of a layout plan: it reads the bin's files, orders their live rows
// and writes new files. It needs a store, but no manifest.
package rewrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"flightd/internal/fault"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/layout"
)

// Env is what a rewrite may use.
type Env struct {
	Store store.Store
	// NewFileID is called by one goroutine at a time.
	NewFileID func() (snapshot.FileID, error)
	// MemoryBytes bounds the live heap, and 0 means MemoryWanted. Rows that do not fit go to
	// nameless files in TempDir, or in the system's folder if that is empty.
	MemoryBytes int64
	TempDir     string
	// Workers is the most goroutines that work at once, and 0 means one for each core.
	Workers int
	// Progress may be nil. It is told the rows written so far, by one goroutine at a time.
	Progress func(rowsDone int64)
	// Shard is the part of the bin to write.
	Shard Shard
}

// A job is one run of a bin.
//
// Every row has an id: its position among all the rows of the bin's files, deleted ones included.
// Batches carry it as a last column, so that the output can say where each row came from.
type job struct {
	env    Env
	schema *snapshot.Schema
	bin    layout.Bin
	*budget
	result *Result
	// workspaces has one for each idle worker.
	workspaces chan *workspace
	// syncing finishes files, so that no core idles while the disk works.
	syncing *errgroup.Group
	// lifetime is the context of the new files, which outlast the workers that write them.
	lifetime context.Context

	mu      sync.Mutex // guards result.Files, written and the calls of env's functions
	written int64
}

// Run rewrites a bin under a schema, and leaves out deleted rows and dropped columns. The new
// files are synced, but their folder is not. On error, none of them is left in the store.
func Run(ctx context.Context, env Env, schema *snapshot.Schema, bin layout.Bin) (*Result, error) {
	j := &job{env: env, schema: schema, bin: bin, budget: newBudget(env, bin, len(schema.Columns))}
	j.result = newResult(bin.Files, env.TempDir, j.batchBytes)
	if err := j.run(ctx); err != nil {
		j.result.Close()
		return nil, errors.Join(err, j.result.deleteFiles(ctx, env))
	}
	slices.SortFunc(j.result.Files, func(a, b *snapshot.File) int { return cmp.Compare(a.ID, b.ID) })
	return j.result, nil
}

func (r *Result) deleteFiles(ctx context.Context, env Env) (err error) {
	for _, f := range r.Files {
		err = errors.Join(err, env.Store.Delete(context.WithoutCancel(ctx), f.Path()))
	}
	return err
}

func (j *job) run(ctx context.Context) error {
	j.workspaces = make(chan *workspace, j.workers)
	for range j.workers {
		j.workspaces <- new(workspace)
	}
	j.syncing, j.lifetime = errgroup.WithContext(ctx)
	j.syncing.SetLimit(j.workers)
	err := j.write(j.lifetime)
	if err = cmp.Or(j.syncing.Wait(), err); err == nil && j.env.Shard.whole() && j.written != j.bin.Rows() {
		return fmt.Errorf("internal error: a rewrite of %d rows wrote %d", j.bin.Rows(), j.written)
	}
	return err
}

func (j *job) write(ctx context.Context) (err error) {
	defer fault.Recover(&err)
	if j.bin.Rows() == 0 {
		return nil
	}
	oversized, err := j.findOversized(ctx)
	if err != nil {
		return err
	}
	if j.bin.Cluster == nil {
		return j.copyChains(ctx, j.workersFor(oversized))
	}
	rest := withoutOversized(j.result.inputs, oversized)
	if err := j.writeOversized(ctx, oversized); err != nil || len(rest) == 0 {
		return err
	}
	return j.cluster(ctx, rest, j.bin.PlainBytes-sum(oversized, oversizedRow.size))
}

func (j *job) publish(f *snapshot.File) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.result.Files = append(j.result.Files, f)
	if j.written += f.Rows; j.env.Progress != nil {
		j.env.Progress(j.written)
	}
}

// each calls do for every item, on up to this many goroutines, and stops at the first error.
func each[T any](ctx context.Context, workers int, items iter.Seq[T], do func(context.Context, T) error) error {
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for item := range items {
		if working.Err() != nil {
			break
		}
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			return do(working, item)
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// divide cuts items into n consecutive ranges of about equal size. Some may be empty.
func divide[T any](items []T, n int, size func(T) int64) [][]T {
	ranges, all := make([][]T, n), sum(items, size)
	var before int64
	for _, item := range items {
		i := min((2*before+size(item))*int64(n)/max(2*all, 1), int64(n-1))
		ranges[i], before = append(ranges[i], item), before+size(item)
	}
	return ranges
}

func sum[T any](items []T, size func(T) int64) (total int64) {
	for _, item := range items {
		total += size(item)
	}
	return total
}
