// Package flightsvc holds the handlers of Arrow Flight and Flight SQL. They pass each request to
// package protocol or sql, and send the result.
package flightsvc

import (
	"context"
	"net"
	"sync"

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

// Serve answers calls until ctx ends, then hands the store over and drains. No call is under way when it returns.
func Serve(ctx context.Context, listeners []net.Listener, db *db.DB, options transport.Options) error {
	ctx, stop := context.WithCancel(ctx)
	s := &service{db: db, front: protocol.Front{DB: db}, transactions: transactions{db: db}, stopping: ctx.Done()}
	s.actions = append(s.front.Actions(), s.flightSQLActions()...)
	options.Status, options.FollowerKey = db.Role.Status, transport.FollowerKey(db.Secret)
	defer context.AfterFunc(ctx, db.Role.HandOver)()
	defer context.AfterFunc(db.Role.Left(), stop)()
	var reporter sync.WaitGroup
	defer reporter.Wait()
	defer stop()
	if db.Txns.Manifest.HasLog() {
		reporter.Go(func() { s.reportFilters(ctx) })
	}
	return transport.Serve(ctx, listeners, checked{s}, db.Txns.Memory, db.Txns.Metrics, options)
}
