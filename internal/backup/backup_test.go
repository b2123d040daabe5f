package backup_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"flightd/internal/auth"
	"flightd/internal/backup"
	"flightd/internal/client"
	"flightd/internal/db"
	"flightd/internal/fault"
	"flightd/internal/maintain"
	. "flightd/internal/servertest"
)

var one, two, three = R(1, 1, 1), R(2, 2, 2), R(3, 3, 3)

func TestARestoreHasVersionsHistoryAndRequestIDs(t *testing.T) {
	s, f := start(t, Disk)
	once := Append(three).With("request_id", "feed-7", "note", strings.Repeat("n", 100))
	s.Must("t", Create(), Append(one), Overwrite(one, two))
	s.Vacuum("t")
	s.Must("t", Delete(IDs(1, 1)), once, Optimize())
	s.Must("empty", Create())
	s.Must("gone", Append(one), Action("drop_table"))
	taken := f.take(s)
	require.Equal(t, map[string]int64{"t": 6, "empty": 1}, taken.Versions)

	r := f.restore(0, nil)
	require.Equal(t, history(s, "t"), history(r, "t"))
	for version := 3; version <= 6; version++ {
		require.Equal(t, s.Rows("t", "version", version), r.Rows("t", "version", version))
	}
	_, err := r.Scan(t.Context(), "t", "version", 2)
	RequireCode(t, err, codes.NotFound)
	RequireCode(t, r.Try("gone", Action("describe")), codes.NotFound)
	require.True(t, r.Must("t", once).Replayed)
	r.Must("t", Append(one))
	r.Restart()
	require.Equal(t, []Row{one, two, three}, r.Rows("t"))
	r.RequireClean("t", "empty")
}

func TestAServerWithNoTables(t *testing.T) {
	s, f := start(t, Disk)
	f.take(s)
	f.restore(0, nil).Must("t", Append(one))
}

func TestTokensComeBack(t *testing.T) {
	s, f := start(t, Disk)
	keyring := auth.NewKeyring(s.Options.Dir)
	f.take(s)
	secret, err := keyring.Create(t.Context(), "ann", auth.Grants{Read: []string{"t"}})
	require.NoError(t, err)
	f.take(s)
	_, err = keyring.Revoke(t.Context(), "ann")
	require.NoError(t, err)
	f.take(s)

	for id, want := range map[int]struct{ required, valid bool }{1: {false, true}, 2: {true, true}, 3: {true, false}} {
		restored := auth.NewKeyring(f.restore(id, nil).Options.Dir)
		_, err := restored.Authenticate(secret)
		require.Equal(t, want.required, restored.Required(), id)
		require.Equal(t, want.valid, err == nil, id)
	}
}

func TestOnlyNewFilesAreCopiedAndPruningKeepsWhatIsNeeded(t *testing.T) {
	s, f := start(t, Disk)
	s.Must("t", Create(), Append(one), Append(two))
	require.Equal(t, 2, f.take(s).FilesCopied)
	require.Zero(t, f.take(s).FilesCopied)
	s.Must("t", Delete(IDs(1, 1)), Append(three))
	s.Vacuum("t")
	require.Equal(t, 1, f.take(s).FilesCopied)

	pruned, err := f.Prune(t.Context(), 2)
	require.NoError(t, err)
	require.Equal(t, backup.Pruned{Backups: 1}, pruned)
	require.Equal(t, []Row{one, two}, f.restore(2, nil).Rows("t"))
	_, err = f.Read(1)
	require.ErrorIs(t, err, fault.ErrNotFound)

	pruned, err = f.Prune(t.Context(), 1)
	require.NoError(t, err)
	require.Equal(t, 1, pruned.Files)
	require.Len(t, f.files(), 2)
	require.Equal(t, []Row{two, three}, f.restore(0, nil).Rows("t"))
}

func TestRestoredServersThatShareIDsDoNotShareFiles(t *testing.T) {
	s, f := start(t, Disk)
	s.Must("t", Create(), Append(one))
	f.take(s)
	a, b := f.restore(1, nil), f.restore(1, nil)
	a.Must("t", Append(two))
	b.Must("t", Append(three))
	require.Equal(t, a.Files("t"), b.Files("t"))
	f.take(a)
	require.Equal(t, 1, f.take(b).FilesCopied)
	require.Equal(t, []Row{one, two}, f.restore(2, nil).Rows("t"))
	require.Equal(t, []Row{one, three}, f.restore(3, nil).Rows("t"))
}

func TestVacuumAndDropWaitForABackup(t *testing.T) {
	s, f := start(t, Disk)
	s.Must("t", Create(), Append(one), Overwrite(two))
	s.Must("u", Create(), Append(three))
	resume, paused := s.Store.Pause(t.Context(), func(ctx context.Context) error { return f.try(ctx, s) })
	require.True(t, paused)
	s.Must("t", Truncate())
	require.True(t, s.Vacuum("t").HeldBack)
	s.Must("u", Action("drop_table"))
	require.NoError(t, resume())
	s.RequireClean("t")

	r := f.restore(0, nil)
	require.Equal(t, []Row{one}, r.Rows("t", "version", 2))
	require.Equal(t, []Row{two}, r.Rows("t"))
	require.Equal(t, []Row{three}, r.Rows("u"))
}

func TestAnInterruptedBackupHarmsNothingAndIsResumed(t *testing.T) {
	s, f := start(t, Disk)
	s.Must("t", Create(), Append(one))
	f.take(s)
	s.Must("t", Append(two), Append(three), Append(R(4, 4, 4)))
	var reads atomic.Int32
	s.Store.Intercept(func(op Op, do func() error) error {
		if op.Kind == "ReadAt" && strings.HasSuffix(op.Path, ".parquet") && reads.Add(1) == 3 {
			return errors.New("the disk failed")
		}
		return do()
	})
	require.ErrorContains(t, f.try(t.Context(), s), "the disk failed")
	require.Equal(t, []Row{one}, f.restore(0, nil).Rows("t"))
	require.Equal(t, 2, f.take(s).FilesCopied)
	require.Equal(t, s.Rows("t"), f.restore(0, nil).Rows("t"))
}

func TestDamageOnTheServerIsNotBackedUp(t *testing.T) {
	s, f := start(t, Disk)
	s.Must("t", Create(), Append(one))
	file := dataFiles(t, s.Options.Dir, "tables")[0]
	flip(t, file, 20)
	err := f.try(t.Context(), s)
	require.ErrorIs(t, err, fault.ErrCorrupt)
	require.ErrorContains(t, err, filepath.Base(file))
	require.Empty(t, f.files())
	require.NoError(t, os.Truncate(file, 10))
	RequireCode(t, f.try(t.Context(), s), codes.DataLoss, filepath.Base(file))
	_, err = f.Read(0)
	require.ErrorContains(t, err, "no finished backup")
}

func TestDamageInTheFolderIsFoundAndMended(t *testing.T) {
	s, f := start(t, Disk)
	s.Must("t", Create(), Append(one))
	f.take(s)
	data := t.TempDir()
	for _, name := range []string{filepath.Join(f.dir, "backups/1/index.json.gz"), filepath.Join(f.dir, "backups/1/manifest.gz"), f.files()[0]} {
		for _, at := range []int{20, -6} {
			flip(t, name, at)
			err := f.tryRestore(1, data, nil)
			require.ErrorContains(t, err, name)
			flip(t, name, at)
		}
	}
	_, err := db.Open(t.Context(), db.Options{Dir: data, MemoryBytes: 1 << 30})
	require.ErrorContains(t, err, "restore-backup")

	require.NoError(t, os.Truncate(f.files()[0], 10))
	require.Equal(t, 1, f.take(s).FilesCopied)
	flip(t, f.files()[0], 20)
	_, err = f.Take(t.Context(), s.Client, backup.TakeOptions{Full: true})
	require.NoError(t, err)
	err = f.tryRestore(1, data, nil)
	require.NoError(t, err)

	flip(t, filepath.Join(f.dir, "backups/3/index.json.gz"), 20)
	_, err = f.Prune(t.Context(), 1)
	require.ErrorContains(t, err, "backup 3")
	require.Equal(t, 4, f.take(s).ID)
}

func TestNothingIsOverwritten(t *testing.T) {
	s, f := start(t, Disk)
	s.Must("t", Append(one))
	f.take(s)
	err := f.tryRestore(0, s.Options.Dir, nil)
	require.ErrorIs(t, err, fault.ErrExists)
	_, err = backup.Create(s.Options.Dir)
	require.ErrorIs(t, err, fault.ErrExists)
	_, err = backup.Create(f.dir)
	require.ErrorContains(t, err, "another command")
	require.ErrorContains(t, f.try(t.Context(), Start(t, Disk)), "another data folder")
	s.RequireClean("t")
}

// fillLarge makes a table of more bytes than a message or a client's window holds.
func fillLarge(s *Server) {
	rows := make([]Row, 300_000)
	for i := range rows {
		n := int64(i) * 0x5851f42d4c957f2d
		rows[i] = R(n, n*n, n*n*n)
	}
	s.Must("t", Create(), Append(rows...))
}

func TestAStalledBackupLetsItsFilesGo(t *testing.T) {
	s, _ := start(t, Disk)
	fillLarge(s)
	s.Must("t", Truncate())
	s.Serving.Stall = ShortTimeout
	s.Restart()
	narrow, err := client.Dial(s.Address, grpc.WithStaticStreamWindowSize(64<<10))
	require.NoError(t, err)
	defer narrow.Close()
	// A real vacuum may take so long that the server closes the unread connection too.
	dryRun := Action("vacuum", "retain_seconds", 0, "dry_run", true)
	err = narrow.Stream(t.Context(), "backup", struct{}{}, func(json.RawMessage) error {
		eventually(t, func() bool { return !Ask[maintain.Vacuumed](s.Session, "t", dryRun).HeldBack })
		return nil
	})
	RequireCode(t, err, codes.ResourceExhausted)
	s.RequireClean("t")
}

func TestEveryResultFitsADefaultClient(t *testing.T) {
	s, f := start(t, Disk)
	fillLarge(s)
	require.NoError(t, s.Client.Stream(t.Context(), "backup", struct{}{}, func(result json.RawMessage) error {
		require.Less(t, len(result), 4<<20)
		return nil
	}))
	require.Greater(t, f.take(s).BytesCopied, int64(4<<20))
}
