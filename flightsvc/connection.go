package flightsvc

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"

	"google.golang.org/grpc/stats"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/sql"
	"flightd/internal/table"
)

const maxOpenTransactions = 1000

// connection is the state that lasts as long as a caller's TCP connection. Cookies would outlive
// it, but pyarrow, ADBC and JDBC do not all keep them.
type connection struct {
	*sql.Session
	db *table.DB
	// id starts the token of each of the connection's transactions.
	id string

	mu sync.Mutex
	// open holds the Flight SQL transactions by token.
	open map[string]*driverTransaction
	// overlapped says that two have been open at once.
	overlapped bool
}

// driverTransaction is a Flight SQL transaction. ADBC opens one as soon as the last has ended,
// so it takes its snapshot, and can expire, only from its first statement on.
type driverTransaction struct {
	// id is package table's, or "" before the first statement.
	id string
	// owner is the context of the call that began it, and so says whose it is.
	owner context.Context
}

func (c *connection) begin(ctx context.Context) (token string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.open) == maxOpenTransactions {
		return "", fault.Exhausted("a connection may have %d open transactions; commit or roll back some", maxOpenTransactions)
	}
	token, c.overlapped = c.id+rand.Text(), c.overlapped || len(c.open) > 0
	c.open[token] = &driverTransaction{owner: context.WithoutCancel(ctx)}
	return token, nil
}

// transaction returns package table's id for a token. Any other text stands for itself.
func (c *connection) transaction(token string) (_ string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.open[token]
	if t == nil {
		return token, nil
	}
	if t.id == "" {
		t.id, err = c.db.Begin(t.owner)
	}
	return t.id, err
}

// successor returns the token of the transaction that has taken the place of this one, or else
// the same token. ADBC's cursors go on using a prepared statement after a commit.
func (c *connection) successor(token string) string {
	if !strings.HasPrefix(token, c.id) {
		return token
	}
	return cmp.Or(c.current(), token)
}

// current returns the token of the open transaction, on a connection that has one at a time.
func (c *connection) current() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for token := range c.open {
		if !c.overlapped {
			return token
		}
	}
	return ""
}

// end forgets a token and passes its transaction, if it has had a statement, to commit or rollback.
func (c *connection) end(ctx context.Context, token string, how func(context.Context, table.EndRequest) (table.Ended, error)) error {
	c.mu.Lock()
	id := token
	if t := c.open[token]; t != nil {
		id = t.id
		delete(c.open, token)
	}
	c.mu.Unlock()
	if id == "" && token != "" {
		return nil
	}
	_, err := how(ctx, table.EndRequest{Transaction: id})
	return err
}

// rollback accepts a transaction that is over, as a driver's way on from an expiry is a rollback.
func (c *connection) rollback(ctx context.Context, token string) error {
	if err := c.end(ctx, token, c.db.Rollback); !errors.Is(err, fault.ErrNotFound) {
		return err
	}
	return nil
}

func (c *connection) close() {
	c.mu.Lock()
	abandoned := c.open
	c.open = map[string]*driverTransaction{}
	c.mu.Unlock()
	for _, t := range abandoned {
		if t.id != "" {
			_ = c.rollback(t.owner, t.id) // Failing that, it expires.
		}
	}
}

type connectionKey struct{}

// socket holds a TCP connection's state for each caller, as a proxy may carry several on one.
type socket struct {
	db      *table.DB
	callers sync.Map
}

func connectionOf(ctx context.Context) *connection {
	s := ctx.Value(connectionKey{}).(*socket)
	caller, _ := auth.Caller(ctx) // The gate lets no call through without one.
	c, known := s.callers.Load(caller.ID)
	if !known {
		c, _ = s.callers.LoadOrStore(caller.ID, &connection{
			Session: sql.NewSession(s.db), db: s.db, id: rand.Text(), open: map[string]*driverTransaction{},
		})
	}
	return c.(*connection)
}

// connections is the stats.Handler that gives each call its connection.
type connections struct{ db *table.DB }

func (c connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, connectionKey{}, &socket{db: c.db})
}

func (connections) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		for _, c := range ctx.Value(connectionKey{}).(*socket).callers.Range {
			c.(*connection).close()
		}
	}
}

func (connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (connections) HandleRPC(context.Context, stats.RPCStats)                       {}
