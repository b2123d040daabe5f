package flightsvc_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"

	"flightd/internal/budget"
	"flightd/internal/client"
	"flightd/internal/db"
	. "flightd/internal/servertest"
)

// impatient returns a server with a table that is larger than gRPC's buffers.
func impatient(t *testing.T, stall time.Duration, configure ...func(*db.Options)) *Server {
	s := Start(t, Disk, append(configure, smallest)...)
	s.Must("t", Create(), Upload(zeros(2<<20)))
	s.Serving.Stall = stall
	s.Restart()
	return s
}

// unreadScan starts a scan, and reads only its schema.
func unreadScan(t *testing.T, c pb.FlightServiceClient) flight.FlightService_DoGetClient {
	stream, err := c.DoGet(t.Context(), &flight.Ticket{Ticket: toT})
	require.NoError(t, err)
	_, err = stream.Recv()
	require.NoError(t, err)
	return stream
}

func TestAStalledScanLetsGoOfItsFilesAndThenItsConnection(t *testing.T) {
	t.Parallel()
	s := impatient(t, ShortTimeout)
	conn := rawConnection(t, s.Address)
	stream := unreadScan(t, pb.NewFlightServiceClient(conn))
	s.Must("t", Action("drop_table"))
	s.RequireStored(nil)
	s.RequireIdle()

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.True(t, conn.WaitForStateChange(ctx, connectivity.Ready))
	require.Error(t, drained(stream.Recv), "a short result must not pass for a whole one")
}

func TestAStalledScanMakesWayForOneThatQueues(t *testing.T) {
	t.Parallel()
	s := impatient(t, time.Hour, func(o *db.Options) { o.AdmissionTimeout = 2 * time.Second })
	scans := s.DB.Txns.Memory.Calls
	rival := scans.Reserve(t.Context(), budget.Scans)
	require.NoError(t, rival.Grow(t.Context(), scans.Free()))
	stream := unreadScan(t, pb.NewFlightServiceClient(rawConnection(t, s.Address)))
	require.Eventually(t, func() bool { return scans.Used() > rival.Held() }, time.Minute, time.Millisecond)

	require.Eventually(t, func() bool { // A scan may also slip in between two row groups of the first, which then goes on.
		return s.Each(t.Context(), "t", func(arrow.RecordBatch) {}) == nil && !s.DB.Query.Busy()
	}, time.Minute, time.Millisecond)
	RequireCode(t, drained(stream.Recv), codes.ResourceExhausted, "neither sent nor read for 1s")
}

func TestAStalledSortMakesWayForAnOptimize(t *testing.T) {
	t.Parallel()
	s := impatient(t, time.Hour, func(o *db.Options) { o.AdmissionTimeout = 2 * time.Second })
	sorted := &flight.Ticket{Ticket: []byte(`{"sql": "SELECT * FROM t ORDER BY ALL"}`)}
	stream, err := pb.NewFlightServiceClient(rawConnection(t, s.Address)).DoGet(t.Context(), sorted)
	require.NoError(t, err)
	pool := s.DB.Txns.Memory.Spillable
	require.Eventually(t, func() bool { return pool.Used() > 0 }, time.Minute, time.Millisecond)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	rewrite := pool.Reserve(ctx, budget.Spillable)
	defer rewrite.Release()
	require.NoError(t, rewrite.GrowUpTo(ctx, pool.Size(), pool.Size()))
	RequireCode(t, drained(stream.Recv), codes.ResourceExhausted, "neither sent nor read for 1s")
}

func TestAStalledUploadCommitsNothingAndLetsItsTransactionExpire(t *testing.T) {
	t.Parallel()
	s := impatient(t, ShortTimeout, func(o *db.Options) { o.TransactionIdle = ShortTimeout })
	files, batch := s.Stored(), zeros(4<<20)
	var wrote atomic.Bool
	s.Store.Intercept(func(op Op, do func() error) error {
		defer wrote.CompareAndSwap(false, op.Kind == "Create" && strings.HasSuffix(op.Path, ".parquet"))
		return do()
	})
	upload, err := s.Client.Put(t.Context(), client.Object{"table": "t", "transaction": s.Begin()}, batch.Schema())
	require.NoError(t, err)
	require.NoError(t, upload.Write(batch))
	require.Eventually(t, wrote.Load, Patience, time.Millisecond)
	s.RequireStored(files)
	s.RequireIdle()
	_, err = upload.Finish()
	RequireCode(t, err, codes.ResourceExhausted, "neither sent nor read")
}

func TestAConnectionThatReadsOrCancelsStaysOpen(t *testing.T) {
	t.Parallel()
	s := impatient(t, ShortTimeout)
	conn := rawConnection(t, s.Address)
	c := pb.NewFlightServiceClient(conn)
	require.NoError(t, drained(unreadScan(t, c).Recv))
	_, err := c.GetSchema(t.Context(), &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: toT})
	require.NoError(t, err)
	for _, ticket := range []string{`{"table": "t"}`, `{"table": "t", "limit": 5000}`} {
		ctx, cancel := context.WithCancel(t.Context())
		stream, err := c.DoGet(ctx, &flight.Ticket{Ticket: []byte(ticket)})
		require.NoError(t, err)
		_, err = stream.Recv()
		require.NoError(t, err)
		time.AfterFunc(100*time.Millisecond, cancel)
	}
	ctx, cancel := context.WithTimeout(t.Context(), ShortTimeout+2*time.Second)
	defer cancel()
	require.False(t, conn.WaitForStateChange(ctx, connectivity.Ready))
}
