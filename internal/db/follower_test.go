package db_test

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"flightd/internal/db"
	"flightd/internal/fault"
	"flightd/internal/inspect"
	"flightd/internal/role"
	. "flightd/internal/servertest"
	"flightd/internal/store"
)

var catchUp = Action("role", "catch_up", true)

func statusOf(s Session) (now role.Status) {
	_ = s.Client.Do(s.T.Context(), "role", object{}, &now) // A server that is away has no role.
	return now
}

func awaitRole(s *Server, want role.Role) {
	s.T.Helper()
	require.Eventually(s.T, func() bool {
		now := statusOf(s.Session)
		return now.Role == want && now.Serving
	}, Patience, time.Millisecond)
}

// withLog starts a parallel test with a primary whose table t holds seed.
func withLog(t *testing.T, configure ...func(*db.Options)) *Server {
	t.Parallel()
	s := Start(t, Folder, configure...)
	fill(s, "t")
	return s
}

// follower starts another server on a store. Unless it is configured to, it reads the log only when a call asks.
func follower(t *testing.T, st store.Store, as role.Role, configure ...func(*db.Options)) *Server {
	return Start(t, func(testing.TB, string) store.Store { return st },
		append([]func(*db.Options){func(o *db.Options) { o.Role, o.MaxLag = as, time.Hour }}, configure...)...)
}

func quickly(o *db.Options) { o.Log.Heartbeat = 50 * time.Millisecond }

// cutOff makes a server's requests for the log fail until the returned function is called.
func cutOff(s *Server) (reconnect func()) {
	s.Store.InterceptCommitLog(func(Op, func() error) error { return fault.Unavailable("no route to the store") })
	return func() { s.Store.InterceptCommitLog(nil) }
}

func TestAFollowerShowsWhatItsPrimaryDoes(t *testing.T) {
	p := withLog(t)
	f := follower(t, p.Store.Store, role.Replica, func(o *db.Options) { o.CacheBytes = 1 << 20 })
	readOnly := func(op Op, do func() error) error {
		assert.Contains(t, []string{"ReadAt", "List", "ListAfter"}, op.Kind, op.Path)
		return do()
	}
	f.Store.Intercept(readOnly)
	f.Store.InterceptLog(readOnly)
	f.Store.InterceptCommitLog(readOnly)
	f.Restart()

	rng := rand.New(rand.NewPCG(1, 0))
	for range 40 {
		row := R(rng.Int64N(20), 1+rng.Int64N(2), rng.Int64N(100))
		p.Must("t", pick(rng, Append(row), Upsert(row), Delete(IDs(row.ID, row.ID+1)), Update(All, 1), Optimize(), Action("vacuum", "retain_seconds", 0)))
		if rng.IntN(2) == 0 {
			continue
		}
		f.Must("", catchUp)
		history := Ask[inspect.History](p.Session, "t", Action("history"))
		require.Equal(t, history, Ask[inspect.History](f.Session, "t", Action("history")))
		version := pick(rng, history.Commits...).Version
		require.Equal(t, p.Rows("t", "version", version), f.Rows("t", "version", version))
		require.Equal(t, p.Files("t"), f.Files("t"))
	}
	p.Must("t", alter("rename_to", "u"))
	p.Must("t", Append(R(1, 1, 1)))
	p.Must("u", Action("drop_table"))
	f.Must("", catchUp)
	require.Equal(t, []Row{R(1, 1, 1)}, f.Rows("t"))
	RequireCode(t, f.Try("u", Action("describe")), codes.NotFound)
	f.Stop()
}

func TestAFollowerRefusesWritesWithThePrimarysAddress(t *testing.T) {
	p := withLog(t)
	f := follower(t, p.Store.Store, role.Standby)
	transaction := p.Begin()
	refused := func(err error) {
		t.Helper()
		RequireCode(t, err, codes.Unavailable)
		require.Regexp(t, "desc = not primary: .* at grpc://"+p.Address+"$", err.Error())
	}
	for _, write := range []Statement{
		Append(R(1, 1, 1)), Upsert(R(1, 1, 1)), Delete(IDs(99, 99)), Truncate(), Create(), Optimize(), alter("rename_to", "u"),
		Action("vacuum"), Action("drop_table"), Action("restore", "version", 1), Action("plan_optimize"), Action("describe").In(transaction),
	} {
		refused(f.Try("t", write))
	}
	for _, action := range []Statement{
		Action("begin"), Action("backup"), Action("commit", "request_id", "r").In(transaction),
		Action("sql", "statement", "INSERT INTO t SELECT * FROM t"), Action("sql", "statement", "CREATE TABLE u AS SELECT 1 AS x"),
	} {
		refused(f.Try("", action))
	}
	_, err := f.Scan(metadata.AppendToOutgoingContext(t.Context(), "flightd-require", "primary"), "t")
	refused(err)
	require.Equal(t, Sorted(seed), f.Rows("t"))

	want := statusOf(p.Session)
	require.Equal(t, role.Status{Role: role.Primary, Serving: true, Store: want.Store, Primary: "grpc://" + p.Address, Epoch: 1}, want)
	got := statusOf(f.Session)
	want.Role, want.LagSeconds = role.Standby, got.LagSeconds
	require.Equal(t, want, got)
}

func TestReadsCanWaitForAVersion(t *testing.T) {
	p := withLog(t)
	f := follower(t, p.Store.Store, role.Replica)
	commit := func() int64 { return p.Must("t", Update(All, 1)).Version }
	mayLook := make(chan struct{}) // A follower looks once by itself, soon after its start.
	f.Store.InterceptCommitLog(func(op Op, do func() error) error {
		select {
		case <-mayLook:
		case <-op.Context.Done():
		}
		return do()
	})
	version := commit()
	require.Equal(t, Sorted(seed), f.Rows("t"), "it has not looked yet")
	close(mayLook)
	require.Equal(t, p.Rows("t"), f.Rows("t", "min_version", version))
	version = commit()
	require.Equal(t, p.Rows("t"), f.Rows("t", "version", version))
	version = commit()
	require.Equal(t, version, Ask[inspect.History](f.Session, "t", Action("history", "min_version", version)).Commits[0].Version)
	version = commit()
	require.Equal(t, version, f.Must("", Action("sql", "statement", "SELECT * FROM t", "min_version", version)).Version)
	version = p.Must("new", Append(R(1, 1, 1))).Version
	require.Len(t, f.Rows("new", "min_version", version), 1)

	RequireCode(t, f.Try("t", Action("describe", "min_version", -1)), codes.InvalidArgument, "min_version")
	RequireCode(t, f.Try("", Action("sql", "statement", "SELECT 1", "min_version", 1)), codes.InvalidArgument, "names a table")
	RequireCode(t, f.Try("t", Action("describe", "version", 99)), codes.NotFound, "no version 99")
	RequireCode(t, f.Try("t", Action("describe", "min_version", 99)), codes.Unavailable, "desc = behind: ", "at version 7")
}

func TestAVacuumUnderAFollowersScanIsAnError(t *testing.T) {
	p := withLog(t)
	f := follower(t, p.Store.Store, role.Replica)
	resume, paused := f.Store.Pause(t.Context(), func(ctx context.Context) error {
		_, err := f.Scan(ctx, "t")
		return err
	})
	require.True(t, paused)
	p.Must("t", Overwrite(R(1, 1, 1)))
	p.Vacuum("t")
	RequireCode(t, resume(), codes.Aborted, "the primary vacuumed")
	require.Equal(t, []Row{R(1, 1, 1)}, f.Rows("t"))

	require.NoError(t, os.Remove(Ask[inspect.FileList](f.Session, "t", Action("files")).Files[0].Path))
	_, err := f.Scan(t.Context(), "t")
	RequireCode(t, err, codes.DataLoss, "is missing")
}

func TestErasureReachesAFollower(t *testing.T) {
	for name, trimDelay := range map[string]time.Duration{"by the entries": time.Second, "by the checkpoint": time.Nanosecond} {
		t.Run(name, func(t *testing.T) {
			p := withLog(t, func(o *db.Options) { o.Log.TrimDelay = trimDelay })
			f := follower(t, p.Store.Store, role.Replica, func(o *db.Options) { o.CacheBytes = 1 << 20 })
			const secret = "a-secret-value"
			holdsSecret := func() (found bool) {
				require.NoError(t, filepath.WalkDir(f.Options.Dir, func(path string, _ fs.DirEntry, _ error) error {
					content, _ := os.ReadFile(path) // Badger may have removed it.
					found = found || strings.Contains(string(content), secret)
					return nil
				}))
				return found
			}
			p.Must("", Action("sql", "statement", "CREATE TABLE people AS SELECT '"+secret+"' AS name"))
			require.NoError(t, f.Each(t.Context(), "people", func(arrow.RecordBatch) {}, "min_version", 1))
			require.True(t, holdsSecret())
			cached := func() int64 { return f.DB.Txns.Scanner.CacheStats().Bytes } // The cache counts in the background.
			require.Eventually(t, func() bool { return cached() > 0 }, Patience, time.Millisecond)

			p.Must("people", Truncate())
			stop := func() error { return nil }
			if trimDelay == time.Second {
				stop = repeat(func() error { return f.Try("", catchUp) })
			}
			p.Vacuum("people")
			require.NoError(t, errors.Join(stop(), f.Try("", catchUp)))
			require.False(t, holdsSecret())
			require.Eventually(t, func() bool { return cached() == 0 }, Patience, time.Millisecond)
			require.Equal(t, Sorted(seed), f.Rows("t"))
		})
	}
}

func TestAServerThatLosesTheStoreStopsAnswering(t *testing.T) {
	p := withLog(t)
	p.Options.Log.Heartbeat = 400 * time.Millisecond
	p.Restart()
	f := follower(t, p.Store.Store, role.Replica, quickly, func(o *db.Options) { o.MaxLag = time.Second })
	for _, s := range []*Server{f, p} {
		var batches atomic.Int64
		ended := make(chan error, 1)
		require.Eventually(t, func() bool { // On a busy machine, the server may be out of touch by itself.
			batches.Store(0)
			go func() {
				ended <- s.Each(t.Context(), "t", func(arrow.RecordBatch) { batches.Add(1) }, "changes_after", 3, "follow", true)
			}()
			for batches.Load() == 0 && len(ended) == 0 {
				time.Sleep(time.Millisecond)
			}
			return batches.Load() > 0 || <-ended == nil
		}, Patience, time.Millisecond)

		was, reconnect := statusOf(s.Session).Role, cutOff(s)
		RequireCode(t, <-ended, codes.Unavailable, "desc = out of touch: ")
		// A pause before the cut may have ended the feed, and the server have been in touch since.
		require.Eventually(t, func() bool { return !statusOf(s.Session).Serving }, Patience, time.Millisecond)
		RequireCode(t, s.Try("t", Action("describe")), codes.Unavailable, "desc = out of touch: ")
		RequireCode(t, s.Try("", catchUp), codes.Unavailable)
		reconnect()
		awaitRole(s, was)
	}
}

func TestAFollowersFeedFollows(t *testing.T) {
	p := withLog(t)
	f := follower(t, p.Store.Store, role.Replica, quickly)
	stop := repeat(func() error { return p.Try("t", Append(R(1, 1, 1))) })
	var rows int64
	err := f.Each(t.Context(), "t", func(b arrow.RecordBatch) { rows += b.NumRows() }, "changes_after", 3, "follow", true, "version", 40)
	require.NoError(t, errors.Join(err, stop()))
	require.EqualValues(t, 37, rows)
}

func TestAStoppingPrimaryHandsOverBeforeItsScansEnd(t *testing.T) {
	p := withLog(t) // Its silence would take three hours.
	p.Serving.Drain = time.Hour
	p.Restart()
	// With quick heartbeats, the loser would depose the winner at any pause.
	standbys := []*Server{follower(t, p.Store.Store, role.Standby), follower(t, p.Store.Store, role.Standby)}
	reader := Connect(t, p.Address)
	var rows []Row
	resume, _ := p.Store.Pause(t.Context(), func(ctx context.Context) (err error) {
		rows, err = reader.Scan(ctx, "t")
		return err
	})
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		p.Stop()
	}()
	require.Eventually(t, func() bool {
		standbys[0], standbys[1] = standbys[1], standbys[0]
		return standbys[0].Try("", catchUp) == nil && standbys[0].Try("t", Append(R(99, 1, 1))) == nil
	}, Patience, time.Millisecond)
	require.NoError(t, resume())
	require.Equal(t, Sorted(seed), rows)
	<-stopped
	require.Equal(t, After(seed, Append(R(99, 1, 1))), standbys[1].Rows("t", "min_version", 4))
}

func TestADeposedPrimaryFollowsAndCanTakeOverAgain(t *testing.T) {
	a := withLog(t)
	a.Options.Log.Heartbeat = ShortTimeout / 3 // A standby waits out three.
	a.Restart()
	var transaction string
	require.Eventually(t, func() bool {
		transaction, _ = a.TryBegin(t.Context())
		return transaction != "" && a.Try("t", Append(R(98, 1, 1)).In(transaction)) == nil
	}, Patience, time.Millisecond)
	reconnect := cutOff(a)
	b := follower(t, a.Store.Store, role.Standby)
	b.Options.Log.Heartbeat = a.Options.Log.Heartbeat
	b.Restart()
	write := Append(R(99, 1, 1)).With("request_id", "r")
	require.Eventually(t, func() bool { return b.Try("t", write) == nil }, Patience, time.Millisecond)
	RequireCode(t, a.Try("t", Action("describe")), codes.Unavailable, "out of touch")

	reconnect()
	awaitRole(a, role.Standby)
	b.Stop()
	awaitRole(a, role.Primary)
	require.True(t, a.Must("t", write).Replayed)
	require.Error(t, a.Commit(transaction))
	require.Equal(t, After(seed, write), a.Rows("t"))
	require.NotNil(t, a.Describe("t").DeltaLocation)
	a.RequireClean("t")
}

func TestFollowersOfAnEmptyStore(t *testing.T) {
	t.Parallel()
	st := store.NewDisk(t.TempDir())
	replica := follower(t, st, role.Replica, quickly)
	RequireCode(t, replica.Try("t", Action("describe")), codes.Unavailable, "out of touch", "no log")
	standby := follower(t, st, role.Standby, quickly)
	require.Eventually(t, func() bool { return standby.Try("t", Append(R(1, 1, 1)).With("request_id", "r")) == nil }, Patience, time.Millisecond)
	awaitRole(replica, role.Replica)
	require.Len(t, replica.Rows("t", "min_version", 1), 1)
}
