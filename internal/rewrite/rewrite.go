// Package rewrite runs one bin of a layout plan: it reads the bin's files, orders their live rows
// and writes new files. It needs a store, but no manifest, so a bin can also be divided into tasks
// that run on other machines (EncodeTask, RunTask, CheckReport, Join).
package rewrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// A rewriter is the state of one call of Run.
//
// Every row has an id: its position among all the rows of the bin's files, deleted ones included.
// Batches carry it as a last column, so that the output can say where each row came from.
type rewriter struct {
	env    Env
	schema *snapshot.Schema
	bin    layout.Bin
	*budget
	result *Result
	// workspaces holds those that no worker is using.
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
	rw := &rewriter{env: env, schema: schema, bin: bin, budget: newBudget(env, bin, len(schema.Columns))}
	rw.result = newResult(bin.Files, env.TempDir, rw.batchBytes)
	if err := rw.run(ctx); err != nil {
		rw.result.Close()
		return nil, errors.Join(err, rw.result.deleteFiles(ctx, env))
	}
	slices.SortFunc(rw.result.Files, func(a, b *snapshot.File) int { return cmp.Compare(a.ID, b.ID) })
	return rw.result, nil
}

func (r *Result) deleteFiles(ctx context.Context, env Env) (err error) {
	for _, f := range r.Files {
		err = errors.Join(err, env.Store.Delete(context.WithoutCancel(ctx), f.Path()))
	}
	return err
}

func (rw *rewriter) run(ctx context.Context) error {
	rw.workspaces = make(chan *workspace, rw.workers)
	for range rw.workers {
		rw.workspaces <- new(workspace)
	}
	rw.syncing, rw.lifetime = errgroup.WithContext(ctx)
	rw.syncing.SetLimit(rw.workers)
	err := rw.write(rw.lifetime)
	if err = cmp.Or(rw.syncing.Wait(), err); err == nil && rw.env.Shard.whole() && rw.written != rw.bin.Rows() {
		return fmt.Errorf("internal error: a rewrite of %d rows wrote %d", rw.bin.Rows(), rw.written)
	}
	return err
}

func (rw *rewriter) write(ctx context.Context) (err error) {
	defer fault.Recover(&err)
	if rw.bin.Rows() == 0 {
		return nil
	}
	oversized, err := rw.findOversized(ctx)
	if err != nil {
		return err
	}
	if rw.bin.Cluster == nil {
		return rw.copyGroups(ctx, rw.workersFor(oversized))
	}
	rest := withoutOversized(rw.result.inputs, oversized)
	if err := rw.writeOversized(ctx, oversized); err != nil || len(rest) == 0 {
		return err
	}
	return rw.cluster(ctx, rest, rw.bin.PlainBytes-sum(oversized, oversizedRow.size))
}

func (rw *rewriter) publish(f *snapshot.File) {
	rw.mu.Lock()
	defer rw.mu.Unlock()
	rw.result.Files = append(rw.result.Files, f)
	if rw.written += f.Rows; rw.env.Progress != nil {
		rw.env.Progress(rw.written)
	}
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
