package flightsvc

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

// healthService answers gRPC's health checks. They need no token, so they have limits of their own.
// gRPC's implementation would keep for ever each name that anyone has watched.
type healthService struct {
	// serving ends when the server starts to drain.
	serving context.Context
}

// register serves every method as a stream, whose handler runs before the request has come.
func (h healthService) register(server grpc.ServiceRegistrar) {
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: healthpb.Health_ServiceDesc.ServiceName,
		Streams:     []grpc.StreamDesc{healthMethod("Check", h.check), healthMethod("List", h.list), healthMethod("Watch", h.watch)},
	}, nil)
}

func healthMethod[Request any](name string, answer func(*Request, grpc.ServerStream) error) grpc.StreamDesc {
	calls := &quota{most: maxHealthCalls}
	return grpc.StreamDesc{StreamName: name, ServerStreams: true, Handler: func(_ any, stream grpc.ServerStream) (err error) {
		defer toStatus(&err)
		defer calls.leave()
		if err := calls.enter("health calls"); err != nil {
			return err
		}
		late := time.AfterFunc(greetingTime, func() {
			ended := status.Newf(codes.ResourceExhausted, "the request did not come within %v", greetingTime)
			_ = grpc.ServerTransportStreamFromContext(stream.Context()).(transport).WriteStatus(ended) // It fails if the client has gone.
		})
		request := new(Request)
		err = stream.RecvMsg(request)
		late.Stop()
		if err != nil {
			return err
		}
		return answer(request, stream)
	}}
}

func (h healthService) statuses() map[string]*healthpb.HealthCheckResponse {
	now := &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_SERVING}
	if h.serving.Err() != nil {
		now.Status = healthpb.HealthCheckResponse_NOT_SERVING
	}
	return map[string]*healthpb.HealthCheckResponse{"": now, "arrow.flight.protocol.FlightService": now}
}

func (h healthService) check(request *healthpb.HealthCheckRequest, stream grpc.ServerStream) error {
	if now, known := h.statuses()[request.Service]; known {
		return stream.SendMsg(now)
	}
	return status.Error(codes.NotFound, "unknown service")
}

func (h healthService) list(_ *healthpb.HealthListRequest, stream grpc.ServerStream) error {
	return stream.SendMsg(&healthpb.HealthListResponse{Statuses: h.statuses()})
}

// watch ends when the server stops serving, or a drain would wait for it.
func (h healthService) watch(request *healthpb.HealthCheckRequest, stream grpc.ServerStream) error {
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
