package backup_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"flightd/internal/backup"
	"flightd/internal/db"
	. "flightd/internal/servertest"
	"flightd/internal/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// folder is a folder of backups in a test.
type folder struct {
	*backup.Folder
	t   *testing.T
	dir string
}

// start begins a parallel test with a server and an empty folder.
func start(t *testing.T, backend Backend) (*Server, folder) {
	t.Parallel()
	return Start(t, backend), emptyFolder(t)
}

func emptyFolder(t *testing.T) folder {
	dir := filepath.Join(t.TempDir(), "backups")
	f, err := backup.Create(dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.Close()) })
	return folder{f, t, dir}
}

func (f folder) try(ctx context.Context, s *Server) error {
	_, err := f.Take(ctx, s.Client, backup.TakeOptions{})
	return err
}

func (f folder) take(s *Server) backup.Taken {
	f.t.Helper()
	taken, err := f.Take(f.t.Context(), s.Client, backup.TakeOptions{})
	require.NoError(f.t, err)
	return taken
}

func (f folder) tryRestore(id int, dir string, st store.Store) error {
	b, err := f.Read(id)
	if err != nil {
		return err
	}
	return f.Restore(f.t.Context(), b, db.Options{Dir: dir, Store: st})
}

// restore checks the data folder that a backup gives, and serves it. A nil store is the folder.
func (f folder) restore(id int, st store.Store) *Server {
	return Start(f.t, func(t testing.TB, dir string) store.Store {
		require.NoError(t, f.tryRestore(id, dir, st))
		checked, err := db.Check(t.Context(), db.Options{Dir: dir, Store: st})
		require.NoError(t, err)
		require.Empty(t, checked.Problems)
		if st == nil {
			return store.NewDisk(dir)
		}
		return st
	})
}

func (f folder) files() []string { return dataFiles(f.t, f.dir, "files") }

func dataFiles(t *testing.T, dir, under string) []string {
	files, err := filepath.Glob(filepath.Join(dir, under, "*", "*.parquet"))
	require.NoError(t, err)
	return files
}

// flip damages a file, or mends what it damaged.
func flip(t *testing.T, name string, at int) {
	content, err := os.ReadFile(name)
	require.NoError(t, err)
	content[(at+len(content))%len(content)] ^= 1
	require.NoError(t, os.WriteFile(name, content, 0o600))
}

func history(s *Server, name string) any { return Ask[any](s.Session, name, Action("history")) }

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, Patience, 2*time.Millisecond)
}
