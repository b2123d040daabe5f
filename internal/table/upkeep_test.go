package table_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	. "flightd/internal/servertest"
	"flightd/internal/snapshot"
	"flightd/internal/table"
)

func brisk(o *table.Options) { o.UpkeepInterval = 2 * time.Millisecond }

func history(s *Server, name string) []table.Commit {
	return Ask[table.History](s.Session, name, Action("history")).Commits
}

// awaitIdleRound returns once the background has had reason and time to work on every table so far.
func awaitIdleRound(s *Server, witness string) {
	fill(s, witness)
	awaitBackgroundOptimize(s, witness)
}

func createsDataFile(op Op) bool {
	return op.Kind == "Create" && strings.HasPrefix(op.Path, snapshot.DataDir) && strings.HasSuffix(op.Path, ".parquet")
}

// stallFile holds up the nth data file from now until its job is cancelled, and no other.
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

func TestBackgroundOptimizeStartsWhenItPays(t *testing.T) {
	t.Parallel()
	// Tables are quiet after a second, and idle after 24.
	s := Start(t, Disk, func(o *table.Options) { o.UpkeepInterval = 200 * time.Millisecond })
	var spread []Row
	for p := range int64(16) {
		spread = append(spread, R(p, p, 0))
	}
	s.Must("many", Create("auto_optimize", true).With("partition_by", "p", "cluster_by", "v"))
	fill(s, "few", "auto_optimize", true)
	s.Must("many", Append(spread...))
	require.Eventually(t, func() bool { return s.Describe("many").Version > 2 }, time.Minute, 50*time.Millisecond)
	if commits := history(s, "few"); time.Since(commits[len(commits)-1].Time) < 24*time.Second {
		require.Len(t, commits, 3)
	}
}

func TestBackgroundOptimizeGivesWay(t *testing.T) {
	s := filled(t)
	stalled := stallFile(s, 1)
	s.Must("t", alter("properties", object{"auto_optimize": true}))
	<-stalled
	require.Equal(t, 4, s.Must("t", Optimize()).FilesRemoved)
	require.Equal(t, Sorted(seed), s.Rows("t"))
	s.RequireClean("t")
}

func TestBackgroundVacuumGoesByRetention(t *testing.T) {
	t.Parallel()
	s := Start(t, Disk, brisk)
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
	s.RequireStored(kept)
	require.Len(t, history(s, "old"), 1)
	require.Equal(t, Sorted(seed), s.Rows("young", "version", 2))
	require.Equal(t, Sorted(seed), s.Rows("off", "version", 2))
}
