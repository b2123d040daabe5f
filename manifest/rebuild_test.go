package manifest

import (
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/internal/commitlog"
	"flightd/internal/store"
)

// BenchmarkRebuild fills an empty manifest from a log of 100,000 commits of a file each: a checkpoint, and then
// about as many entries as may follow one.
func BenchmarkRebuild(b *testing.B) {
	const commits, afterCheckpoint, writers = 100_000, 1900, 100
	st, m := store.NewDisk(b.TempDir()), open(b, b.TempDir(), Options{})
	m.UseLog(st)
	require.NoError(b, m.CreateLog(b.Context(), nil))
	require.NoError(b, m.CatchUp(b.Context()))
	require.NoError(b, m.TakeOver(b.Context(), commitlog.Server{}, Timing{Heartbeat: time.Hour}))
	var group sync.WaitGroup
	for w := range writers {
		group.Go(func() {
			for id := afterCheckpoint + 1 + w; id <= commits; id += writers {
				require.NoError(b, commit(m, adding(file(id))))
			}
		})
	}
	group.Wait()
	require.NoError(b, m.eraseFromLog())
	for id := range afterCheckpoint {
		require.NoError(b, commit(m, adding(file(id+1))))
	}
	require.NoError(b, m.Close())

	cpuSeconds := func() float64 {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	start := cpuSeconds()
	for b.Loop() {
		rebuilt := open(b, b.TempDir(), Options{})
		rebuilt.UseLog(st)
		require.NoError(b, rebuilt.CatchUp(b.Context()))
		require.EqualValues(b, commits, rebuilt.Catalog().Table("t").Totals.Files)
		require.NoError(b, rebuilt.Close())
	}
	b.ReportMetric((cpuSeconds()-start)/float64(b.N), "cpu-s/op")
}
