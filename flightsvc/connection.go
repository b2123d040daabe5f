package flightsvc

import (
	"context"

	"google.golang.org/grpc/stats"

	"flightd/internal/sql"
	"flightd/internal/table"
)

// connection is the state that lasts as long as a client's TCP connection. Cookies would outlive
// it, but pyarrow, ADBC and JDBC do not all keep them.
type connection struct {
	*sql.Session
}

type connectionKey struct{}

func connectionOf(ctx context.Context) *connection { return ctx.Value(connectionKey{}).(*connection) }

// connections is the stats.Handler that gives each call its connection.
type connections struct{ db *table.DB }

func (c connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, connectionKey{}, &connection{Session: sql.NewSession(c.db)})
}

func (connections) HandleConn(context.Context, stats.ConnStats) {}

func (connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (connections) HandleRPC(context.Context, stats.RPCStats)                       {}
