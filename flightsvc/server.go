// Package flightsvc holds the handlers of Arrow Flight and Flight SQL. They pass each request to
// package protocol or sql, and send the result.
package flightsvc

import (
	"context"
	"net"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"flightd/internal/db"
	"flightd/internal/protocol"
	"flightd/internal/transport"
)

type service struct {
	flight.BaseFlightServer
	db           *db.DB
	front        protocol.Front
	actions      []protocol.Action
	transactions transactions
	// stopping is closed when the drain starts.
	stopping <-chan struct{}
}

// Serve answers calls until ctx ends, then drains. No call is under way when it returns.
func Serve(ctx context.Context, listener net.Listener, db *db.DB, options transport.Options) error {
	s := &service{db: db, front: protocol.Front{DB: db}, transactions: transactions{db: db}, stopping: ctx.Done()}
	s.actions = append(s.front.Actions(), s.flightSQLActions()...)
	return transport.Serve(ctx, listener, advising{s}, db.Txns.Memory, db.Txns.Metrics, options)
}
