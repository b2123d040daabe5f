package transport

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"flightd/internal/auth"
	"flightd/internal/fault"
	"flightd/internal/role"
)

// flightService describes the Flight service so that every call passes through handle. Unary methods
// are served as streams, which are the same on the wire. An interceptor would not do: gRPC reads a
// unary request before it runs one, so a client without a token could make the server hold a large message.
func (s *server) flightService() *grpc.ServiceDesc {
	service := pb.FlightService_ServiceDesc
	service.Methods, service.Streams = nil, slices.Clone(service.Streams)
	for _, m := range pb.FlightService_ServiceDesc.Methods {
		service.Streams = append(service.Streams, grpc.StreamDesc{StreamName: m.MethodName, Handler: func(impl any, stream grpc.ServerStream) error {
			reply, err := m.Handler(impl, stream.Context(), stream.RecvMsg, nil)
			if err != nil {
				return err
			}
			return stream.SendMsg(reply)
		}})
	}
	for i, method := range service.Streams {
		service.Streams[i].Handler = func(impl any, stream grpc.ServerStream) error { return s.handle(method, impl, stream) }
	}
	return &service
}

// callLabels identifies a call in the metrics and the log.
type callLabels struct{ call, caller string }

type labelsKey struct{}

// NameCall replaces the method's name in the metrics and the log, as with the name of an action.
// The name must be one of a fixed set.
func NameCall(ctx context.Context, name string) { ctx.Value(labelsKey{}).(*callLabels).call = name }

// handle authenticates a call, runs it within the limits, and records how it ended.
func (s *server) handle(method grpc.StreamDesc, impl any, stream grpc.ServerStream) (err error) {
	labels, start := &callLabels{call: method.StreamName}, time.Now()
	defer func() {
		cause := err
		toStatus(&err)
		s.record(stream.Context(), labels, time.Since(start), status.Code(err), cause)
	}()
	defer fault.Recover(&err)
	return s.authenticated(context.WithValue(stream.Context(), labelsKey{}, labels), func(ctx context.Context) error {
		labels.caller = auth.Name(ctx)
		defer s.calls.release()
		if err := s.calls.acquire("calls"); err != nil {
			return err
		}
		if method.ClientStreams {
			defer s.uploads.release()
			if err := s.uploads.acquire("uploads"); err != nil {
				return err
			}
		}
		c := s.newCall(ctx, stream)
		defer c.end()
		return method.Handler(impl, c)
	})
}

func (s *server) record(ctx context.Context, labels *callLabels, took time.Duration, code codes.Code, cause error) {
	s.metrics.CallSeconds.WithLabelValues(labels.call).Observe(took.Seconds())
	s.metrics.Calls.WithLabelValues(labels.call, code.String()).Inc()
	level, message := slog.LevelDebug, "call"
	switch code {
	case codes.Aborted:
		s.metrics.Conflicts.Inc()
	case codes.Unauthenticated, codes.PermissionDenied:
		level, message = slog.LevelInfo, "a call was refused"
	case codes.Internal, codes.DataLoss, codes.Unavailable:
		// An error that is already a status comes from gRPC, and blames the client or its connection.
		if _, isStatus := status.FromError(cause); !isStatus && !errors.As(cause, new(role.Refusal)) {
			level, message = slog.LevelError, "a call failed"
		}
	}
	if !slog.Default().Enabled(ctx, level) {
		return
	}
	attributes := []any{"call", labels.call, "caller", labels.caller, "code", code.String(), "seconds", took.Seconds()}
	if from, ok := peer.FromContext(ctx); ok {
		attributes = append(attributes, "peer", from.Addr.String())
	}
	if cause != nil {
		attributes = append(attributes, "error", cause)
	}
	slog.Log(ctx, level, message, attributes...)
}
