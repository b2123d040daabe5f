package db_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/internal/db"
	. "flightd/internal/servertest"
	"flightd/internal/store"
)

// opens starts and stops a server.
func opens(t *testing.T, dir string, st store.Store) error {
	db, err := db.Open(t.Context(), db.Options{Dir: dir, Store: st, MemoryBytes: 1 << 30})
	if err != nil {
		return err
	}
	return db.Close()
}

func copyOf(t *testing.T, dir string) string {
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

// race starts a server in each folder, and lets none write to the store until all have read it.
func race(t *testing.T, st store.Store, dirs ...string) (winners []string) {
	var arrived, servers sync.WaitGroup
	arrived.Add(len(dirs))
	dbs, errs := make([]*db.DB, len(dirs)), make([]error, len(dirs))
	for i, dir := range dirs {
		spy, arrive := &Spy{Store: st}, sync.OnceFunc(arrived.Done)
		spy.Intercept(func(op Op, do func() error) error {
			if op.Kind == "Create" {
				arrive()
				arrived.Wait()
			}
			return do()
		})
		servers.Go(func() {
			defer arrive()
			dbs[i], errs[i] = db.Open(t.Context(), db.Options{Dir: dir, Store: spy, MemoryBytes: 1 << 30})
		})
	}
	servers.Wait()
	for i, err := range errs {
		if err != nil {
			require.ErrorContains(t, err, "another server has leased the store")
		} else {
			require.Error(t, opens(t, dirs[1-i], st), "the loser stays out")
			require.NoError(t, dbs[i].Close())
			winners = append(winners, dirs[i])
		}
	}
	return winners
}

func TestOneOfTwoServersLeasesAStore(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend Backend) {
		st := backend(t, t.TempDir())
		winners := race(t, st, t.TempDir(), t.TempDir())
		require.Len(t, winners, 1)
		winners = race(t, st, winners[0], copyOf(t, winners[0]))
		require.Len(t, winners, 1)
		require.NoError(t, opens(t, winners[0], st))

		// A start that failed puts a data folder a lease ahead, so the two want different lease files.
		st, ahead := backend(t, t.TempDir()), t.TempDir()
		broken := &Spy{Store: st}
		broken.Intercept(func(op Op, do func() error) error {
			if op.Kind == "Create" {
				return errInjected
			}
			return do()
		})
		require.ErrorIs(t, opens(t, ahead, broken), errInjected)
		require.Less(t, len(race(t, st, ahead, t.TempDir())), 2)
	})
}

func TestADataFolderKeepsToItsStore(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend Backend) {
		dir, local := t.TempDir(), t.TempDir()
		own, empty, foreign := backend(t, t.TempDir()), backend(t, t.TempDir()), backend(t, t.TempDir())
		require.NoError(t, opens(t, dir, own))
		require.NoError(t, opens(t, t.TempDir(), foreign))
		for _, other := range []store.Store{nil, empty, foreign} {
			require.ErrorContains(t, opens(t, dir, other), "last used with --store "+own.Locate(""))
			_, err := db.Check(t.Context(), db.Options{Dir: dir, Store: other})
			require.ErrorContains(t, err, "last used with --store "+own.Locate(""))
		}
		require.NoError(t, opens(t, dir, own))

		require.NoError(t, opens(t, local, nil))
		require.ErrorContains(t, opens(t, local, empty), "leave out --store")
		require.ErrorContains(t, opens(t, t.TempDir(), own), "belongs to another data folder")
		require.NoError(t, opens(t, t.TempDir(), empty), "a refusal leaves no lease file")
	})
}

func TestAStoreCanMoveButNotBack(t *testing.T) {
	s := filled(t)
	s.Stop()
	s.Store.Store = store.NewDisk(copyOf(t, s.Options.Dir))
	s.Restart()
	require.Equal(t, Sorted(seed), s.Rows("t"))
	s.Stop()
	require.ErrorContains(t, opens(t, s.Options.Dir, nil), "does not hold the current data files")
}

func TestALeaseThatFailsAnywhereCanBeRepeated(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend Backend) {
		dir, spy := t.TempDir(), &Spy{Store: backend(t, t.TempDir())}
		for k, n := int64(1), int64(1); n >= k-1; k++ {
			var mu sync.Mutex
			n = 0
			spy.Intercept(func(_ Op, do func() error) error {
				mu.Lock()
				defer mu.Unlock()
				n++
				return failures["for good, after taking effect"](n, k, do)
			})
			_ = opens(t, dir, spy)
			require.NoError(t, opens(t, dir, spy.Store), "after operation %d", k)
		}
	})
}

func TestALeaseFileThatACrashCutShortIsAccepted(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, opens(t, dir, nil))
	for _, size := range []int64{0, 20, 50} {
		leaseFiles, err := filepath.Glob(filepath.Join(dir, "owner", "*"))
		require.NoError(t, err)
		require.Len(t, leaseFiles, 1)
		require.NoError(t, os.Truncate(leaseFiles[0], size))
		require.NoError(t, opens(t, dir, nil))
	}
}

func TestAnOldLeaseFileThatLandsLateIsHarmless(t *testing.T) {
	s := filled(t)
	owner := filepath.Join(s.Options.Dir, "owner")
	old := copyOf(t, owner)
	s.Restart()
	require.NoError(t, os.CopyFS(owner, os.DirFS(old)))
	s.Restart()
	require.Equal(t, Sorted(seed), s.Rows("t"))
}

// It is not parallel: until cp starts, its process shares the locks of other tests' manifests.
// os.CopyFS would fill in Badger's large sparse files.
func TestACopyOfARunningServerIsRefusedSoonAfterACommit(t *testing.T) {
	s := Start(t, Disk, func(o *db.Options) { o.RenewInterval = time.Millisecond })
	leaseFiles := func() []store.Entry {
		entries, err := s.Store.Store.List(t.Context(), "owner")
		require.NoError(t, err)
		return entries
	}
	stale, before := t.TempDir(), leaseFiles()
	require.NoError(t, exec.CommandContext(t.Context(), "cp", "-R", filepath.Join(s.Options.Dir, "manifest"), stale).Run())
	fill(s, "t")
	require.Eventually(t, func() bool {
		now := leaseFiles()
		return len(now) == 1 && now[0].Path != before[0].Path
	}, time.Minute, time.Millisecond)

	// The original has not stopped, so the store is as a crash would leave it.
	require.ErrorContains(t, opens(t, stale, s.Store.Store), "newer than the manifest")
	s.Restart()
	require.Equal(t, Sorted(seed), s.Rows("t"))
}
