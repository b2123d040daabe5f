package flightsvc_test

import (
	"context"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"flightd/flightsvc"
	"flightd/internal/auth"
	"flightd/internal/db"
	. "flightd/internal/servertest"
	"flightd/internal/transport"
)

// serving starts a server with options of its own. Stop returns once it has drained.
func serving(t *testing.T, options transport.Options) (address string, stop func()) {
	t.Parallel()
	db, err := db.Open(t.Context(), db.Options{Dir: t.TempDir(), MemoryBytes: 1 << 30})
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_ = flightsvc.Serve(ctx, []net.Listener{listener}, db, options)
	}()
	t.Cleanup(func() {
		<-drained
		require.NoError(t, db.Close())
	})
	return listener.Addr().String(), func() {
		cancel()
		<-drained
	}
}

func TestWatchersAndIdleConnectionsDoNotHoldUpADrain(t *testing.T) {
	address, stop := serving(t, transport.Options{Drain: 1000 * time.Hour})
	s := Connect(t, address)
	s.Must("t", Append(old...).In(s.Begin()))
	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer connection.Close()
	var watches []healthpb.Health_WatchClient
	for _, service := range []string{"", "unknown"} {
		watch, err := healthpb.NewHealthClient(connection).Watch(t.Context(), &healthpb.HealthCheckRequest{Service: service})
		require.NoError(t, err)
		_, err = watch.Recv()
		require.NoError(t, err)
		watches = append(watches, watch)
	}

	stop()
	for _, watch := range watches {
		last, err := watch.Recv()
		require.NoError(t, err)
		require.Equal(t, healthpb.HealthCheckResponse_NOT_SERVING, last.Status)
	}
}

func TestBackgroundWorkDoesNotHoldUpADrain(t *testing.T) {
	t.Parallel()
	s, stuck := Start(t, Disk), make(chan struct{})
	s.Must("t", Create().With("cluster_by", "v"), Append(old...), Append(fresh...))
	files, arrive := s.Stored(), sync.OnceFunc(func() { close(stuck) })
	s.Store.Intercept(func(op Op, do func() error) error {
		if op.Kind == "Write" && strings.HasSuffix(op.Path, ".parquet") && !strings.Contains(op.Path, "_delta_log") {
			arrive()
			<-op.Context.Done()
			return op.Context.Err()
		}
		return do()
	})
	s.Must("t", Action("alter_table", "properties", map[string]bool{"auto_optimize": true}))
	<-stuck
	s.Stop()
	require.Equal(t, files, s.Stored())
}

func TestTokensThatShareAConnectionShareNoTransaction(t *testing.T) {
	tokens := auth.NewKeyring(t.TempDir())
	address, _ := serving(t, transport.Options{Tokens: tokens})
	holder := func(name string) context.Context {
		token, err := tokens.Create(t.Context(), name, auth.Grants{Admin: []string{"*"}})
		require.NoError(t, err)
		return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
	}
	mine, theirs, s := holder("mine"), holder("theirs"), Connect(t, address)
	sql := &flightsql.Client{Client: flight.Client(s.Client)}
	transaction, err := sql.BeginTransaction(mine)
	require.NoError(t, err)
	_, err = transaction.ExecuteUpdate(mine, "CREATE TABLE t AS SELECT 1 AS x")
	require.NoError(t, err)
	prepared, err := transaction.Prepare(mine, "SELECT * FROM t")
	require.NoError(t, err)

	_, err = prepared.Execute(theirs)
	RequireCode(t, err, codes.NotFound, "the transaction is not open")
	commit, rollback := *transaction, *transaction // The client forgets a transaction that it ends.
	RequireCode(t, commit.Commit(theirs), codes.NotFound)
	require.NoError(t, rollback.Rollback(theirs))
	require.NoError(t, transaction.Commit(mine))
	_, err = sql.Execute(theirs, "SELECT * FROM t")
	require.NoError(t, err)
}
