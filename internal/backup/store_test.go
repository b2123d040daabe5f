package backup_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
	. "flightd/internal/servertest"
)

func TestARestoreNeedsAStoreThatNoServerHasUsed(t *testing.T) {
	s, f := start(t, Folder)
	s.Must("t", Create(), Append(one), Append(two))
	f.take(s)
	s.Must("t", Append(three))
	require.ErrorIs(t, f.tryRestore(0, t.TempDir(), s.Store.Store), fault.ErrExists)
	s.Restart()
	require.Equal(t, []Row{one, two, three}, s.Rows("t"))

	// The first restore stands for one that was interrupted.
	st := Folder(t, "")
	require.NoError(t, f.tryRestore(0, t.TempDir(), st))
	require.NoError(t, os.Remove(dataFiles(t, st.Locate(""), "tables")[0]))
	r := f.restore(0, st)
	r.Stop()
	r.Options.Dir = t.TempDir()
	r.Restart()
	require.Equal(t, []Row{one, two}, r.Rows("t"))
	require.ErrorIs(t, f.tryRestore(0, t.TempDir(), st), fault.ErrExists)
}
