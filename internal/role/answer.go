package role

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"flightd/internal/commitlog"
	"flightd/internal/fault"
	"flightd/manifest"
)

// Patience is how long a call waits for its server to catch up.
const Patience = 5 * time.Second

// since also asks the wall clock, because the monotonic one stands still while a machine sleeps.
func since(t time.Time) time.Duration { return max(time.Since(t), time.Since(t.Round(0))) }

func (n *Node) lag(s *state) time.Duration {
	if s.synced.IsZero() {
		return since(n.created)
	}
	return since(s.synced)
}

// inTouch reports whether the server may answer reads. A primary may for 5/6 of the silence that a standby awaits,
// from when it sent its last entry. So it has stopped before another can commit, even if their clocks drift apart.
func (n *Node) inTouch(s *state) bool {
	if n.role(s) == Primary {
		return !n.manifest.HasLog() || since(n.manifest.Confirmed()) < n.options.Silence*5/6
	}
	return !s.synced.IsZero() && since(s.synced) < n.options.MaxLag
}

// Readable returns nil if the server may answer reads. A primary whose heartbeat is late, as after a pause, first waits
// a little for that.
func (n *Node) Readable(ctx context.Context) error {
	for start := time.Now(); ; {
		s := n.state.Load()
		switch {
		case n.inTouch(s):
			return nil
		case s.failure != nil:
			return refuse("out of touch: this %s cannot read the log in its store: %v", n.role(s), s.failure)
		case n.role(s) != Primary:
			return refuse("out of touch: this %s has not read the log in its store lately", n.role(s))
		case time.Since(start) > Patience/5:
			return refuse("out of touch: this server cannot write to the log in its store, so another may be the primary by now")
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

// WhileReadable returns a context that ends, with Readable's error, soon after the server has lost touch. It is for a
// stream that waits for commits, whose client would otherwise take the silence for an idle table.
func (n *Node) WhileReadable(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(n.pollInterval()):
				if err := n.Readable(ctx); err != nil {
					cancel(err)
				}
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// pause comes between two looks at memory.
func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-time.After(5 * time.Millisecond):
	}
	return ctx.Err()
}

// Writable returns commitlog.ErrNotPrimary unless the server takes writes.
func (n *Node) Writable() error {
	if n.role(n.state.Load()) != Primary {
		return commitlog.ErrNotPrimary
	}
	return nil
}

// Explain gives a call's error the form that clients look for, if another server may take the call.
func (n *Node) Explain(err error) error {
	switch s := n.state.Load(); {
	case err == nil || !n.manifest.HasLog():
		return err
	case errors.Is(err, manifest.ErrUncertain):
		return fault.Unavailable("%w", err) // Whatever failed, a repeat may find the outcome.
	case errors.Is(err, fs.ErrNotExist) && n.checkFolder() != nil:
		return fault.Unavailable("%w", n.checkFolder())
	case !errors.Is(err, commitlog.ErrNotPrimary):
		return err
	case n.role(s) == Primary:
		return refuse("not primary: this server was not the primary when the call began, and did nothing; send it again")
	case n.primaryURL(s) == "":
		return refuse("not primary: this server is a %s, and did nothing; it knows of no primary yet, so try again soon", n.role(s))
	default:
		return refuse("not primary: this server is a %s, and did nothing; use the primary at %s", n.role(s), n.primaryURL(s))
	}
}

// Refusal is the error for a call that another server may take. It is not logged as a failure.
type Refusal struct{ error }

func (r Refusal) Unwrap() error { return r.error }

func refuse(format string, args ...any) error { return Refusal{fault.Unavailable(format, args...)} }

// CatchUp returns once the server has every commit that was acknowledged before the call. Concurrent calls share
// one read of the log.
func (n *Node) CatchUp(ctx context.Context) error {
	called, timeout := time.Now(), time.After(Patience)
	for {
		s := n.state.Load()
		if n.role(s) == Primary {
			return n.Readable(ctx)
		} else if s.synced.After(called) {
			return nil
		} else if s.failure == nil { // Callers must not hurry the retries.
			select {
			case n.wake <- struct{}{}:
			default:
			}
		}
		select {
		case <-s.replaced:
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			return refuse("behind: this %s could not read the log in its store within %v", n.role(s), Patience)
		}
	}
}

// Await returns once a table has reached a version, and fails after Patience.
func (n *Node) Await(ctx context.Context, table string, version int64) error {
	now := func() int64 {
		if head := n.manifest.Catalog().Table(table); head != nil {
			return head.Version
		}
		return 0
	}
	if now() >= version {
		return nil
	}
	start := time.Now()
	err := n.CatchUp(ctx)
	for ; err == nil && now() < version; err = pause(ctx) {
		if time.Since(start) > Patience {
			return refuse("behind: after %v, this server has table %q at version %d, and not yet at the min_version %d", Patience, table, now(), version)
		}
	}
	return err
}
