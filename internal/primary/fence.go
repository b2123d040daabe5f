package primary

import (
	"context"

	"flightd/internal/commitlog"
	"flightd/internal/store"
	"flightd/manifest"
)

// Fence returns a store that takes changes only while the manifest is the primary's.
//
// A server may pause and be deposed without knowing it, so that alone is not enough. But whatever it deletes or writes
// in a Delta log, it has learned from its manifest or from a listing. The manifest holds only what was committed, and
// after each listing the fence confirms that no other server has taken over. So the server never acts on another's files.
func Fence(m *manifest.Manifest, st store.Store) store.Store {
	return fenced{st, m.Primary, m.Confirm, m.HasLog}
}

// ReadOnly returns a store that refuses every change with an error.
func ReadOnly(st store.Store, refusal error) store.Store {
	return fenced{Store: st, allow: func() error { return refusal }}
}

type fenced struct {
	store.Store
	allow, confirm func() error
	hasLog         func() bool
}

func (f fenced) List(ctx context.Context, dir string) ([]store.Entry, error) {
	mayChange := f.allow() == nil
	entries, err := f.Store.List(ctx, dir)
	if err == nil && mayChange {
		err = f.confirm()
	}
	if err != nil {
		return nil, err
	}
	return entries, nil
}

func (f fenced) Create(ctx context.Context, path string) (store.Writer, error) {
	if err := f.allow(); err != nil {
		return nil, err
	}
	// A file that went into a bare mount point could be committed once the store is back.
	if f.hasLog() {
		if err := (commitlog.Log{Store: f.Store}).RequireMounted(); err != nil {
			return nil, err
		}
	}
	return f.Store.Create(ctx, path)
}

func (f fenced) Replace(ctx context.Context, path string) (store.Writer, error) {
	w, err := f.Store.Replace(ctx, path)
	return fencedWriter{w, f.allow}, err
}

func (f fenced) Add(ctx context.Context, path string) (store.Writer, error) {
	w, err := f.Store.Add(ctx, path)
	return fencedWriter{w, f.allow}, err
}

func (f fenced) Delete(ctx context.Context, path string) error {
	if err := f.allow(); err != nil {
		return err
	}
	return f.Store.Delete(ctx, path)
}

// fencedWriter asks at Finish, which may come much later than the start, and is when readers see the change.
type fencedWriter struct {
	store.Writer
	allow func() error
}

func (w fencedWriter) Finish() error {
	if err := w.allow(); err != nil {
		return err
	}
	return w.Writer.Finish()
}
