package role

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"flightd/internal/commitlog"
	"flightd/internal/fault"
	"flightd/internal/primary"
)

// pollInterval is 700 ms at the default heartbeat of 2 s. An idle follower then makes 1.43 listings and 0.5 reads a
// second.
func (n *Node) pollInterval() time.Duration { return min(n.options.Heartbeat*7/20, n.options.MaxLag/2) }

// follow reads the log until this server has taken over, or ctx has ended. It reports which.
func (n *Node) follow(ctx context.Context) (leading bool) {
	slot, quietSince := n.manifest.Position().Slot, time.Now()
	for ctx.Err() == nil {
		began, interval, next := time.Now(), n.pollInterval(), catchUp
		if n.manifest.Position().Epoch == 0 {
			interval, next = 3*interval, primary.Follow // It takes more requests.
		}
		failed := n.state.Load().failure != nil
		err := n.read(ctx, next)
		// A data folder that was upgraded or restored has yet to give its store a log. One that has seen a primary never does.
		noLog := errors.Is(err, commitlog.ErrNoLog) && n.manifest.Position().Epoch == 0
		if err != nil && !noLog && !failed && ctx.Err() == nil {
			slog.Warn("the log in the store cannot be read; this will be tried again", "error", err)
		}

		// The silence counts from the end of the read that saw the last entry, which is after the primary sent it, to
		// the start of a read that saw no more. So it outlasts the time for which that primary answers reads. It starts
		// again if the store was away, since the primary could not write then either.
		at := n.manifest.Position()
		silence := max(at.Primary.Silence, n.options.Silence)
		if at.Slot != slot || err != nil && !noLog || time.Since(began) > silence {
			slot, quietSince = at.Slot, time.Now()
		}
		switch silent := began.Sub(quietSince) >= silence; {
		case n.options.Role == Replica:
		case noLog && silent:
			quietSince = time.Now()
			n.logTakeOver(ctx, n.start(ctx))
		case err == nil && (silent || at.SteppedDown && at.Epoch > 0): // At epoch 0, the log's creator is about to take over.
			n.promote(ctx)
		}
		if n.state.Load().leading {
			return true
		}
		select {
		case <-ctx.Done():
		case <-n.wake:
		case <-time.After(interval - time.Since(began)):
		}
	}
	return false
}

func catchUp(ctx context.Context, o primary.Options) error {
	if err := o.Manifest.CatchUp(ctx); err != nil {
		return err
	}
	return primary.SyncTokens(ctx, o)
}

// read reads the log to its end, with catchUp or primary.Follow, and publishes how that went.
func (n *Node) read(ctx context.Context, how func(context.Context, primary.Options) error) (err error) {
	began, before := time.Now(), n.manifest.Catalog()
	defer func() {
		if err != nil {
			began = n.state.Load().synced
		}
		n.work.Followed(before)
		n.setState(state{synced: began, failure: err})
	}()
	defer fault.Recover(&err)
	return how(ctx, n.options.Options)
}

// promote takes over, unless another server has written since the last read.
func (n *Node) promote(ctx context.Context) {
	orphans, err := primary.Promote(ctx, n.options.Options)
	if n.logTakeOver(ctx, err); err == nil {
		n.beginTerm(orphans)
	}
}

func (n *Node) logTakeOver(ctx context.Context, err error) {
	lostRace := errors.Is(err, commitlog.ErrNotPrimary) || errors.Is(err, primary.ErrHeld)
	if err != nil && !lostRace && ctx.Err() == nil {
		slog.Error("this standby could not take over; this will be tried again", "error", err)
	}
}
