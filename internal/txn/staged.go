package txn

import (
	"context"
	"crypto/rand"
	"sync"

	"flightd/internal/fault"
)

// StagedWrite is finished work that joins its transaction only if it is accepted. So a cluster may
// run a task any number of times, and then name the one attempt that counts.
type StagedWrite struct {
	// Add adds the work to the transaction. It runs at most once.
	Add func(context.Context) (Outcome, error)

	once    sync.Once
	outcome Outcome
	err     error
}

// acceptable is a StagedWrite, or a value that embeds one.
type acceptable interface {
	accept(context.Context) (Outcome, error)
}

func (p *StagedWrite) accept(ctx context.Context) (Outcome, error) {
	p.once.Do(func() {
		defer fault.Recover(&p.err)
		p.outcome, p.err = p.Add(ctx)
	})
	return p.outcome, p.err
}

// Stage stores a value until the transaction ends, and returns its key.
func (t *Txn) Stage(value any) string {
	key := rand.Text()
	t.staged.Store(key, value)
	return key
}

// WithStaged calls use with a value that an open transaction keeps.
func WithStaged[T, Out any](ctx context.Context, m *Manager, id, key string, use func(T) (Out, error)) (out Out, err error) {
	t, leave, err := m.Join(ctx, id)
	if err != nil {
		return out, err
	}
	defer leave()
	found, _ := t.staged.Load(key)
	value, ok := found.(T)
	if !ok {
		return out, fault.NotFound("the transaction holds no %q for this action; give the key that the server returned", key)
	}
	return use(value)
}

// Accept adds pending writes to their transaction, each once however often it is named. If it
// fails, the transaction is rolled back, since some may be in it.
func (m *Manager) Accept(ctx context.Context, id string, keys []string) ([]Outcome, error) {
	outcomes := []Outcome{}
	for _, key := range keys {
		outcome, err := WithStaged(ctx, m, id, key, func(p acceptable) (Outcome, error) {
			return p.accept(context.WithoutCancel(ctx)) // A client whose connection broke asks again.
		})
		if err != nil {
			_, _ = m.Rollback(ctx, EndRequest{Transaction: id}) // It may have ended already.
			return nil, err
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}
