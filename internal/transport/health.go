package transport

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"flightd/internal/role"
)

const (
	// maxHealthCalls bounds the open calls of each method, so that watchers cannot crowd out checks.
	maxHealthCalls = 256
	// watchInterval is how soon a watcher hears of a change.
	watchInterval = 100 * time.Millisecond
)

// health answers gRPC's health checks. They need no token, so they have limits of their own.
// gRPC's implementation would keep for ever each name that anyone has watched.
type health struct {
	// serving ends when the server starts to drain.
	serving context.Context
	status  func() role.Status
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
	answer := func(serving bool) *healthpb.HealthCheckResponse {
		if serving && h.serving.Err() == nil {
			return &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_SERVING}
		}
		return &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_NOT_SERVING}
	}
	now := h.status()
	return map[string]*healthpb.HealthCheckResponse{
		"":                                    answer(now.Serving),
		"arrow.flight.protocol.FlightService": answer(now.Serving),
		"flightd.primary":                     answer(now.Serving && now.Role == role.Primary),
	}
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
	for last := healthpb.HealthCheckResponse_UNKNOWN; h.serving.Err() == nil; {
		now, known := h.statuses()[request.Service]
		if !known {
			now = &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_SERVICE_UNKNOWN}
		}
		if now.Status != last {
			if err := stream.SendMsg(now); err != nil {
				return err
			}
		}
		last = now.Status
		select {
		case <-stream.Context().Done():
			return stream.Context().Err()
		case <-h.serving.Done():
		case <-time.After(watchInterval):
		}
	}
	if err := stream.SendMsg(&healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_NOT_SERVING}); err != nil {
		return err
	}
	return status.Error(codes.Unavailable, "the server is stopping")
}
