package manifest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"flightd/internal/commitlog"
)

// Timing is the pace of a primary. Safety does not depend on it.
type Timing struct {
	// Heartbeat is how long the log may go without an entry.
	Heartbeat time.Duration
	// TrimDelay is how long followers get to read the entries that an erasure deletes. A slower one loads the checkpoint.
	TrimDelay time.Duration
}

// term is a manifest's time as the primary of its log. m.writing protects what is not atomic.
type term struct {
	Timing
	writer *commitlog.Writer
	// ctx ends with the term.
	ctx     context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	// unapplied is an entry that the log has, or may have, and that Badger lacks.
	unapplied *commitlog.Entry
	// whenSettled is called once that entry is applied.
	whenSettled []func()
	// confirmed is when the last append that succeeded began.
	confirmed atomic.Pointer[time.Time]
	// replayBytes is the cost of reading the entries since the last checkpoint, whose size is checkpointBytes.
	replayBytes, checkpointBytes atomic.Int64
}

// TakeOver makes this manifest the primary of its log, and starts its heartbeats and checkpoints. It fails with
// commitlog.ErrNotPrimary if the log has an entry after Position.
func (m *Manifest) TakeOver(ctx context.Context, me commitlog.Server, timing Timing) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	if m.partial || !m.caughtUp {
		return commitlog.ErrNotPrimary
	}
	began := time.Now()
	writer, err := m.log.TakeOver(ctx, m.Position(), me)
	if err != nil {
		return err
	} else if err := m.replay([]commitlog.Entry{{Position: writer.Position()}}); err != nil {
		return err
	}
	t := &term{Timing: timing, writer: writer}
	t.ctx, t.end = context.WithCancel(context.Background())
	t.confirmed.Store(&began)
	m.firstID.Store(m.Identity().IDLimit)
	m.term.Store(t)
	t.workers.Go(func() { m.beat(t) })
	t.workers.Go(func() { m.checkpointWhenDue(t) })
	return nil
}

// Primary returns commitlog.ErrNotPrimary unless the manifest takes writes. One without a log always does.
func (m *Manifest) Primary() error {
	if t := m.term.Load(); t == nil && m.HasLog() || t != nil && t.ctx.Err() != nil {
		return commitlog.ErrNotPrimary
	}
	return nil
}

// Deposed returns a channel that is closed when the last TakeOver's term ends. Before any, it returns nil.
func (m *Manifest) Deposed() <-chan struct{} {
	if t := m.term.Load(); t != nil {
		return t.ctx.Done()
	}
	return nil
}

// Confirmed returns a time at which this manifest was certainly the primary.
func (m *Manifest) Confirmed() (at time.Time) {
	if t := m.term.Load(); t != nil {
		at = *t.confirmed.Load()
	}
	return at
}

// Confirm succeeds only if no other server had taken over when it was called. It writes a heartbeat, unless another
// entry is written meanwhile.
func (m *Manifest) Confirm() error {
	if !m.HasLog() {
		return nil
	}
	called := time.Now()
	m.writing.Lock()
	defer m.writing.Unlock()
	if m.Confirmed().After(called) {
		return nil
	}
	return certain(m.write(&batch{}))
}

// certain rewords the error of a write that holds nothing of a client's, so that the client sees no doubt.
func certain(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && joined.Unwrap()[0] == ErrUncertain { //nolint:errorlint // It undoes one known wrap.
		return joined.Unwrap()[1]
	}
	return err
}

func (m *Manifest) beat(t *term) {
	for failing := false; t.sleep(t.Heartbeat - time.Since(m.Confirmed())); {
		if time.Since(m.Confirmed()) < t.Heartbeat {
			continue
		}
		err := m.Confirm()
		if err != nil && !failing && t.ctx.Err() == nil {
			slog.Warn("the log in the store cannot be written, so commits fail; this will be tried again", "error", err)
		}
		if failing = err != nil; failing {
			t.sleep(t.Heartbeat / 2)
		}
	}
}

// sleep reports whether the term lasts that long.
func (t *term) sleep(pause time.Duration) bool {
	select {
	case <-t.ctx.Done():
	case <-time.After(pause):
	}
	return t.ctx.Err() == nil
}

// append writes an entry, and leaves it in t.unapplied.
func (t *term) append(changes []mutation) (commitlog.Position, error) {
	var body bytes.Buffer
	out := encoding.NewEncoder(&body)
	for _, change := range changes {
		if err := out.Encode(change); err != nil {
			return commitlog.Position{}, err
		}
	}
	began := time.Now()
	err := t.writer.Append(t.ctx, body.Bytes())
	t.unapplied = &commitlog.Entry{Position: t.writer.Position(), Body: body.Bytes()}
	t.replayBytes.Add(int64(body.Len()) + requestBytes)
	if err == nil {
		t.confirmed.Store(&began)
	}
	return t.unapplied.Position, t.endIfDeposed(err)
}

func (t *term) endIfDeposed(err error) error {
	if t.writer.Ended() {
		slog.Warn("another server has taken the store over, so this one writes no more")
		t.end()
	}
	return err
}

// settle finishes the last write, if that failed: it gets the entry into the log, and applies it. No other write can
// be made before, since it would build on unknown heads. The caller holds m.writing.
func (m *Manifest) settle() error {
	t := m.term.Load()
	if err := m.Primary(); err != nil || t == nil {
		return err
	} else if err := m.log.RequireMounted(); err != nil || t.unapplied == nil {
		return err
	} else if err := t.endIfDeposed(t.writer.Settle(t.ctx)); err != nil {
		return cmp.Or(m.Primary(), err)
	} else if err := m.replay([]commitlog.Entry{*t.unapplied}); err != nil {
		return err
	}
	for _, then := range t.whenSettled {
		then()
	}
	t.unapplied, t.whenSettled = nil, nil
	return nil
}

// WhenSettled calls then once the catalog shows the outcome of every write so far, which after ErrUncertain may take
// as long as the store is away. It never does if the term ends first. then must be quick, and must not write.
func (m *Manifest) WhenSettled(then func()) {
	m.writing.Lock()
	defer m.writing.Unlock()
	switch t := m.term.Load(); {
	case m.Primary() != nil:
	case t == nil || t.unapplied == nil:
		then()
	default:
		t.whenSettled = append(t.whenSettled, then)
	}
}

// StepDown ends the term, if there is one, and says so in the log, so that another server may take over at once.
// The term ends even if that fails.
func (m *Manifest) StepDown(ctx context.Context) error {
	t := m.term.Load()
	if t == nil {
		return nil
	}
	defer t.workers.Wait()
	defer context.AfterFunc(ctx, t.end)()
	m.writing.Lock()
	defer m.writing.Unlock()
	defer t.end()
	err := m.settle()
	if err == nil {
		err = t.writer.StepDown(t.ctx)
	}
	if errors.Is(err, commitlog.ErrNotPrimary) {
		return nil
	} else if err != nil {
		return err
	}
	return m.replay([]commitlog.Entry{{Position: t.writer.Position()}})
}
