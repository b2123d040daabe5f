package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	. "flightd/internal/servertest"
	"flightd/internal/space"
)

// smallDisk mounts a file system that ends with the test.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=224m"); err != nil {
		t.Skip("no file system can be mounted here:", err)
	}
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

// fill takes all but some bytes of a disk, as another program might.
func fill(t *testing.T, disk string, leave int64) {
	file, err := os.OpenFile(filepath.Join(disk, "filler"), os.O_WRONLY|os.O_CREATE, 0o600)
	require.NoError(t, err)
	defer file.Close()
	require.Eventually(t, func() bool {
		free, _ := space.Free(disk)
		info, _ := file.Stat()
		return free <= leave || syscall.Fallocate(int(file.Fd()), 0, info.Size(), free-leave) == nil
	}, Patience, time.Millisecond)
}

func noise(rows int) Statement {
	all := make([]Row, rows)
	for i := range all {
		all[i] = R(rand.Int64(), rand.Int64(), rand.Int64())
	}
	return Append(all...)
}

func TestANearlyFullDiskRefusesWritesUntilThereIsRoom(t *testing.T) {
	disk := smallDisk(t)
	cmd, s := serve(t, filepath.Join(disk, "data"))
	defer kill(t, cmd)
	rows := []Row{R(1, 1, 1), R(2, 2, 2)}
	s.Must("kept", Create(), Append(rows[0]), Append(rows[1]))
	s.Must("large", Create(), noise(100_000))
	fill(t, disk, space.FloorBytes+1<<20)

	RequireCode(t, s.Try("kept", noise(200_000)), codes.ResourceExhausted, "nearly full")
	require.Len(t, s.Files("kept"), 2)
	fill(t, disk, space.FloorBytes-1<<20)
	for _, write := range []Statement{Append(rows...), Delete(IDs(1, 1)), Update(All, 1), Optimize()} {
		RequireCode(t, s.Try("kept", write), codes.ResourceExhausted, "nearly full", "vacuum")
	}
	RequireCode(t, s.Try("new", Create()), codes.ResourceExhausted, "nearly full")
	require.Equal(t, rows, s.Rows("kept"))

	s.Must("large", Truncate())
	require.Equal(t, 1, s.Vacuum("large").FilesDeleted)
	s.Must("kept", Append(rows...))
}

func TestADiskThatAnotherProgramFilled(t *testing.T) {
	disk := smallDisk(t)
	dir := filepath.Join(disk, "data")
	cmd, s := serve(t, dir)
	rows := []Row{R(1, 1, 1), R(2, 2, 2)}
	s.Must("kept", Create(), Append(rows[0]), Overwrite(rows...))
	for _, name := range []string{"running", "killed", "stopped"} {
		s.Must(name, Create(), Append(rows...))
	}
	goesOn := func(dropped string) {
		// After a kill, Badger flushes its old memtable in the background, and must not lose its space meanwhile.
		require.Eventually(t, func() bool {
			memtables, _ := filepath.Glob(filepath.Join(dir, "manifest", "*.mem"))
			return len(memtables) == 1
		}, Patience, time.Millisecond)
		fill(t, disk, 0)
		RequireCode(t, s.Try("kept", Append(rows...)), codes.ResourceExhausted, "nearly full")
		require.Equal(t, rows, s.Rows("kept"))
		s.Must(dropped, Action("drop_table"))
		fill(t, disk, 0)
		s.Vacuum("kept")
	}
	goesOn("running")

	kill(t, cmd)
	fill(t, disk, 0)
	cmd, s = serve(t, dir)
	goesOn("killed")

	fill(t, disk, 0)
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, cmd.Wait())
	fill(t, disk, 0)
	cmd, s = serve(t, dir)
	goesOn("stopped")

	require.NoError(t, os.Remove(filepath.Join(disk, "filler")))
	s.Must("kept", Append(rows...))
	reserve := filepath.Join(dir, "reserve")
	require.Eventually(t, func() bool {
		info, err := os.Stat(reserve)
		return err == nil && info.Size() == space.ReserveBytes
	}, Patience, 10*time.Millisecond)
	kill(t, cmd)
	require.NoError(t, command(t, "check", "--data", dir).Run())

	require.NoError(t, os.Remove(reserve))
	fill(t, disk, 0)
	said, err := command(t, "serve", "--data", dir, "--listen", "127.0.0.1:0").CombinedOutput()
	require.EqualError(t, err, "exit status 1")
	require.Contains(t, string(said), "the disk is full")
}
