package flightsvc_test

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	dto "github.com/prometheus/client_model/go"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"flightd/internal/auth"
	"flightd/internal/budget"
	"flightd/internal/client"
	"flightd/internal/db"
	. "flightd/internal/servertest"
	"flightd/internal/vec"
)

func smallest(o *db.Options) { o.MemoryBytes = budget.MinBytes }

// zeros returns a batch of one column.
func zeros(bytes int) arrow.RecordBatch {
	column := vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, make([]int64, bytes/8))
	return array.NewRecordBatch(SchemaOf("id"), []arrow.Array{column}, int64(column.Len()))
}

type recorder []*flight.FlightData

func (r *recorder) Send(data *flight.FlightData) error {
	*r = append(*r, &flight.FlightData{DataHeader: slices.Clone(data.DataHeader), DataBody: slices.Clone(data.DataBody)})
	return nil
}

// messages returns a batch as a client sends it, after its schema and dictionaries.
func messages(t testing.TB, batch arrow.RecordBatch, options ...ipc.Option) (sent recorder) {
	require.NoError(t, flight.NewRecordWriter(&sent, append(options, ipc.WithSchema(batch.Schema()))...).Write(batch))
	return sent
}

// send uploads messages as they are.
func send(ctx context.Context, c *client.Client, command []byte, all ...*flight.FlightData) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.DoPut(ctx)
	if err != nil {
		return err
	}
	first := &flight.FlightData{FlightDescriptor: &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: command}}
	for _, data := range append([]*flight.FlightData{first}, all...) {
		_ = stream.Send(data) // The reply has the cause.
	}
	_ = stream.CloseSend()
	return drained(stream.Recv)
}

func drained[T any](receive func() (T, error)) error {
	for {
		if _, err := receive(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// wide returns one row of many columns.
func wide(columns int) arrow.RecordBatch {
	names := make([]string, columns)
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	return array.NewRecordBatch(SchemaOf(names...), slices.Repeat(zeros(8).Columns(), columns), 1)
}

func creating(schema *arrow.Schema) Statement {
	return Create().With("schema", client.EncodeSchema(schema))
}

func nested(depth int) *arrow.Schema {
	t := arrow.PrimitiveTypes.Int64
	for range depth {
		t = arrow.ListOf(t)
	}
	return arrow.NewSchema([]arrow.Field{{Name: "deep", Type: t}}, nil)
}

func packed(t testing.TB, message proto.Message) []byte {
	command, err := anypb.New(message)
	require.NoError(t, err)
	text, err := proto.Marshal(command)
	require.NoError(t, err)
	return text
}

// rawConnection has the smallest window, so that what it does not read stays in the server.
func rawConnection(t *testing.T, address string) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64<<10))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

var toT = []byte(`{"table": "t"}`)

func TestLargeRequestsPassInTheSmallestMemory(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk, smallest)
	require.EqualValues(t, 5<<20, s.Must("long", Upload(zeros(40<<20))).Rows)

	s.Must("wide", Upload(wide(10_000)))
	require.NoError(t, s.Each(t.Context(), "wide", func(b arrow.RecordBatch) { require.Len(t, b.Columns(), 10_000) }))

	s.Must("t", Append(fresh...))
	values := make([]int, 100_000)
	for i := range values {
		values[i] = i + 3
	}
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ",")
	require.Equal(t, fresh[1:], s.Rows("t", "where", "id IN ("+list+")"))
	s.RequireIdle()
}

func TestSizesPastALimitAreRefused(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk, smallest)
	s.Must("t", Append(old...))
	scan := func(where string) error {
		_, err := s.Scan(t.Context(), "t", "where", where)
		return err
	}
	_, tickets := s.Client.GetFlightInfo(t.Context(), &flight.FlightDescriptor{
		Type: flight.DescriptorCMD, Cmd: fmt.Appendf(nil, `{"table": "t", "endpoints": 4096, "where": "true%10000s"}`, ""),
	})
	huge := zeros(43 << 20)
	for cause, err := range map[string]error{
		"a message may have 44739242 bytes": s.Try("t", Upload(huge)),
		"compressed message claims":         send(t.Context(), s.Client, toT, messages(t, huge, ipc.WithZstd())...),
		"a request may have 16777216 bytes": scan(strings.Repeat(" ", 16<<20)),
		"may have 16777216 bytes together":  send(t.Context(), s.Client, make([]byte, 16<<20)),
		"for requests and filters, which":   scan(strings.Repeat(" ", 3<<20)),
		"a table may have 32768 columns":    s.Try("new", Upload(wide(1<<15+1))),
		"a schema may have 65536 columns":   s.Try("new", Upload(wide(1<<16+1))),
		"4096 endpoints":                    tickets,
	} {
		RequireCode(t, err, codes.ResourceExhausted, cause)
	}
	RequireCode(t, s.Try("t", Upload(zeros(4<<20)).With("mode", "upsert", "on", "id")), codes.InvalidArgument, "repeats the key")
	RequireCode(t, s.Try("new", creating(nested(33))), codes.InvalidArgument, `"deep"`, "32")
	RequireCode(t, s.Try("new", creating(nested(300))), codes.InvalidArgument, "levels deep")
	RequireCode(t, scan(strings.Repeat("(", 1001)+"true"+strings.Repeat(")", 1001)), codes.InvalidArgument, "deep")
	require.Equal(t, old, s.Rows("t"))
	s.RequireIdle()
}

func TestAHeaderThatClaimsBillionsOfFieldsIsRefused(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk)
	s.Must("t", Append(old...))
	const columns = 0x123
	claim := func(header []byte) []byte {
		count := binary.LittleEndian.AppendUint32(nil, columns)
		require.Contains(t, string(header), string(count))
		return []byte(strings.Replace(string(header), string(count), "\xff\xff\xff\x7f", 1))
	}
	schema := &flight.FlightData{DataHeader: claim(messages(t, wide(columns))[0].DataHeader)}
	text := base64.StdEncoding.EncodeToString(claim(flight.SerializeSchema(wide(columns).Schema(), memory.DefaultAllocator)))
	for _, err := range []error{
		send(t.Context(), s.Client, toT, schema),
		send(t.Context(), s.Client, packed(t, &pb.CommandPreparedStatementUpdate{PreparedStatementHandle: []byte(`{"statement": "DELETE FROM t WHERE id = ?"}`)}), schema),
		s.Try("new", Create().With("schema", text)),
		s.Try("t", Action("alter_table", "add_columns", text)),
	} {
		RequireCode(t, err, codes.InvalidArgument, "points outside itself")
	}
}

func TestOpenCallsAreLimited(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk, smallest)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	refused := func(open float64, cause string, call func() error) {
		require.Eventually(t, func() bool {
			var calls dto.Metric
			return s.DB.Txns.Metrics.OpenCalls.Write(&calls) == nil && calls.GetGauge().GetValue() == open
		}, time.Minute, time.Millisecond)
		RequireCode(t, call(), codes.ResourceExhausted, cause)
	}
	upload := func() error { return s.Try("t", Append(old...)) }
	for range 256 {
		_, err := s.Client.DoPut(ctx)
		require.NoError(t, err)
	}
	refused(256, "256 open uploads", upload)
	s.Must("made", Create())

	silent := rawConnection(t, s.Address)
	for range 1024 - 256 {
		_, err := silent.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/arrow.flight.protocol.FlightService/DoGet")
		require.NoError(t, err)
	}
	refused(1024, "1024 open calls", func() error { return s.Try("made", Action("describe")) })
	cancel()
	require.Eventually(t, func() bool { return upload() == nil }, time.Minute, 10*time.Millisecond)
}

func TestOpenTransactionsAreLimited(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk)
	var last string
	for range 4096 {
		var err error
		last, err = s.DB.Txns.Begin(auth.With(t.Context(), auth.Owner))
		require.NoError(t, err)
	}
	_, err := s.TryBegin(t.Context())
	RequireCode(t, err, codes.ResourceExhausted, "4096 open transactions")
	require.NoError(t, s.Commit(last))
	s.Begin()
}

func TestOverloadQueuesAndThenRefuses(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk, smallest, func(o *db.Options) {
		o.AdmissionTimeout = 200 * time.Millisecond
		o.MaintenanceInterval = time.Hour // To rank the merge's filter, the background takes memory and frees it again.
	})
	s.Must("t", Create(), Append(old...))
	pool := s.DB.Txns.Memory.Calls
	for cause, work := range map[string]struct {
		purpose budget.Purpose
		call    func() error
	}{
		"scans":            {budget.Scans, func() error { return s.Each(t.Context(), "t", func(arrow.RecordBatch) {}) }},
		"incoming batches": {budget.Batches, func() error { return s.Try("t", Upload(zeros(32<<10))) }},
		"uploads":          {budget.Uploads, func() error { return s.Try("t", Upload(zeros(32<<10))) }},
		"filters":          {budget.Requests, func() error { return s.Try("t", Action("explain", "where", "true"+strings.Repeat(" ", 8<<10))) }},
		"merges":           {budget.Keys, func() error { return s.Try("t", Upsert(fresh...)) }},
	} {
		s.RequireIdle() // What came free after the rival took its fill would let the call in.
		rival := pool.Reserve(t.Context(), work.purpose)
		require.NoError(t, errors.Join(rival.Grow(t.Context(), pool.Free()), rival.Grow(t.Context(), 1)))
		RequireCode(t, work.call(), codes.ResourceExhausted, "busy", cause)
		rival.Release()
		require.NoError(t, work.call())
	}
	s.RequireIdle()
}

func TestACrowdOfLargeUploadsTakesTurns(t *testing.T) {
	t.Parallel()
	const clients, bytes = 12, 8 << 20
	s := Start(t, Disk, smallest, func(o *db.Options) { o.AdmissionTimeout = time.Hour })
	s.Must("t", Create())
	var crowd errgroup.Group
	sent := []recorder{messages(t, zeros(bytes)), messages(t, zeros(bytes), ipc.WithLZ4())}
	for i := range clients {
		crowd.Go(func() error { return send(t.Context(), s.Client, toT, sent[i%2]...) })
	}
	require.NoError(t, crowd.Wait())
	require.EqualValues(t, clients*bytes/8, s.Describe("t").Rows)
	s.RequireIdle()
}
