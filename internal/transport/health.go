package transport

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

// maxHealthCalls bounds the open calls of each method, so that watchers cannot crowd out checks.
const maxHealthCalls = 256

// health answers gRPC's health checks. They need no token, so they have limits of their own.
// gRPC's implementation would keep for ever each name that anyone has watched.
type health struct {
	// serving ends when the server starts to drain.
	serving context.Context
}

// service serves every method as a stream, so that the limits apply before the request has come.
func (h health) service() *grpc.ServiceDesc {
	return &grpc.ServiceDesc{
		ServiceName: healthpb.Health_ServiceDesc.ServiceName,
		Streams:     []grpc.StreamDesc{healthMethod("Check", h.check), healthMethod("List", h.list), healthMethod("Watch", h.watch)},
	}
}

func healthMethod[Request any](name string, answer func(*Request, grpc.ServerStream) error) grpc.StreamDesc {
	calls := &quota{limit: maxHealthCalls}
	return grpc.StreamDesc{StreamName: name, ServerStreams: true, Handler: func(_ any, stream grpc.ServerStream) (err error) {
		defer toStatus(&err)
		defer calls.release()
		if err := calls.acquire("health calls"); err != nil {
			return err
		}
		timer := time.AfterFunc(handshakeTimeout, func() {
			ended := status.Newf(codes.ResourceExhausted, "the request did not come within %v", handshakeTimeout)
			_ = rawStreamOf(stream.Context()).WriteStatus(ended) // It fails if the client has gone.
		})
		request := new(Request)
		err = stream.RecvMsg(request)
		timer.Stop()
		if err != nil {
			return err
		}
		return answer(request, stream)
	}}
}

func (h health) statuses() map[string]*healthpb.HealthCheckResponse {
	now := &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_SERVING}
	if h.serving.Err() != nil {
		now.Status = healthpb.HealthCheckResponse_NOT_SERVING
	}
	return map[string]*healthpb.HealthCheckResponse{"": now, "arrow.flight.protocol.FlightService": now}
}

func (h health) check(request *healthpb.HealthCheckRequest, stream grpc.ServerStream) error {
	if now, known := h.statuses()[request.Service]; known {
		return stream.SendMsg(now)
	}
	return status.Error(codes.NotFound, "unknown service")
}

func (h health) list(_ *healthpb.HealthListRequest, stream grpc.ServerStream) error {
	return stream.SendMsg(&healthpb.HealthListResponse{Statuses: h.statuses()})
}

// watch ends when the drain starts, as the drain would otherwise wait for it.
func (h health) watch(request *healthpb.HealthCheckRequest, stream grpc.ServerStream) error {
	now, known := h.statuses()[request.Service]
	if !known {
		now = &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_SERVICE_UNKNOWN}
	}
	if err := stream.SendMsg(now); err != nil {
		return err
	}
	select {
	case <-stream.Context().Done():
		return stream.Context().Err()
	case <-h.serving.Done():
	}
	if err := stream.SendMsg(&healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_NOT_SERVING}); err != nil {
		return err
	}
	return status.Error(codes.Unavailable, "the server is stopping")
}
