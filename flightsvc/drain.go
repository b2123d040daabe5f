package flightsvc

import (
	"log/slog"
	"sync/atomic"
	"time"

	"flightd/internal/fault"
)

// drainLooks is how many times a drain looks for signs of life.
const drainLooks = 6

// traffic tells calls that are getting somewhere from those whose clients are idle.
type traffic struct {
	// working counts the calls that are not waiting for their client, and moved their messages.
	working, moved atomic.Int64
}

// await sends or receives a message.
func (t *traffic) await(move func(any) error, message any) error {
	t.working.Add(-1)
	defer t.working.Add(1)
	defer t.moved.Add(1)
	return move(message)
}

// stopper is a *grpc.Server.
type stopper interface {
	GracefulStop()
	Stop()
}

// drain stops a server once its calls are over, are all idle, or have had their time.
func drain(server stopper, t *traffic, limit time.Duration) {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		defer fault.Recover(new(error))
		server.GracefulStop()
	}()
	for range drainLooks {
		moved := t.moved.Load()
		select {
		case <-drained:
			return
		case <-time.After(limit / drainLooks):
		}
		if t.working.Load() == 0 && t.moved.Load() == moved {
			break
		}
	}
	if limit > 0 {
		slog.Warn("cutting off the calls that are idle or outlasted the drain")
	}
	server.Stop()
	<-drained
}
