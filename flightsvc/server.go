// Package flightsvc serves tables over Arrow Flight. It passes requests to package protocol or sql
// and maps their errors, and is the only server code that knows gRPC.
package flightsvc

import (
	"context"
	"crypto/tls"
	"net"
	"runtime"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	stubs "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"flightd/internal/auth"
	"flightd/internal/db"
	"flightd/internal/protocol"
)

// Options configures Serve.
type Options struct {
	// Drain is how long calls may go on once the server is told to stop.
	Drain time.Duration
	// Stall is how long a call may wait for its client. The default is ten minutes.
	Stall time.Duration
	// Tokens says who may call. Without it every caller is the owner.
	Tokens *auth.Keyring
	// TLS is nil for plain text.
	TLS *tls.Config
}

// greetingTime bounds a connection that says nothing, which even a stopping server waits for.
const greetingTime = 5 * time.Second

type service struct {
	flight.BaseFlightServer
	db           *db.DB
	front        protocol.Front
	actions      []protocol.Action
	transactions transactions
}

// Serve answers calls until ctx ends, then drains. No call is under way when it returns.
func Serve(ctx context.Context, listener net.Listener, db *db.DB, options Options) error {
	transport := insecure.NewCredentials()
	if options.TLS != nil {
		transport = credentials.NewTLS(options.TLS)
	}
	limits := newLimits(db, options.Stall)
	defer limits.watch()()
	server := grpc.NewServer(limits.serverOptions(
		grpc.Creds(transport),
		grpc.ConnectionTimeout(greetingTime),
		grpc.ForceServerCodecV2(newCodec()),
		grpc.WaitForHandlers(true),
		grpc.NumStreamWorkers(uint32(4*runtime.GOMAXPROCS(0))), // Their stacks are grown already.
	)...)
	front := protocol.Front{DB: db}
	g := &gate{server: limited{server, limits}, tokens: options.Tokens, metrics: db.Txns.Metrics}
	stubs.RegisterFlightServiceServer(g, &service{db: db, front: front, actions: front.Actions(), transactions: transactions{db: db}})
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	healthService{ctx}.register(server)

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listening{listener, limits}) }()
	var err error
	select {
	case err = <-failed:
		stop()
	case <-ctx.Done():
	}
	drain(server, &g.traffic, options.Drain)
	return err
}
