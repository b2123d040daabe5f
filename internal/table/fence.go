package table

import (
	"context"
	"fmt"
	"sync"
	"time"

	"flightd/internal/store"
)

// A server changes a shared store, or commits, only if it saw within trustFor that no recovery
// has taken the store. A recovery waits shutOutAfter. Both are in upkeep intervals.
const (
	trustFor     = 2
	shutOutAfter = 5
)

// fence is when a claim was last confirmed.
type fence struct {
	mu sync.Mutex
	// confirmed has no monotonic reading, as that stands still while a machine sleeps.
	confirmed time.Time
}

// shared reports whether a recovery could take the store: whether it is outside the data folder.
func (c *claim) shared() bool { return c.locate("") != c.options.Dir }

// confirm fails once a recovery has taken the store. It is safe for concurrent use.
func (c *claim) confirm(ctx context.Context) error {
	if !c.shared() {
		return nil
	}
	c.fence.mu.Lock()
	defer c.fence.mu.Unlock()
	now := time.Now().Round(0)
	if now.Sub(c.fence.confirmed).Abs() < trustFor*c.options.UpkeepInterval {
		return nil
	}
	markers, err := c.list(ctx)
	if err != nil {
		return err
	}
	// The manifest has each of its own leases before the store does.
	leased := c.manifest.Identity().Leased
	for lease, marker := range markers {
		if lease > leased {
			return fmt.Errorf("another server has claimed the store %s (see %s), so this one writes no more: stop it",
				c.locate(""), c.locate(marker.Path))
		}
	}
	c.fence.confirmed = now
	return nil
}

// fenced is a store that takes changes only while its claim holds.
type fenced struct {
	store.Store
	claim *claim
}

func (f fenced) Create(ctx context.Context, path string) (store.Writer, error) {
	if err := f.claim.confirm(ctx); err != nil {
		return nil, err
	}
	return f.Store.Create(ctx, path)
}

func (f fenced) Replace(ctx context.Context, path string) (store.Writer, error) {
	return f.draft(ctx, path, f.Store.Replace)
}

func (f fenced) Add(ctx context.Context, path string) (store.Writer, error) {
	return f.draft(ctx, path, f.Store.Add)
}

// draft confirms at Finish, which may come much later, and is when readers see the change.
func (f fenced) draft(ctx context.Context, path string, start func(context.Context, string) (store.Writer, error)) (store.Writer, error) {
	w, err := start(ctx, path)
	if err != nil {
		return nil, err
	}
	return fencedWriter{w, func() error { return f.claim.confirm(ctx) }}, nil
}

func (f fenced) Delete(ctx context.Context, path string) error {
	if err := f.claim.confirm(ctx); err != nil {
		return err
	}
	return f.Store.Delete(ctx, path)
}

type fencedWriter struct {
	store.Writer
	confirm func() error
}

func (w fencedWriter) Finish() error {
	if err := w.confirm(); err != nil {
		return err
	}
	return w.Writer.Finish()
}
