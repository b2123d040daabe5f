package lease

import (
	"context"
	"fmt"
	"time"

	"flightd/internal/store"
)

// A server changes a shared store, or commits, only if it confirmed its lease within confirmedFor.
// A take-over waits for takeOverWait, by when the old server has stopped. Both are in Intervals.
const (
	confirmedFor = 2
	takeOverWait = 5
)

// isShared reports whether the store is outside the data folder, so that it can be taken over.
func (l *Lease) isShared() bool { return l.locate("") != l.options.Dir }

// Confirm fails once another server has taken the store over.
func (l *Lease) Confirm(ctx context.Context) error {
	if !l.isShared() {
		return nil
	}
	l.confirmMu.Lock()
	defer l.confirmMu.Unlock()
	now := time.Now().Round(0)
	if now.Sub(l.confirmed).Abs() < confirmedFor*l.options.Interval {
		return nil
	}
	files, err := l.listFiles(ctx)
	if err != nil {
		return err
	}
	// The manifest records each lease before the store does, so a higher one is another server's.
	leased := l.options.Manifest.Identity().IDLimit
	for lease, file := range files {
		if lease > leased {
			return fmt.Errorf("another server has leased the store %s (see %s), so this one writes no more: stop it",
				l.locate(""), l.locate(file.Path))
		}
	}
	l.confirmed = now
	return nil
}

// Store returns the store, which takes changes only while the lease holds.
func (l *Lease) Store() store.Store { return Fence(l.options.Store, l.Confirm) }

// Fence returns a store that takes a change only if allow returns nil.
func Fence(st store.Store, allow func(context.Context) error) store.Store { return fenced{st, allow} }

type fenced struct {
	store.Store
	allow func(context.Context) error
}

func (f fenced) Create(ctx context.Context, path string) (store.Writer, error) {
	if err := f.allow(ctx); err != nil {
		return nil, err
	}
	return f.Store.Create(ctx, path)
}

func (f fenced) Replace(ctx context.Context, path string) (store.Writer, error) {
	w, err := f.Store.Replace(ctx, path)
	return fencedWriter{w, ctx, f.allow}, err
}

func (f fenced) Add(ctx context.Context, path string) (store.Writer, error) {
	w, err := f.Store.Add(ctx, path)
	return fencedWriter{w, ctx, f.allow}, err
}

func (f fenced) Delete(ctx context.Context, path string) error {
	if err := f.allow(ctx); err != nil {
		return err
	}
	return f.Store.Delete(ctx, path)
}

// fencedWriter asks at Finish, which may come much later than the start, and is when readers see the change.
type fencedWriter struct {
	store.Writer
	ctx   context.Context
	allow func(context.Context) error
}

func (w fencedWriter) Finish() error {
	if err := w.allow(w.ctx); err != nil {
		return err
	}
	return w.Writer.Finish()
}
