package backup_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/flightsvc"
	"flightd/internal/db"
	"flightd/internal/fault"
	. "flightd/internal/servertest"
	"flightd/internal/store"
	"flightd/internal/transport"
)

// apart is the Backend whose store outlives the data folder, as one on S3 does.
func apart(t testing.TB, _ string) store.Store { return store.NewDisk(t.TempDir()) }

func TestTakingOverAStoreDeletesNoNewerFile(t *testing.T) {
	s, f := start(t, apart)
	shared := s.Store.Store
	s.Must("t", Create(), Append(one))
	s.Must("u", Create(), Append(one))
	// This file's id is older than some in the backup, but its commit is newer.
	open := s.Begin()
	s.Must("t", Append(two).In(open))
	s.Must("t", Append(three))
	f.take(s)
	backedUp := append(s.Files("t"), s.Files("u")...)
	require.NoError(t, s.Commit(open))
	s.Must("t", Delete(IDs(1, 1)))
	s.Vacuum("t")
	s.Restart()
	s.Must("u", Append(two))
	s.Must("new", Append(one))
	location := *s.Describe("new").DeltaLocation
	s.Stop()
	var newer []string
	for _, name := range s.Stored() {
		if !slices.Contains(backedUp, name) {
			newer = append(newer, name)
		}
	}
	require.Len(t, newer, 3)

	_, err := f.tryRestore(0, t.TempDir(), shared, false)
	require.ErrorIs(t, err, fault.ErrExists)
	s.Restart() // The refusal changed nothing.
	s.Stop()

	r := f.restore(0, shared)
	require.Equal(t, []Row{one, three}, r.Rows("t"))
	require.NoDirExists(t, filepath.Join(location, "_delta_log"))
	lost, err := filepath.Glob(shared.Locate("lost/*/tables/" + filepath.Base(location) + "/_delta_log/*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, lost)
	_, err = db.Open(t.Context(), s.Options)
	require.ErrorContains(t, err, "newer than the manifest")

	r.Must("t", Overwrite(two))
	r.Must("u", Action("drop_table"))
	r.Vacuum("t")
	r.Restart()
	r.RequireStored(append(r.Files("t"), newer...))

	// A second recovery keeps the files that were committed after either backup.
	f.take(r)
	r.Must("t", Append(three))
	all := r.Stored()
	r.Stop()
	again := f.restore(0, shared)
	again.Restart()
	again.Must("probe", Append(one), Action("drop_table"))
	again.RequireStored(all)
	require.Equal(t, []Row{two}, again.Rows("t"))
}

func TestTheOldServerIsShutOut(t *testing.T) {
	t.Parallel()
	f := emptyFolder(t)
	options := db.Options{Dir: t.TempDir(), Store: apart(t, ""), MemoryBytes: 1 << 30, MaintenanceInterval: 20 * time.Millisecond}
	db, err := db.Open(t.Context(), options)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- flightsvc.Serve(ctx, listener, db, transport.Options{}) }()
	old := &Server{Session: Connect(t, listener.Addr().String())}
	old.Must("t", Create(), Append(one, two), Overwrite(two, three))
	f.take(old)

	r := f.restore(0, options.Store)
	before := r.Stored()
	for _, write := range []Statement{Append(one), Delete(IDs(2, 2)), Truncate(), Action("drop_table"), Action("vacuum", "retain_seconds", 0)} {
		require.ErrorContains(t, old.Try("t", write), "another server has leased the store", "%v", write)
	}
	stop()
	require.NoError(t, <-served)
	require.ErrorContains(t, db.Close(), "another server has leased the store")

	r.Restart()
	require.Equal(t, before, r.Stored())
	require.Equal(t, []Row{one, two}, r.Rows("t", "version", 2))
	r.RequireClean("t")
}

func TestAStoreIsTakenOverWhileItsServerRenewsItsLease(t *testing.T) {
	s, f := start(t, apart)
	s.Must("t", Create(), Append(one))
	f.take(s)
	s.Stop()
	renew := func() { s.Restart(); s.Stop() }
	before := map[string]func(){"ReadAt": sync.OnceFunc(renew), "Create": sync.OnceFunc(renew)}
	spy := &Spy{Store: s.Store.Store}
	spy.Intercept(func(op Op, do func() error) error {
		if first := before[op.Kind]; first != nil {
			first()
		}
		return do()
	})
	require.Equal(t, []Row{one}, f.restore(0, spy).Rows("t"))
}

func TestOnlyTheBackupsOwnStoreIsTakenOver(t *testing.T) {
	s, f := start(t, apart)
	s.Must("t", Create(), Append(one))
	f.take(s)
	stranger := Start(t, apart)
	_, err := f.tryRestore(0, t.TempDir(), stranger.Store, true)
	require.ErrorContains(t, err, "another data folder")
	stranger.Restart()

	file := dataFiles(t, s.Store.Locate(""), "tables")[0]
	flip(t, file, -20)
	data := t.TempDir()
	_, err = f.tryRestore(0, data, s.Store, true)
	require.ErrorContains(t, err, file)
	s.Restart()
	s.Stop()
	require.NoError(t, os.Remove(file))
	restored, err := f.tryRestore(0, data, s.Store, true)
	require.NoError(t, err)
	require.Equal(t, 1, restored.FilesCopied)
}
