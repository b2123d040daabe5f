package db_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"flightd/internal/auth"
	"flightd/internal/commitlog"
	"flightd/internal/db"
	"flightd/internal/fault"
	"flightd/internal/role"
	. "flightd/internal/servertest"
	"flightd/internal/snapshot"
	"flightd/internal/store"
)

func createToken(t *testing.T, dir string) {
	_, err := auth.NewKeyring(dir).Create(t.Context(), "reader", auth.Grants{Read: []string{"*"}})
	require.NoError(t, err)
}

// failPuts makes each put under a prefix of the log fail before it takes effect, and counts those.
func failPuts(spy *Spy, prefix string) *atomic.Int64 {
	failed := new(atomic.Int64)
	spy.InterceptCommitLog(func(op Op, do func() error) error {
		if op.Kind != "Finish" || !strings.HasPrefix(op.Path, prefix) {
			return do()
		}
		failed.Add(1)
		return fault.Unavailable("the put timed out")
	})
	return failed
}

const entries = commitlog.EntryDir + "/0"

func TestAnOldCopyOfThePrimarysFolderKeepsTheTokens(t *testing.T) {
	dir, st := t.TempDir(), Folder(t, "")
	require.NoError(t, opens(t, dir, st))
	old := copyOf(t, dir)
	createToken(t, dir)
	require.NoError(t, opens(t, dir, st))
	require.NoError(t, os.RemoveAll(dir))
	require.NoError(t, os.Rename(old, dir))
	require.NoError(t, opens(t, dir, st))
	require.True(t, auth.NewKeyring(dir).Required())
}

func TestALogHasTheTokensFromItsFirstCheckpoint(t *testing.T) {
	t.Parallel()
	dir, rebuilt, spy := t.TempDir(), t.TempDir(), &Spy{Store: Folder(t, "")}
	createToken(t, dir)
	failPuts(spy, entries)
	require.Error(t, opens(t, dir, spy))
	require.NoError(t, opens(t, rebuilt, spy.Store))
	require.True(t, auth.NewKeyring(rebuilt).Required())
}

func TestAStoppingPrimaryLogsItsLastTokens(t *testing.T) {
	s := withLog(t, noBackground)
	createToken(t, s.Options.Dir)
	loseDataFolder(t, s)
	require.True(t, auth.NewKeyring(s.Options.Dir).Required())
}

func TestAStandbyGivesALogToTheStoreOfItsTables(t *testing.T) {
	for _, interrupted := range []bool{false, true} {
		s := Start(t, Disk)
		fill(s, "t")
		s.Stop()
		s.Store.Store = store.NewDisk(copyOf(t, s.Options.Dir))
		if interrupted {
			failPuts(s.Store, commitlog.CheckpointDir)
			require.Error(t, opens(t, s.Options.Dir, s.Store))
			s.Store.InterceptCommitLog(nil)
		}
		s.Options.Role, s.Options.Log = role.Standby, quick
		s.Restart()
		awaitRole(s, role.Primary)
		s.Stop()
		s.Options.Role, s.Options.Log.Heartbeat = role.Primary, time.Hour
		loseDataFolder(t, s)
		require.Equal(t, Sorted(seed), s.Rows("t"))
	}
}

func TestNoServerTakesAnUnmountedStoreForAnIdleOne(t *testing.T) {
	p := withLog(t)
	p.Describe("t") // It waits for the Delta log.
	f := follower(t, p.Store.Store, role.Standby, func(o *db.Options) { o.MaxLag = time.Second })
	require.False(t, role.Follows(p.Options.Dir))
	require.True(t, role.Follows(f.Options.Dir))
	root, away := p.Store.Locate(""), filepath.Join(t.TempDir(), "away")
	require.NoError(t, os.Rename(root, away))

	RequireCode(t, p.Try("t", Append(R(7, 1, 0))), codes.Unavailable, "still mounted")
	require.NoDirExists(t, filepath.Join(root, snapshot.DataDir), "a data file went into the mount point")
	require.Eventually(t, func() bool {
		err := f.Try("t", Action("history"))
		return err != nil && strings.Contains(err.Error(), "the store has no log")
	}, Patience, time.Millisecond)
	require.NoDirExists(t, filepath.Join(root, commitlog.EntryDir))

	require.NoError(t, os.RemoveAll(root))
	require.NoError(t, os.Rename(away, root))
	p.Must("t", Append(R(7, 1, 0)))
	awaitRole(f, role.Standby)
	f.Stop()
	p.RequireClean("t")
}

// failFrom loses the answer to the put of the first entry that holds a text, and to all later ones.
func failFrom(s *Server, text string) (failing *atomic.Bool) {
	failing = new(atomic.Bool)
	s.Store.InterceptCommitLog(func(op Op, do func() error) error {
		err := do()
		if op.Kind != "Finish" || !strings.HasPrefix(op.Path, entries) {
			return err
		} else if content, _ := os.ReadFile(s.Store.Locate(op.Path)); failing.Load() || strings.Contains(string(content), text) {
			failing.Store(true)
			return fault.Unavailable("the put timed out")
		}
		return err
	})
	return failing
}

func TestAVacuumWhoseOutcomeIsUnknownStillDeletesItsFiles(t *testing.T) {
	s := withLog(t)
	s.Must("t", Optimize(), Action("truncate"))
	failFrom(s, "head/")
	RequireCode(t, s.Try("t", Action("vacuum", "retain_seconds", 0)), codes.Unavailable, "outcome unknown")
	require.NotEmpty(t, s.Stored())
	s.Store.InterceptCommitLog(nil)
	require.NoError(t, s.DB.Txns.Manifest.Confirm())
	s.RequireClean("t")
}

func TestAnIndexWhoseOutcomeIsUnknownKeepsItsFile(t *testing.T) {
	s := withLog(t)
	failing := failFrom(s, "/index/")
	s.Must("t", indexColumns("id"))
	s.DB.Maintain.Indexer.Update(t.Context(), "t")
	require.True(t, failing.Load())
	s.Store.InterceptCommitLog(nil)
	require.NoError(t, s.DB.Txns.Manifest.Confirm())
	indexes := indexesOf(s, "t")
	require.NotEmpty(t, indexes)
	for _, x := range indexes {
		require.FileExists(t, s.Store.Locate(x.Path()))
	}
}
