// Package transport runs a Flight service on gRPC. It authenticates and logs each call, bounds
// the memory and the time that a client can hold, answers health checks, and drains. It is the only
// package that relies on gRPC's internals. docs/limits.md states its figures.
package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"math"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"

	"flightd/internal/auth"
	"flightd/internal/budget"
	"flightd/internal/metrics"
	"flightd/internal/role"
	"flightd/internal/wire"
)

// Options configures Serve.
type Options struct {
	// Drain is how long calls may go on once the server is told to stop.
	Drain time.Duration
	// Stall is how long a call may wait for its client. The default is ten minutes.
	Stall time.Duration
	// Tokens says who may call. Without it every caller is the owner.
	Tokens *auth.Keyring
	// TLS is nil for plain text. Unix sockets never have it.
	TLS *tls.Config
	// FollowerKey, if set, lets followers call.
	FollowerKey FollowerKey
	// Status is what health checks show.
	Status func() role.Status
}

// server is the state that all calls share.
type server struct {
	Options
	memory  *budget.Budget
	metrics *metrics.Metrics
	// windowBytes is HTTP/2's flow-control window: how much a call may send before the server reads it.
	windowBytes int

	calls, uploads, connections quota
	// byAddress maps each open connection's remote address, compared as a pointer, to its *connection.
	byAddress sync.Map
	activity  activity
}

// Serve answers calls until ctx ends, then drains. No call is under way when it returns.
func Serve(ctx context.Context, listeners []net.Listener, service flight.FlightServer, memory *budget.Budget, m *metrics.Metrics, options Options) (err error) {
	options.Stall = cmp.Or(options.Stall, 10*time.Minute)
	s := &server{Options: options, memory: memory, metrics: m, windowBytes: int(min(max(memory.Total()/2048, 64<<10), 2<<20))}
	// With this many uploads, full windows hold an eighth of the memory.
	s.uploads.limit = max(256, memory.Total()/8/int64(s.windowBytes))
	s.calls.limit = 4 * s.uploads.limit
	s.connections.limit = 4 * s.calls.limit
	defer s.watchConnections()()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	grpcServer := grpc.NewServer(s.grpcOptions()...)
	grpcServer.RegisterService(s.flightService(), service)
	grpcServer.RegisterService(health{ctx, s.Status}.service(), nil)
	failed := make(chan error, len(listeners))
	for _, listener := range listeners {
		go func() { failed <- grpcServer.Serve(trackingListener{listener, s}) }()
	}
	select {
	case err = <-failed:
		stop()
	case <-ctx.Done():
	}
	drain(grpcServer, &s.activity, s.Drain)
	return err
}

func (s *server) grpcOptions() []grpc.ServerOption {
	options := []grpc.ServerOption{
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.ForceServerCodecV2(codec{wire.Codec()}),
		experimental.BufferPool(wire.Buffers),
		grpc.WaitForHandlers(true),
		// A reused goroutine need not grow its stack again. Commits mostly wait, so even two cores have many under way.
		grpc.NumStreamWorkers(uint32(max(32, 4*runtime.GOMAXPROCS(0)))),
		grpc.MaxRecvMsgSize(maxUnauthenticatedBytes),
		grpc.MaxHeaderListSize(maxUnauthenticatedBytes),
		// A client silently queues the calls past this limit, so the quota, which gives an error, is lower.
		grpc.MaxConcurrentStreams(uint32(min(2*s.calls.limit, math.MaxInt32))),
		grpc.WriteBufferSize(s.windowBytes / 2),
		grpc.ReadBufferSize(max(s.windowBytes/8, 32<<10)),
		grpc.StaticStreamWindowSize(int32(s.windowBytes)),
		grpc.StaticConnWindowSize(16 << 20),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingInterval}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	}
	if s.TLS != nil {
		options = append(options, grpc.Creds(exceptOnSockets{credentials.NewTLS(s.FollowerKey.serverTLS(s.TLS))}))
	}
	return options
}
