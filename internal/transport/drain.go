package transport

import (
	"log/slog"
	"sync/atomic"
	"time"

	"flightd/internal/fault"
)

// drainChecks is how many times a drain checks whether any call is making progress.
const drainChecks = 6

// activity tells whether any call is making progress, or all of them wait for idle clients.
type activity struct {
	// working counts the calls that are not waiting for their client, and transfers the waits that have ended.
	working, transfers atomic.Int64
}

func (a *activity) beginWait() { a.working.Add(-1) }

func (a *activity) endWait() {
	a.transfers.Add(1)
	a.working.Add(1)
}

// stopper is a *grpc.Server.
type stopper interface {
	GracefulStop()
	Stop()
}

// drain stops a server once its calls have ended, or are all idle, or the limit has passed.
func drain(server stopper, a *activity, limit time.Duration) {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		defer fault.Recover(new(error))
		server.GracefulStop()
	}()
	for range drainChecks {
		transfers := a.transfers.Load()
		select {
		case <-drained:
			return
		case <-time.After(limit / drainChecks):
		}
		if a.working.Load() == 0 && a.transfers.Load() == transfers {
			break
		}
	}
	if limit > 0 {
		slog.Warn("cutting off the calls that are idle or outlasted the drain")
	}
	server.Stop()
	<-drained
}
