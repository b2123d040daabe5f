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
	// Writes of one Group, if that is set, become one write when they are accepted together. The Source
	// of the first takes in those of the others, whose Add does not run.
	Group  string
	Source Source

	// first is the write that this one became part of, which may be itself. The Txn's acceptMu guards it.
	first   *StagedWrite
	once    sync.Once
	outcome Outcome
	err     error
}

// Source is the rows of a staged write.
type Source interface {
	// Append adds the rows of another write of the group.
	Append(Source) error
}

// acceptable is a StagedWrite, or a value that embeds one.
type acceptable interface{ staged() *StagedWrite }

func (p *StagedWrite) staged() *StagedWrite { return p }

func (p *StagedWrite) accept(ctx context.Context) (Outcome, error) {
	if p.first != p {
		outcome, err := p.first.accept(ctx)
		return Outcome{Version: outcome.Version}, err
	}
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
func (m *Manager) Accept(ctx context.Context, id string, keys []string) (outcomes []Outcome, err error) {
	t, leave, err := m.Join(ctx, id)
	if err != nil {
		return nil, err
	}
	defer leave()
	writes, err := t.group(ctx, id, keys)
	outcomes = make([]Outcome, len(writes))
	for i := 0; i < len(writes) && err == nil; i++ {
		outcomes[i], err = writes[i].accept(context.WithoutCancel(ctx)) // A client whose connection broke asks again.
	}
	if err != nil {
		_, _ = m.Rollback(ctx, EndRequest{Transaction: id}) // It may have ended already.
		return nil, err
	}
	return outcomes, nil
}

// group returns the staged writes of some keys. It joins those of each group that no earlier call has named.
func (t *Txn) group(ctx context.Context, id string, keys []string) (writes []*StagedWrite, _ error) {
	t.acceptMu.Lock()
	defer t.acceptMu.Unlock()
	firsts := map[string]*StagedWrite{}
	for _, key := range keys {
		w, err := WithStaged(ctx, t.Manager, id, key, func(p acceptable) (*StagedWrite, error) { return p.staged(), nil })
		switch {
		case err != nil || w.first != nil:
		case w.Group != "" && firsts[w.Group] != nil:
			w.first = firsts[w.Group]
			err = w.first.Source.Append(w.Source)
		default:
			w.first, firsts[w.Group] = w, w
		}
		if err != nil {
			return nil, err
		}
		writes = append(writes, w)
	}
	return writes, nil
}
