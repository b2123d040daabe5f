package db_test

import (
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/internal/auth"
	"flightd/internal/budget"
	"flightd/internal/db"
	"flightd/internal/inspect"
	"flightd/internal/maintain"
	. "flightd/internal/servertest"
	"flightd/internal/snapshot"
)

func brisk(o *db.Options) { o.MaintenanceInterval = 2 * time.Millisecond }

func history(s *Server, name string) []inspect.Commit {
	return Ask[inspect.History](s.Session, name, Action("history")).Commits
}

// awaitIdleRound returns once the background has had reason and time to work on every table so far.
func awaitIdleRound(s *Server, probe string) {
	fill(s, probe)
	awaitBackgroundOptimize(s, probe)
}

func createsDataFile(op Op) bool {
	return op.Kind == "Create" && strings.HasPrefix(op.Path, snapshot.DataDir) && strings.HasSuffix(op.Path, ".parquet")
}

// stallFile holds up the nth data file from now until its call is cancelled, and no other.
func stallFile(s *Server, n int) (stalled <-chan struct{}) {
	var mu sync.Mutex
	arrived := make(chan struct{})
	s.Store.Intercept(func(op Op, do func() error) error {
		if !createsDataFile(op) {
			return do()
		}
		mu.Lock()
		n--
		stalls := n == 0
		mu.Unlock()
		if !stalls {
			return do()
		}
		close(arrived)
		<-op.Context.Done()
		return op.Context.Err()
	})
	return arrived
}

func TestBackgroundOptimizeSettlesAndKeepsToItsTables(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk, brisk)
	fill(s, "off")
	fill(s, "by partition", "auto_optimize", true, "conflict_scope", "partition")
	awaitIdleRound(s, "on")
	settled := history(s, "on")
	require.Equal(t, "auto_optimize", settled[0].Note)
	require.Equal(t, Sorted(seed), s.Rows("on"))

	awaitIdleRound(s, "later")
	require.Equal(t, settled, history(s, "on"))
	require.Zero(t, s.Must("on", Optimize()).FilesRemoved)
	require.EqualValues(t, 3, s.Describe("off").Version)
	require.EqualValues(t, 3, s.Describe("by partition").Version)
}

// tick is an upkeep interval so long that only the test starts rounds.
const tick = time.Hour

// stepped is a server whose background work runs at the times that its test gives.
type stepped struct {
	*Server
	round func(now time.Time)
}

func startStepped(t *testing.T) stepped {
	t.Parallel()
	return withScheduler(t, Start(t, Disk, func(o *db.Options) { o.MaintenanceInterval = tick }))
}

func withScheduler(t *testing.T, s *Server) stepped {
	var clock time.Time
	scheduler := maintain.NewScheduler(s.DB.Maintain, tick, func() time.Time { return clock })
	return stepped{s, func(now time.Time) {
		clock = now
		scheduler.Round(auth.With(t.Context(), auth.Owner))
	}}
}

// optimizesAfter runs a round this long after a table's last commit, and reports whether it made another.
func (s stepped) optimizesAfter(name string, quiet time.Duration) bool {
	last := history(s.Server, name)[0]
	s.round(last.Time.Add(quiet))
	return s.Describe(name).Version > last.Version
}

// appendFiles appends a file to each of some partitions.
func appendFiles(partitions int64) Statement {
	var rows []Row
	for p := range partitions {
		rows = append(rows, R(p, p, 0))
	}
	return Append(rows...)
}

var automatic = Create("auto_optimize", true).With("partition_by", "p", "cluster_by", "v")

func TestAQuietTableIsOptimizedWhenItPays(t *testing.T) {
	s := startStepped(t)
	s.Must("many", automatic, appendFiles(16))
	require.False(t, s.optimizesAfter("many", 4*tick))
	require.True(t, s.optimizesAfter("many", 5*tick))

	s.Must("few", automatic, appendFiles(15))
	require.False(t, s.optimizesAfter("few", 119*tick))
	require.True(t, s.optimizesAfter("few", 120*tick))
}

func TestABacklogIsOptimizedWhileWritesGoOn(t *testing.T) {
	s := startStepped(t)
	s.Must("t", automatic)
	grow := func(files int) {
		for ; files > 0; files -= 8 {
			s.Must("t", appendFiles(int64(min(files, 8))))
		}
	}
	grow(127)
	require.False(t, s.optimizesAfter("t", 0))
	grow(1)
	require.True(t, s.optimizesAfter("t", 0))
	require.EqualValues(t, 8, s.Describe("t").Files)

	grow(127)
	require.False(t, s.optimizesAfter("t", 0), "the files that the last OPTIMIZE left are no backlog")
	s.Must("t", Truncate())
	require.False(t, s.optimizesAfter("t", 0))
	grow(128)
	require.True(t, s.optimizesAfter("t", 0), "the count starts again from fewer files")
}

func TestConstantWritesDoNotPutOffOptimizeForever(t *testing.T) {
	s := startStepped(t)
	s.Must("t", automatic, appendFiles(1))
	// The clock runs up to the time of the commits, so the table is never quiet.
	first := history(s.Server, "t")[0].Time.Add(-300 * tick)
	for _, waited := range []time.Duration{0, 150 * tick, 299 * tick, 300 * tick} {
		s.Must("t", appendFiles(1))
		s.round(first.Add(waited))
		require.Equal(t, waited == 300*tick, history(s.Server, "t")[0].Note == "auto_optimize", waited)
	}
}

func TestTheRunsOfABurstMergeOnceItEnds(t *testing.T) {
	s := startStepped(t)
	s.Must("t", Create("auto_optimize", true, "min_offending_files", 3, "target_file_bytes", 16<<10).With("cluster_by", []string{"id", "v"}))
	random := rand.New(rand.NewPCG(1, 2))
	for range 2 {
		for range 128 {
			rows := make([]Row, 32)
			for i := range rows {
				rows[i] = R(random.Int64(), 0, random.Int64())
			}
			s.Must("t", Append(rows...))
		}
		require.True(t, s.optimizesAfter("t", 0))
	}
	require.Zero(t, s.Must("t", Optimize().With("dry_run", true)).FilesRemoved, "two runs are too few for the rules")
	before := s.Files("t")
	require.False(t, s.optimizesAfter("t", 4*tick))
	require.True(t, s.optimizesAfter("t", 5*tick))
	require.NotContains(t, s.Files("t"), before[0])
	require.False(t, s.optimizesAfter("t", 120*tick))
	require.EqualValues(t, 2*128*32, s.Describe("t").Rows)
}

// stallIdleRound starts a round in which every table is idle, and returns when that is stuck at its first file.
func (s stepped) stallIdleRound() (wait func()) {
	stalled := stallFile(s.Server, 1)
	var running sync.WaitGroup
	running.Go(func() { s.round(time.Now().Add(200 * tick)) })
	<-stalled
	return running.Wait
}

func TestBackgroundOptimizeGivesWayOnTheSameTable(t *testing.T) {
	s := startStepped(t)
	fill(s.Server, "t", "auto_optimize", true)
	wait := s.stallIdleRound()
	require.Equal(t, 4, s.Must("t", Optimize()).FilesRemoved)
	wait()
	require.Equal(t, Sorted(seed), s.Rows("t"))
	s.RequireClean("t")
}

func TestBackgroundOptimizeGoesOnBesideThatOfAnotherTable(t *testing.T) {
	s := startStepped(t)
	fill(s.Server, "explicit", "auto_optimize", true)
	resume := alone(s.Server, "explicit", Optimize())
	fill(s.Server, "other", "auto_optimize", true)
	require.True(t, s.optimizesAfter("other", 120*tick))
	require.EqualValues(t, 3, s.Describe("explicit").Version)
	require.NoError(t, resume())
}

func TestBackgroundOptimizeFinishesInWhatAUsersOptimizeLeaves(t *testing.T) {
	s := startStepped(t)
	fill(s.Server, "t", "auto_optimize", true)
	pool := s.DB.Txns.Memory.Spillable
	user := pool.Reserve(t.Context(), budget.Spillable)
	require.NoError(t, user.GrowUpTo(t.Context(), 0, pool.Size()/12*11))
	require.Equal(t, pool.Size()/12*11, user.Held())
	s.round(time.Now().Add(200 * tick))
	user.Release()
	require.EqualValues(t, 2, s.Describe("t").Files)
	require.Equal(t, Sorted(seed), s.Rows("t"))
	s.RequireClean("t")
}

func TestAUsersOptimizeDoesNotWaitForTheMemoryOfTheBackground(t *testing.T) {
	s := startStepped(t)
	fill(s.Server, "t")
	pool := s.DB.Txns.Memory.Spillable
	background := pool.Reserve(t.Context(), budget.Spillable)
	require.NoError(t, background.GrowUpTo(t.Context(), 0, pool.Size()/2))
	require.Equal(t, 4, s.Must("t", Optimize()).FilesRemoved)
	background.Release()
	s.RequireClean("t")
}

func TestBackgroundVacuumGoesByRetention(t *testing.T) {
	s := startStepped(t)
	var kept []string
	for name, properties := range map[string][]any{
		"young": {"auto_optimize", true},
		"off":   {"retain_seconds", 0},
		"old":   {"auto_optimize", true, "retain_seconds", 1},
	} {
		s.Must(name, Create(properties...), Append(seed...))
		if name != "old" {
			kept = append(kept, s.Files(name)...)
		}
		s.Must(name, Truncate())
	}
	// Versions age by the real clock.
	require.Eventually(t, func() bool {
		s.round(time.Now())
		return len(history(s.Server, "old")) == 1
	}, Patience, 50*time.Millisecond)
	s.RequireStored(kept)
	require.Equal(t, Sorted(seed), s.Rows("young", "version", 2))
	require.Equal(t, Sorted(seed), s.Rows("off", "version", 2))
}
