package flightsvc

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/metrics"
)

// gate registers a service so that every call passes through admit. An interceptor would not do:
// gRPC reads a unary call's message first, so a stranger could make the server hold a large one.
type gate struct {
	server  grpc.ServiceRegistrar
	tokens  *auth.Keyring
	metrics *metrics.Metrics
	traffic traffic
}

// RegisterService implements grpc.ServiceRegistrar.
func (g *gate) RegisterService(open *grpc.ServiceDesc, impl any) {
	gated := *open
	gated.Methods, gated.Streams = slices.Clone(open.Methods), slices.Clone(open.Streams)
	for i, m := range open.Methods {
		gated.Methods[i].Handler = func(impl any, ctx context.Context, read func(any) error, next grpc.UnaryServerInterceptor) (reply any, err error) {
			err = g.admit(ctx, m.MethodName, func(ctx context.Context) (err error) {
				reply, err = m.Handler(impl, ctx, func(request any) error { return g.traffic.await(read, request) }, next)
				return err
			})
			return reply, err
		}
	}
	for i, s := range open.Streams {
		gated.Streams[i].Handler = func(impl any, stream grpc.ServerStream) error {
			return g.admit(stream.Context(), s.StreamName, func(ctx context.Context) error {
				return s.Handler(impl, admitted{stream, ctx, &g.traffic})
			})
		}
	}
	g.server.RegisterService(&gated, impl)
}

// entry is what metrics and the log say of a call.
type entry struct{ call, caller string }

type entryKey struct{}

// nameCall gives a call a name finer than its method's. It must be one of a fixed set.
func nameCall(ctx context.Context, name string) { ctx.Value(entryKey{}).(*entry).call = name }

// admit runs a call as its caller, and accounts for it.
func (g *gate) admit(ctx context.Context, method string, handle func(context.Context) error) (err error) {
	e, start := &entry{call: method}, time.Now()
	g.metrics.OpenCalls.Inc()
	g.traffic.working.Add(1)
	defer func() {
		g.traffic.working.Add(-1)
		g.metrics.OpenCalls.Dec()
		cause := err
		toStatus(&err)
		g.record(ctx, e, time.Since(start), status.Code(err), cause)
	}()
	defer fault.Recover(&err)
	return authenticated(context.WithValue(ctx, entryKey{}, e), g.tokens, func(ctx context.Context) error {
		e.caller = auth.Name(ctx)
		return handle(ctx)
	})
}

func (g *gate) record(ctx context.Context, e *entry, took time.Duration, code codes.Code, cause error) {
	g.metrics.CallSeconds.WithLabelValues(e.call).Observe(took.Seconds())
	g.metrics.Calls.WithLabelValues(e.call, code.String()).Inc()
	level, message := slog.LevelDebug, "call"
	switch code {
	case codes.Aborted:
		g.metrics.Conflicts.Inc()
	case codes.Unauthenticated, codes.PermissionDenied:
		level, message = slog.LevelInfo, "a call was refused"
	case codes.Internal, codes.DataLoss, codes.Unavailable:
		// A status is gRPC's own, and tells of the client or its connection.
		if _, isStatus := status.FromError(cause); !isStatus {
			level, message = slog.LevelError, "a call failed"
		}
	}
	if !slog.Default().Enabled(ctx, level) {
		return
	}
	attributes := []any{"call", e.call, "caller", e.caller, "code", code.String(), "seconds", took.Seconds()}
	if from, ok := peer.FromContext(ctx); ok {
		attributes = append(attributes, "peer", from.Addr.String())
	}
	if cause != nil {
		attributes = append(attributes, "error", cause)
	}
	slog.Log(ctx, level, message, attributes...)
}

// admitted is a stream whose context names its caller.
type admitted struct {
	grpc.ServerStream
	ctx     context.Context
	traffic *traffic
}

func (a admitted) Context() context.Context { return a.ctx }
func (a admitted) SendMsg(m any) error      { return a.traffic.await(a.ServerStream.SendMsg, m) }
func (a admitted) RecvMsg(m any) error      { return a.traffic.await(a.ServerStream.RecvMsg, m) }
