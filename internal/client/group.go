package client

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// roleTime is how long a server may take to say its role, and catchUpTime to catch up with the store.
	roleTime    = 2 * time.Second
	catchUpTime = 10 * time.Second
	// compareTime is how long a survey waits for the others once the primary has answered, to compare their stores.
	compareTime = 100 * time.Millisecond
)

// group is the servers of one store. Only these are ever dialed, whatever one says of the primary's address.
type group struct {
	members []member
	wait    time.Duration
	// primary is nil until a survey has found it, and again after a call has failed.
	primary atomic.Pointer[Client]
	// answered is set once the addresses look right: a server has said its role, or may only be slow.
	answered atomic.Bool
}

type member struct {
	url    string
	client *Client
}

// requirePrimary adds a header to the calls of a server that is taken for the primary. That may come back as a standby at
// the same address, and the header makes it refuse reads too.
type requirePrimary func() bool

func (isPrimary requirePrimary) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if !isPrimary() {
		return nil, nil
	}
	return map[string]string{"flightd-require": "primary"}, nil
}

func (requirePrimary) RequireTransportSecurity() bool { return false }

// answer is what a server says of itself.
type answer struct {
	member
	err error

	Role, Store string
	Serving     bool
}

func (m member) ask(ctx context.Context, body Object, limit time.Duration) answer {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	a := answer{member: m}
	a.err = m.client.Do(ctx, "role", body, &a)
	return a
}

func (a answer) isPrimary() bool { return a.Serving && a.Role == "primary" }

func (a answer) String() string {
	if a.err != nil {
		return a.url + " does not answer"
	} else if !a.Serving {
		return a.url + " is a " + a.Role + " out of touch"
	}
	return a.url + " is a " + a.Role
}

// survey asks all servers at once, and does not wait for a frozen one once it has the primary.
func (g *group) survey(ctx context.Context) (answers []answer) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	arrived := make(chan answer, len(g.members))
	for _, m := range g.members {
		go func() { arrived <- m.ask(ctx, Object{}, roleTime) }()
	}
	for range g.members {
		a := <-arrived
		if answers = append(answers, a); a.isPrimary() {
			time.AfterFunc(compareTime, cancel)
		}
	}
	return answers
}

// pick returns the primary or else a follower. That first catches up, so that it too has every acknowledged write.
func (g *group) pick(ctx context.Context, call Call) (*Client, error) {
	if primary := g.primary.Load(); primary != nil {
		return primary, nil
	}
	var first, best answer
	var states []string
	var refusal, unreachable error
	for _, a := range g.survey(ctx) {
		states = append(states, a.String())
		switch code := status.Code(a.err); {
		case code == codes.Unavailable:
			unreachable = a.err
			continue
		case code == codes.DeadlineExceeded:
		case a.err != nil:
			refusal = a.err
		case first.client == nil:
			first = a
		case a.Store != first.Store:
			return nil, status.Errorf(codes.InvalidArgument, "%s and %s serve different stores; list the servers of one", first.url, a.url)
		}
		if g.answered.Store(true); a.Serving && !best.isPrimary() {
			best = a
		}
	}
	switch {
	case best.isPrimary():
		g.primary.Store(best.client)
		return best.client, nil
	case best.Serving && !call.NeedsPrimary && best.ask(ctx, Object{"catch_up": true}, catchUpTime).err == nil:
		return best.client, nil
	case !best.Serving && refusal != nil:
		return nil, refusal
	case !g.answered.Load():
		return nil, unreachable
	}
	return nil, status.Error(codes.Unavailable, "no server can take the call: "+strings.Join(states, "; "))
}
