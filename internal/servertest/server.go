// Package servertest runs a real server inside a test, on a store that can be watched, failed and
// stopped at will, and says what each statement should do to a plain list of rows.
package servertest

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/flightsvc"
	"flightd/internal/client"
	"flightd/internal/db"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/transport"
	"flightd/manifest"
)

// Backend returns an empty store for a server whose manifest is in dir.
type Backend func(t testing.TB, dir string) store.Store

// Disk is the Backend that keeps the data files beside the manifest.
func Disk(_ testing.TB, dir string) store.Store { return store.NewDisk(dir) }

// Folder is the Backend whose store is another folder, and so has a log.
func Folder(t testing.TB, _ string) store.Store { return store.NewDisk(t.TempDir()) }

// Server is a server with a client. Its methods fail the test that it was started in or, after
// In, another.
type Server struct {
	Session
	*process
}

type process struct {
	Options db.Options
	// Serving takes effect at the next Restart.
	Serving transport.Options
	DB      *db.DB
	Store   *Spy
	Address string
	stop    func() error
}

// Start serves until the test ends. No decoded data is cached, so every read reaches the store.
// The server's log shows only under `go test -v`.
func Start(t testing.TB, backend Backend, configure ...func(*db.Options)) *Server {
	if !testing.Verbose() {
		slog.SetLogLoggerLevel(slog.LevelError + 1) // The log of injected faults would bury a failure.
	}
	dir := t.TempDir()
	spy := &Spy{Store: backend(t, dir)}
	s := &Server{Session{T: t}, &process{
		Store: spy,
		Options: db.Options{
			Dir: dir, Store: spy, MemoryBytes: 1 << 30, MaintenanceInterval: 20 * time.Millisecond,
			Log: manifest.Timing{Heartbeat: time.Hour, TrimDelay: time.Millisecond}, // Heartbeats would fall among the requests that tests count.
		},
	}}
	for _, change := range configure {
		change(&s.Options)
	}
	s.Restart()
	t.Cleanup(s.Stop)
	return s
}

// In returns the same server, for use in another test.
func (s *Server) In(t testing.TB) *Server { return &Server{Session{t, s.Client}, s.process} }

// Restart stops the server if it runs, and starts it on the same data.
func (s *Server) Restart() {
	s.Stop()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.T, err)
	s.Options.Address = "grpc://" + listener.Addr().String()
	db, err := db.Open(s.T.Context(), s.Options)
	require.NoError(s.T, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- flightsvc.Serve(ctx, []net.Listener{listener}, db, s.Serving) }()
	s.DB, s.Address = db, listener.Addr().String()
	connection, err := client.Dial(s.Address)
	require.NoError(s.T, err)
	s.Client = connection
	s.stop = func() error {
		_ = connection.Close()
		cancel()
		return errors.Join(<-served, db.Close())
	}
}

// Stop ends the server, and the calls that are under way.
func (s *Server) Stop() {
	if stop := s.stop; stop != nil {
		s.stop = nil
		require.NoError(s.T, stop())
	}
}

// Stored returns the names of the data and index files in the store, in order.
func (s *Server) Stored() (names []string) {
	entries, err := s.Store.Store.List(context.Background(), snapshot.DataDir)
	require.NoError(s.T, err)
	for _, entry := range entries {
		if _, _, isData := snapshot.ParsePath(entry.Path); isData {
			names = append(names, path.Base(entry.Path))
		}
	}
	slices.Sort(names)
	return names
}

// RequireStored waits until the store holds just these data files. Some go in the background.
func (s *Server) RequireStored(names []string) {
	s.T.Helper()
	names = slices.Sorted(slices.Values(names))
	for deadline := time.Now().Add(Patience); !slices.Equal(names, s.Stored()) && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	require.Equal(s.T, names, s.Stored(), "the files in the store")
}

// RequireIdle waits until no work holds any memory.
func (s *Server) RequireIdle() {
	s.T.Helper()
	m := s.DB.Txns.Memory
	require.Eventually(s.T, func() bool {
		return m.Calls.Used()+m.Spillable.Used() == 0
	}, Patience, time.Millisecond, "memory is still reserved")
}

// RequireClean vacuums all the tables, which must leave only their present files and indexes. It then stops
// the server and checks its data.
func (s *Server) RequireClean(tables ...string) {
	s.T.Helper()
	var needed []string
	for _, name := range tables {
		s.VacuumAll(name)
		needed = append(needed, s.Files(name)...)
		s.DB.Maintain.Indexer.Update(s.T.Context(), name)
		for _, x := range s.DB.Txns.Manifest.Catalog().Table(name).Indexes {
			needed = append(needed, path.Base(x.Path()))
		}
	}
	s.RequireStored(needed)
	s.RequireIdle()
	s.Stop()
	checked, err := db.Check(s.T.Context(), s.Options)
	require.NoError(s.T, err)
	require.Empty(s.T, checked.Problems)
}

const (
	// Patience is how long a test waits for what must happen.
	Patience = 2 * time.Minute
	// ShortTimeout is for a timeout that a test waits out. The test's other calls must beat it,
	// even on a machine that stands still for a few seconds.
	ShortTimeout = 5 * time.Second
)
