package transport_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	. "flightd/internal/servertest"
)

func TestHealthCallsAreBounded(t *testing.T) {
	t.Parallel()
	conn, err := grpc.NewClient(Start(t, Disk).Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	ctx, health := t.Context(), healthpb.NewHealthClient(conn)
	silent, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, healthpb.Health_Check_FullMethodName)
	require.NoError(t, err)

	watch := func() error {
		stream, err := health.Watch(ctx, &healthpb.HealthCheckRequest{})
		require.NoError(t, err)
		_, err = stream.Recv()
		return err
	}
	for range 256 {
		require.NoError(t, watch())
	}
	require.Equal(t, codes.ResourceExhausted, status.Code(watch()))

	for service, code := range map[string]codes.Code{"": codes.OK, "other": codes.NotFound, strings.Repeat("x", 64<<10): codes.ResourceExhausted} {
		_, err := health.Check(ctx, &healthpb.HealthCheckRequest{Service: service})
		require.Equal(t, code, status.Code(err))
	}
	listed, err := health.List(ctx, &healthpb.HealthListRequest{})
	require.NoError(t, err)
	require.Equal(t, healthpb.HealthCheckResponse_SERVING, listed.Statuses["arrow.flight.protocol.FlightService"].GetStatus())
	require.ErrorContains(t, silent.RecvMsg(new(healthpb.HealthCheckResponse)), "the request did not come")
}
