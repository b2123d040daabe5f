package flightsvc

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"flightd/internal/budget"
	"flightd/internal/db"
	"flightd/internal/fault"
)

const (
	// maxRequestBytes bounds every message but the body of an uploaded batch.
	maxRequestBytes = 16 << 20
	// maxTicketsBytes bounds the tickets of one FlightInfo.
	maxTicketsBytes = 2 * maxRequestBytes
	// maxUnguardedBytes bounds what gRPC reads before any token is checked: headers, and health checks.
	maxUnguardedBytes = 64 << 10
	// A request takes up to parseFactor times its size while it is parsed. A small one is not counted.
	parseFactor       = 32
	smallRequestBytes = 4 << 10
	// pingInterval is how long a connection may be silent, and then how long its host has to answer.
	pingInterval = time.Minute
)

// limits bounds the calls of a server. docs/limits.md states the figures.
type limits struct {
	memory     *budget.Budget
	batchBytes int
	// window is how much a call may send that the server has not asked for.
	window int
	stall  time.Duration

	calls, uploads, connections quota
	// links maps each connection's remote address, as a pointer, to its *link.
	links sync.Map
}

func newLimits(db *db.DB, stall time.Duration) *limits {
	memory := db.Txns.Memory.Total()
	l := &limits{
		memory: db.Txns.Memory, batchBytes: db.Txns.Memory.MaxBatchBytes(), stall: cmp.Or(stall, 10*time.Minute),
		window: int(min(max(memory/2048, 64<<10), 2<<20)),
	}
	// So the uploads' windows, when all are full, hold an eighth of the memory.
	l.uploads.most = max(256, memory/8/int64(l.window))
	l.calls.most = 4 * l.uploads.most
	l.connections.most = 4 * l.calls.most
	return l
}

// serverOptions adds gRPC's part of the limits to other options.
func (l *limits) serverOptions(others ...grpc.ServerOption) []grpc.ServerOption {
	return append(others,
		grpc.MaxRecvMsgSize(maxUnguardedBytes),
		grpc.MaxHeaderListSize(maxUnguardedBytes),
		// Clients queue what is past this in silence, so the quota, which says why, comes first.
		grpc.MaxConcurrentStreams(uint32(min(2*l.calls.most, math.MaxInt32))),
		grpc.WriteBufferSize(l.window/2),
		grpc.ReadBufferSize(max(l.window/8, 32<<10)),
		grpc.StaticStreamWindowSize(int32(l.window)),
		grpc.StaticConnWindowSize(16<<20),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingInterval}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)
}

// quota counts what is open.
type quota struct {
	open atomic.Int64
	most int64
}

// enter must be followed by leave, even if it fails.
func (q *quota) enter(what string) error {
	if q.open.Add(1) > q.most {
		return fault.Exhausted("the server is busy: it has %d open %s, which is its limit; try again when some have ended", q.most, what)
	}
	return nil
}

func (q *quota) leave() { q.open.Add(-1) }

// limited registers a service so that its calls send and receive within limits.
type limited struct {
	grpc.ServiceRegistrar
	*limits
}

// RegisterService implements grpc.ServiceRegistrar.
func (l limited) RegisterService(open *grpc.ServiceDesc, impl any) {
	bounded := *open
	bounded.Methods, bounded.Streams = slices.Clone(open.Methods), slices.Clone(open.Streams)
	for i, m := range open.Methods {
		bounded.Methods[i].Handler = func(impl any, ctx context.Context, _ func(any) error, next grpc.UnaryServerInterceptor) (any, error) {
			c := l.begin(ctx, nil)
			defer c.end()
			reply, err := m.Handler(impl, c.ctx, c.RecvMsg, next)
			return tracked{reply, &c.unsent}, err
		}
	}
	for i, s := range open.Streams {
		bounded.Streams[i].Handler = func(impl any, stream grpc.ServerStream) error {
			c := l.begin(stream.Context(), stream)
			defer c.end()
			if s.ClientStreams {
				c.refusal = cmp.Or(c.refusal, l.uploads.enter("uploads"))
				defer l.uploads.leave()
			}
			return s.Handler(impl, c)
		}
	}
	l.ServiceRegistrar.RegisterService(&bounded, impl)
}
