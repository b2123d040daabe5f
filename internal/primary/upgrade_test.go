package primary_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/primary"
	"flightd/internal/servertest"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/manifest"
)

// start starts and stops a primary, and returns its tables' files.
func start(t *testing.T, dir string, st store.Store) (files map[string][]snapshot.FileID, err error) {
	m, err := manifest.Open(filepath.Join(dir, "manifest"), manifest.Options{})
	require.NoError(t, err)
	defer func() { require.NoError(t, m.Close()) }()
	_, err = primary.Start(t.Context(), primary.Options{Dir: dir, Manifest: m, Store: st})
	files = map[string][]snapshot.FileID{}
	for table := range m.Catalog().Tables() {
		files[table.Name] = fileIDs(table)
	}
	return files, err
}

func TestAnUpgradeThatStopsAtAnyWriteLosesNothing(t *testing.T) {
	for stop, writes := 0, 1; stop < writes; stop++ {
		root, st := t.TempDir(), store.NewDisk(t.TempDir())
		require.NoError(t, exec.CommandContext(t.Context(), "tar", "-xf", "../../tests/formats/2.tar.xz", "-C", root, "--exclude=reserve", "./data").Run())
		dir := filepath.Join(root, "data")
		for _, name := range []string{"owner", "tables"} {
			require.NoError(t, os.Rename(filepath.Join(dir, name), st.Locate(name)))
		}
		if stop == 0 {
			_, err := start(t, t.TempDir(), st)
			require.ErrorContains(t, err, "has no log yet, and belongs to another data folder")
		}

		spy := &servertest.Spy{Store: st}
		writes = 0
		crash := func(op servertest.Op, do func() error) error {
			if writes > stop {
				return errLost
			} else if op.Kind == "Finish" && filepath.Base(op.Path)[0] != '.' {
				writes++
			}
			return do()
		}
		spy.Intercept(crash)
		spy.InterceptCommitLog(crash)
		before, _ := start(t, dir, spy)
		require.NotEmpty(t, before)
		if writes > stop {
			writes++ // There may be another.
		}
		for _, dir := range []string{dir, t.TempDir()} {
			after, err := start(t, dir, st)
			require.NoError(t, err, "after write %d", stop)
			require.Equal(t, before, after)
		}
		require.FileExists(t, st.Locate("owner/18446744073709551615"), "it makes an older flightd refuse the store")
	}
}
