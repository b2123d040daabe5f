package db_test

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/internal/db"
	"flightd/internal/primary"
	. "flightd/internal/servertest"
	"flightd/internal/store"
	"flightd/manifest"
)

// quick is the pace of a primary whose silence a test waits out.
var quick = manifest.Timing{Heartbeat: 20 * time.Millisecond, TrimDelay: time.Millisecond}

// opens starts and stops a server.
func opens(t *testing.T, dir string, st store.Store) error {
	db, err := db.Open(t.Context(), db.Options{Dir: dir, Store: st, MemoryBytes: 1 << 30})
	if err != nil {
		return err
	}
	return db.Close()
}

// copyOf copies a folder. os.CopyFS would fill in Badger's large sparse files. Until cp starts, its process shares
// the locks of other tests' manifests, so only a test that is not parallel may use it.
func copyOf(t *testing.T, dir string) string {
	copied := t.TempDir()
	require.NoError(t, exec.CommandContext(t.Context(), "cp", "-R", dir+"/.", copied).Run())
	return copied
}

// contentOf returns the files of a folder.
func contentOf(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, failure := os.ReadFile(name)
			files[name], err = string(content), failure
		}
		return err
	}))
	return files
}

// requireRefused checks that a start names its cause, and changes nothing in a store that is a folder.
func requireRefused(t *testing.T, dir string, st store.Store, cause string) {
	t.Helper()
	before := contentOf(t, st.Locate(""))
	require.ErrorContains(t, opens(t, dir, st), cause)
	require.Equal(t, before, contentOf(t, st.Locate("")))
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
		require.ErrorContains(t, opens(t, local, own), "belongs to another store")
		require.NoError(t, opens(t, local, nil))
		entries, err := empty.List(t.Context(), ".")
		require.NoError(t, err)
		require.Empty(t, entries, "a refusal writes nothing")
	})
}

func TestAStoreCanMoveButNotBack(t *testing.T) {
	s := Start(t, Disk)
	fill(s, "t")
	var left []store.Store
	for range 2 {
		s.Stop()
		left = append(left, s.Store.Store)
		s.Store.Store = store.NewDisk(copyOf(t, s.Store.Locate("")))
		s.Restart()
		require.Equal(t, Sorted(seed), s.Rows("t"))
	}
	s.Stop()
	require.ErrorContains(t, opens(t, s.Options.Dir, nil), "last used with --store")
	requireRefused(t, s.Options.Dir, left[1], "is missing")
}

func TestAnOldCopyOfAManifestWithoutALogIsRefused(t *testing.T) {
	s := Start(t, Disk)
	fill(s, "t")
	manifestDir := filepath.Join(s.Options.Dir, db.ManifestDir)
	stale := copyOf(t, manifestDir)
	s.Must("t", Append(R(7, 1, 0)))

	// The original has not stopped, so this folder is as a crash right after the commit would leave it.
	crashed := t.TempDir()
	require.NoError(t, os.Rename(stale, filepath.Join(crashed, db.ManifestDir)))
	require.NoError(t, os.Link(filepath.Join(s.Options.Dir, "stamp"), filepath.Join(crashed, "stamp")))
	require.ErrorContains(t, opens(t, crashed, nil), "newer than the manifest")

	// A copy that has run elsewhere is no newer for having made more writes.
	s.Stop()
	elsewhere := copyOf(t, s.Options.Dir)
	s.Restart()
	s.Must("t", Append(R(8, 1, 0)))
	s.Stop()
	for range 5 {
		require.NoError(t, opens(t, elsewhere, nil))
	}
	own := manifestDir + ".own"
	require.NoError(t, os.Rename(manifestDir, own))
	require.NoError(t, os.Rename(filepath.Join(elsewhere, db.ManifestDir), manifestDir))
	require.ErrorContains(t, opens(t, s.Options.Dir, nil), "newer than the manifest")
	require.NoError(t, os.RemoveAll(manifestDir))
	require.NoError(t, os.Rename(own, manifestDir))

	require.NoError(t, os.Truncate(filepath.Join(s.Options.Dir, "stamp"), 0))
	s.Restart()
	require.Equal(t, After(seed, Append(R(7, 1, 0), R(8, 1, 0))), s.Rows("t"))
}

func TestOneOfTwoServersGetsAnEmptyStore(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend Backend) {
		st := backend(t, t.TempDir())
		var arrived, servers sync.WaitGroup
		arrived.Add(2)
		dbs, errs := make([]*db.DB, 2), make([]error, 2)
		for i := range dbs {
			spy, arrive, dir := &Spy{Store: st}, sync.OnceFunc(arrived.Done), t.TempDir()
			spy.InterceptCommitLog(func(op Op, do func() error) error {
				if op.Kind == "Add" { // Neither writes until both have found the store empty.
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
		if errs[0] != nil {
			dbs[0], errs[0], errs[1] = dbs[1], errs[1], errs[0]
		}
		require.NoError(t, errs[0])
		require.ErrorIs(t, errs[1], primary.ErrHeld)
		require.NoError(t, dbs[0].Txns.Manifest.Confirm(), "the winner is still the primary")
		require.NoError(t, dbs[0].Close())
	})
}

// lenient accepts a second conditional create, as some S3 servers do.
type lenient struct{ store.Store }

func (l lenient) Add(ctx context.Context, name string) (store.Writer, error) {
	return l.Replace(ctx, name)
}

func TestAStoreThatIgnoresConditionsIsRefused(t *testing.T) {
	t.Parallel()
	dir, st := t.TempDir(), Folder(t, "")
	requireRefused(t, dir, lenient{st}, "ignores conditional creates")
	require.NoError(t, opens(t, dir, st))
	requireRefused(t, dir, lenient{st}, "ignores conditional creates")
}

func TestADamagedLogIsRefusedAndItsDataFolderMendsIt(t *testing.T) {
	t.Parallel()
	s := Start(t, Folder)
	fill(s, "t")
	s.Stop()
	st := s.Store.Store
	entry, checkpoint := st.Locate("log/00000000000000000004"), st.Locate("checkpoints/00000000000000000000")
	for _, name := range []string{entry, checkpoint} {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		other, err := os.ReadFile(st.Locate("log/00000000000000000003"))
		require.NoError(t, err)
		flipped := []byte(strings.Replace(string(content), "flightd\x03\xa1", "flightd\x03\xa2", 1))
		flipped[len(flipped)/2] ^= 1
		for _, damaged := range [][]byte{nil, {}, content[:len(content)-1], flipped, other} {
			cause := name + " cannot be used"
			if damaged == nil {
				cause = "is missing"
				require.NoError(t, os.Remove(name))
			} else {
				require.NoError(t, os.WriteFile(name, damaged, 0o600))
			}
			requireRefused(t, t.TempDir(), st, cause)
			checked, err := db.Check(t.Context(), s.Options)
			require.NoError(t, err)
			require.Contains(t, strings.Join(checked.Problems, "\n"), cause)
		}
		require.NoError(t, os.WriteFile(name, content, 0o600))
	}

	require.NoError(t, os.Remove(entry))
	s.Options.Log = quick
	s.Restart()
	require.Eventually(t, func() bool { _, err := os.Stat(checkpoint); return err != nil }, Patience, time.Millisecond)
	s.Stop()
	s.Options.Dir = t.TempDir()
	s.Restart()
	require.Equal(t, Sorted(seed), s.Rows("t"))

	// With no log left at all, the data folder gives the store a new one.
	s.Stop()
	require.NoError(t, os.RemoveAll(st.Locate("log")))
	require.NoError(t, os.RemoveAll(st.Locate("checkpoints")))
	requireRefused(t, t.TempDir(), st, "newer than the manifest")
	s.Restart()
	s.RequireClean("t")
}

func TestAStartThatFailsAnywhereCanBeRepeated(t *testing.T) {
	t.Parallel()
	for k, n := int64(1), int64(1); n >= k-1; k++ {
		dir, spy := t.TempDir(), &Spy{Store: Folder(t, "")}
		var mu sync.Mutex
		n = 0
		fail := func(op Op, do func() error) error {
			mu.Lock()
			defer mu.Unlock()
			if op.Kind != "Finish" {
				return do()
			}
			n++
			return failures["for good, after taking effect"](n, k, do)
		}
		spy.InterceptCommitLog(fail)
		_ = opens(t, dir, spy)
		require.NoError(t, opens(t, dir, spy.Store), "after write %d", k)
		require.NoError(t, opens(t, t.TempDir(), spy.Store), "after write %d", k)
	}
}
