package flightsvc

import (
	"context"
	"slices"

	"google.golang.org/grpc"

	"flightd/internal/fault"
)

// gate registers a service so that every call passes through admit. An interceptor would not do:
// gRPC reads a unary call's message first, so a stranger could make the server hold a large one.
type gate struct {
	server *grpc.Server
	Options
}

// RegisterService implements grpc.ServiceRegistrar.
func (g gate) RegisterService(open *grpc.ServiceDesc, impl any) {
	gated := *open
	gated.Methods, gated.Streams = slices.Clone(open.Methods), slices.Clone(open.Streams)
	for i, m := range open.Methods {
		gated.Methods[i].Handler = func(impl any, ctx context.Context, read func(any) error, next grpc.UnaryServerInterceptor) (reply any, err error) {
			err = g.admit(ctx, func(ctx context.Context) (err error) {
				reply, err = m.Handler(impl, ctx, read, next)
				return err
			})
			return reply, err
		}
	}
	for i, s := range open.Streams {
		gated.Streams[i].Handler = func(impl any, stream grpc.ServerStream) error {
			return g.admit(stream.Context(), func(ctx context.Context) error {
				return s.Handler(impl, admitted{stream, ctx})
			})
		}
	}
	g.server.RegisterService(&gated, impl)
}

// admit runs a call as its caller.
func (g gate) admit(ctx context.Context, handle func(context.Context) error) (err error) {
	defer toStatus(&err)
	defer fault.Recover(&err)
	return authenticated(ctx, g.Tokens, handle)
}

// admitted is a stream whose context names its caller.
type admitted struct {
	grpc.ServerStream
	ctx context.Context
}

func (a admitted) Context() context.Context { return a.ctx }
