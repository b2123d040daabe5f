package task

import (
	"context"

	"flightd/internal/fault"
	"flightd/internal/store"
)

// A Probe proves that an executor shares the server's store, before it has used up any rows. A name does not prove
// that: the same path may be another disk there, and a file of another user may be closed to the server.
// The executor reads first, so that it writes nothing to a store that only has the same name.
type Probe struct {
	// FromServer and FromExecutor are the paths of two files, which both hold Text.
	FromServer, FromExecutor string
	Text                     string
}

// Offer is the server's first step.
func (p Probe) Offer(ctx context.Context, st store.Store) error {
	return store.PutNew(ctx, st, p.FromServer, []byte(p.Text))
}

// Answer is the executor's step.
func (p Probe) Answer(ctx context.Context, st store.Store) error {
	if err := p.find(ctx, st, p.FromServer, "the executor cannot read what the server wrote"); err != nil {
		return err
	}
	return store.PutNew(ctx, st, p.FromExecutor, []byte(p.Text))
}

// Verify is the server's last step.
func (p Probe) Verify(ctx context.Context, st store.Store) error {
	return p.find(ctx, st, p.FromExecutor, "the server cannot read what the executor wrote")
}

func (p Probe) find(ctx context.Context, st store.Store, path, problem string) error {
	text := make([]byte, len(p.Text))
	if err := st.ReadAt(ctx, path, text, 0); err != nil {
		return fault.Invalid("%s to the store: %v", problem, err)
	} else if string(text) != p.Text {
		return fault.Invalid("%s to the store: %s is another file", problem, st.Locate(path))
	}
	return nil
}
