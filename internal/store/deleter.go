package store

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"flightd/internal/parallel"
)

// Deleter deletes obsolete files, and remembers those that it could not. It is safe for concurrent use.
type Deleter struct {
	Store Store
	// LatePut is how long a cancelled put to a remote store may take to arrive all the same.
	LatePut time.Duration

	mu      sync.Mutex
	pending []string
}

// Schedule leaves files for DeletePending.
func (d *Deleter) Schedule(paths ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pending = append(d.pending, paths...)
}

// DeletePending deletes the scheduled files.
func (d *Deleter) DeletePending(ctx context.Context) error {
	d.mu.Lock()
	paths := d.pending
	d.pending = nil
	d.mu.Unlock()
	return d.Delete(ctx, paths)
}

// Delete deletes files. At the first failure it schedules the rest, and puts the failed file last so that it
// cannot block them.
func (d *Deleter) Delete(ctx context.Context, paths []string) error {
	deleted := 0
	for _, err := range parallel.InOrder(parallel.Inputs(paths), Parallelism(d.Store, 1), func(path string) (struct{}, error) {
		return struct{}{}, errors.Join(ctx.Err(), d.Store.Delete(ctx, path))
	}) {
		if err != nil {
			d.Schedule(append(slices.Clone(paths[deleted+1:]), paths[deleted])...)
			return err
		}
		deleted++
	}
	return nil
}

// DeleteUncommitted deletes files whose writing may have been cancelled. On a remote store it deletes them again
// after LatePut, since a cancelled put may arrive after the first delete.
func (d *Deleter) DeleteUncommitted(paths []string) {
	_ = d.Delete(context.Background(), paths) // What fails is scheduled.
	if len(paths) > 0 && d.Store.Remote() {
		time.AfterFunc(d.LatePut, func() { d.Schedule(paths...) })
	}
}
