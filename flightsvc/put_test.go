package flightsvc_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"

	"flightd/internal/client"
	. "flightd/internal/servertest"
	"flightd/internal/vec"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var old, fresh = []Row{R(1, 1, 1)}, []Row{R(2, 2, 2), R(3, 3, 3)}

// interrupted sends half of fresh and ends the stream cleanly, as pyarrow does at an exception.
func interrupted(s *Server, command client.Object) error {
	text, err := json.Marshal(command)
	require.NoError(s.T, err)
	stream, err := s.Client.DoPut(s.T.Context())
	require.NoError(s.T, err)
	writer := flight.NewRecordWriter(stream, ipc.WithSchema(Schema))
	writer.SetFlightDescriptor(&flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: text})
	_ = errors.Join(writer.Write(Batch(Schema, fresh[0])), writer.Close(), stream.CloseSend()) // The reply has the cause.
	for err == nil {
		_, err = stream.Recv()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func TestHalfAnUploadCommitsNothing(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk)
	s.Must("t", Append(old...))
	files := s.Stored()
	for cause, command := range map[string]client.Object{
		"expected_rows is 2":      {"table": "t", "request_id": "r", "expected_rows": 2},
		"end_marker promised":     {"table": "t", "request_id": "r", "end_marker": true},
		"request_id needs proof":  {"table": "t", "request_id": "r"},
		"overwrite removes rows":  {"table": "t", "mode": "overwrite"},
		"partitions removes rows": {"table": "t", "mode": "overwrite_partitions"},
		"upsert removes rows":     {"table": "t", "mode": "upsert", "on": "id"},
	} {
		RequireCode(t, interrupted(s, command), codes.InvalidArgument, cause)
	}
	require.Equal(t, files, s.Stored())

	whole := Append(fresh...).With("request_id", "r")
	require.False(t, s.Must("t", whole).Replayed)
	require.True(t, s.Must("t", whole).Replayed)
	require.Equal(t, After(old, whole), s.Rows("t"))
}

func TestUploadThatLosesItsClientCommitsNothing(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(Session, context.CancelFunc){
		"cancelled":         func(_ Session, cancel context.CancelFunc) { cancel() },
		"connection broken": func(c Session, _ context.CancelFunc) { _ = c.Client.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			s := Start(t, Disk)
			s.Must("t", Append(old...))
			c := Connect(t, s.Address)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			// The rows are in a file, and the commit is next.
			left := make(chan struct{})
			s.Store.Intercept(func(op Op, do func() error) error {
				if op.Kind == "SyncDir" {
					s.Store.Intercept(nil)
					leave(c, cancel)
					<-op.Context.Done()
					close(left)
				}
				return do()
			})
			_, err := c.Run(ctx, "t", Overwrite(fresh...))
			require.Error(t, err)
			<-left
			s.RequireStored(s.Files("t", "version", 1))
			require.Equal(t, old, s.Rows("t"))
		})
	}
}

// Batches of a few sizes take each other's buffers, while parts of them wait to fill a row group.
func TestALongUploadReusesItsBuffersOnlyOnceTheyAreWritten(t *testing.T) {
	t.Parallel()
	s, r := Start(t, Disk), rand.New(rand.NewPCG(1, 1))
	var sent recorder
	writer, rows := flight.NewRecordWriter(&sent, ipc.WithSchema(SchemaOf("id"))), int64(0)
	for rows < 1_500_000 {
		ids := make([]int64, []int{0, 300, 3000, 9000}[r.IntN(4)])
		for i := range ids {
			ids[i], rows = rows, rows+1
		}
		column := vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, ids)
		require.NoError(t, writer.Write(array.NewRecordBatch(SchemaOf("id"), []arrow.Array{column}, int64(len(ids)))))
	}
	require.NoError(t, send(t.Context(), s.Client, toT, sent...))
	var next, wrong int64
	require.NoError(t, s.Each(t.Context(), "t", func(batch arrow.RecordBatch) {
		for _, id := range vec.Values[int64](batch.Column(0).Data()) {
			wrong, next = wrong|(id^next), next+1
		}
	}))
	require.Equal(t, []int64{rows, 0}, []int64{next, wrong})

	// The second file is written as its rows come, and fails while more are on their way.
	files := s.Stored()
	var created atomic.Int32
	s.Store.Intercept(func(op Op, do func() error) error {
		if op.Kind == "Create" && created.Add(1) == 2 {
			return syscall.EIO
		}
		return do()
	})
	require.Error(t, send(t.Context(), s.Client, toT, sent...))
	s.RequireStored(files)
	s.RequireIdle()
}
