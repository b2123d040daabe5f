package client

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	retryPause = 200 * time.Millisecond
	// maxBreaks bounds the repeats of one call whose connection breaks each time.
	maxBreaks = 5
)

// Call says how Retry may run a call.
type Call struct {
	// NeedsPrimary keeps it from the followers, which otherwise take it while there is no primary.
	NeedsPrimary bool
	// Repeatable reports whether it may run again after an attempt that may have taken effect.
	Repeatable func() bool
	// RequestID is the id of a write, for the error.
	RequestID string
}

// OutcomeUnknown wraps the error of a write that may have been committed.
type OutcomeUnknown struct{ error }

func (o OutcomeUnknown) Unwrap() error { return o.error }

// Identify gives a request an id, so that it can be repeated at another server. With one server it changes nothing.
func (c *Client) Identify(request Object) Object {
	if c.group != nil {
		request["request_id"] = rand.Text()
	}
	return request
}

// callOf describes a request. One in a transaction can be repeated only if it has an id.
func callOf(request any) Call {
	fields, _ := request.(Object)
	id, _ := fields["request_id"].(string)
	transaction, _ := fields["transaction"].(string)
	return Call{RequestID: id, Repeatable: func() bool { return id != "" || transaction == "" }}
}

// FailsOver reports whether the client has several servers.
func (c *Client) FailsOver() bool { return c.group != nil }

// Retry runs attempt with the client of one server. With several servers that is the primary, and it runs
// again, at the new one, after a failover.
func (c *Client) Retry(ctx context.Context, call Call, attempt func(server *Client) error) error {
	g := c.group
	if g == nil {
		return attempt(c)
	}
	for breaks, deadline := 0, time.Now().Add(g.wait); ; time.Sleep(retryPause) {
		server, err := g.pick(ctx, call)
		if err == nil {
			err = attempt(server)
		}
		if status.Code(err) != codes.Unavailable {
			return err
		}
		g.primary.Store(nil)
		again := g.answered.Load() && time.Now().Before(deadline)
		if server != nil && !DidNothing(err) {
			breaks, deadline = breaks+1, time.Now().Add(g.wait)
			again = breaks <= maxBreaks && call.Repeatable()
		}
		if !again && breaks > 0 && call.RequestID != "" {
			return OutcomeUnknown{err}
		} else if !again {
			return err
		}
	}
}

// DidNothing reports whether a call was never sent, or was refused by a server that is not the one to take it.
func DidNothing(err error) bool {
	var call interface{ GRPCStatus() *status.Status }
	if !errors.As(err, &call) {
		return false
	}
	message := call.GRPCStatus().Message()
	reason, _, _ := strings.Cut(message, ": ")
	return reason == "not primary" || reason == "out of touch" || reason == "behind" ||
		reason == "connection error" && strings.Contains(message, "while dialing")
}
