package main

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	. "flightd/internal/servertest"
	"flightd/internal/snapshot"
	"flightd/internal/space"
	"flightd/internal/store"
)

var (
	soakTime = flag.Duration("soak", 3*time.Second, "how long TestSoak runs; levels are judged from a minute on")
	soakRate = flag.Int("soak-rate", 100, "operations a second in TestSoak, over all clients")
)

const (
	soakClients = 64
	soakMiB     = 256
	soakSamples = 24
)

// soaked is a server under a soak.
type soaked struct {
	*exec.Cmd
	dir, store, address, metricsURL string
	// complaints gets the log's warnings and errors, and anything else on standard error, at the end.
	complaints chan []string
}

func startSoaked(t *testing.T, store string, flags ...string) *soaked {
	s := &soaked{dir: t.TempDir(), store: store, complaints: make(chan []string, 1)}
	s.Cmd = command(t, append([]string{
		"serve", "--data", s.dir, "--store", store, "--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0", "--log-format", "json",
		"--memory", fmt.Sprint(soakMiB, "MiB"), "--transaction-idle", "3s", "--slow-scan", "0",
	}, flags...)...)
	log, err := s.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, s.Start())
	lines := bufio.NewScanner(log)
	var complaints []string
	next := func() (url string, ok bool) {
		var entry struct{ Level, URL string }
		if ok = lines.Scan(); ok && (json.Unmarshal(lines.Bytes(), &entry) != nil || entry.Level != "INFO") {
			complaints = append(complaints, lines.Text())
		}
		return entry.URL, ok
	}
	for s.address == "" || s.metricsURL == "" {
		url, ok := next()
		require.True(t, ok, "the server did not start: %v", complaints)
		if strings.HasPrefix(url, "http://") {
			s.metricsURL = url
		} else if address, found := strings.CutPrefix(url, "grpc://"); found {
			s.address = address
		}
	}
	go func() {
		for ok := true; ok; {
			_, ok = next()
		}
		s.complaints <- complaints
	}()
	return s
}

// sample returns the server's metrics, each summed over its labels, and its use of the disk.
func (s *soaked) sample(t *testing.T) map[string]float64 {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.metricsURL, nil)
	require.NoError(t, err)
	request.Close = true
	reply, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	now := map[string]float64{"manifest": float64(space.Used(filepath.Join(s.dir, "manifest")))}
	for line := range strings.Lines(string(text)) {
		if value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64); err == nil {
			now[line[:strings.IndexAny(line, "{ ")]] += value
		}
	}
	now["log"] = float64(space.Used(filepath.Join(s.store, "log")))
	files, err := store.NewDisk(s.store).List(t.Context(), snapshot.DataDir)
	require.NoError(t, err)
	for _, file := range files {
		now["data"] += float64(file.Bytes)
	}
	now["files"] = float64(len(files))
	return now
}

const (
	resident    = "process_resident_memory_bytes"
	goroutines  = "go_goroutines"
	descriptors = "process_open_fds"
)

// levels are what must not grow. The last third of the run may pass the middle third by a tenth, and by slack.
var levels = []struct {
	title, metric string
	unit, slack   float64
}{
	{"memory MiB", resident, 1 << 20, 16},
	{"heap MiB", "go_memstats_heap_alloc_bytes", 1 << 20, 32},
	{"goroutines", goroutines, 1, 50},
	{"descriptors", descriptors, 1, 10},
	{"data MiB", "data", 1 << 20, 16},
	{"files", "files", 1, 200},
	{"manifest MiB", "manifest", 1 << 20, 8}, // It keeps request ids for a week.
	{"log MiB", "log", 1 << 20, 16},
}

func judgeLevels(t *testing.T, server string, samples []map[string]float64) {
	t.Logf("%-13s %11s %11s %11s %11s", server, "first third", "middle", "last", "most")
	for _, level := range levels {
		var values, medians []float64
		for _, sample := range samples {
			values = append(values, sample[level.metric]/level.unit)
		}
		for third := range slices.Chunk(values, soakSamples/3) {
			medians = append(medians, slices.Sorted(slices.Values(third))[len(third)/2])
		}
		t.Logf("%-13s %11.1f %11.1f %11.1f %11.1f", level.title, medians[0], medians[1], medians[2], slices.Max(values))
		if *soakTime >= time.Minute {
			assert.LessOrEqual(t, medians[2], 1.1*medians[1]+level.slack, level.title)
			assert.False(t, level.metric == resident && slices.Max(values) > soakMiB, "the server passed --memory")
		}
	}
}

// requireIdle waits until the server holds no more than it did before its clients came.
func (s *soaked) requireIdle(t *testing.T, before map[string]float64) {
	var after map[string]float64
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		after = s.sample(t)
		if after["flightd_open_calls"]+after["flightd_open_transactions"]+after["flightd_memory_pool_bytes"] == 0 &&
			after[goroutines] <= before[goroutines]+5 && after[descriptors] <= before[descriptors]+10 {
			break
		}
		require.True(t, time.Now().Before(deadline), "the clients are gone, and the server holds more than before:\n%v\n%v", before, after)
	}
	t.Logf("idle before and after: %.0f and %.0f goroutines, %.0f and %.0f descriptors; %.1f s of the server's CPU",
		before[goroutines], after[goroutines], before[descriptors], after[descriptors], after["process_cpu_seconds_total"])
}

func (s *soaked) stop(t *testing.T) {
	require.NoError(t, s.Process.Signal(syscall.SIGTERM))
	require.Empty(t, <-s.complaints)
	require.NoError(t, s.Wait())
}

func TestSoak(t *testing.T) {
	// The long timeouts keep both servers answering on a machine that stands still for a while.
	store := t.TempDir()
	primary := startSoaked(t, store, "--failover", "2m")
	owner := Connect(t, primary.address)
	loadSoak(owner)
	replica := startSoaked(t, store, "--replica", "--max-lag", "2m")
	reader := Connect(t, replica.address)
	reader.Must("", Action("role", "catch_up", true))
	primaryBefore, replicaBefore := primary.sample(t), replica.sample(t)

	stop, turns := make(chan struct{}), time.Tick(time.Second/time.Duration(*soakRate))
	group, failed := errgroup.WithContext(context.Background())
	clients := make([]*soaker, soakClients)
	for i := range clients {
		clients[i] = newSoaker(t, primary.address, reader, int64(i))
		group.Go(func() error { return clients[i].run(turns, stop) })
	}
	copied := followChanges(owner, ownedTable)
	var primarySamples, replicaSamples []map[string]float64
	for ticks := time.Tick(*soakTime / soakSamples); len(primarySamples) < soakSamples && failed.Err() == nil; {
		<-ticks
		primarySamples, replicaSamples = append(primarySamples, primary.sample(t)), append(replicaSamples, replica.sample(t))
	}
	close(stop)
	require.NoError(t, group.Wait())

	var rows []Row
	counts := map[string]int{}
	for _, c := range clients {
		rows = append(rows, c.rows...)
		for name, count := range c.counts {
			counts[name] += count
		}
	}
	reader.Must("", Action("role", "catch_up", true))
	require.Equal(t, Sorted(rows), owner.Rows(ownedTable))
	require.Equal(t, Sorted(rows), reader.Rows(ownedTable), "on the replica")
	require.Equal(t, Sorted(rows), copied(owner.Must(ownedTable, Append(R(-1, -1, 0)), Delete(IDs(-1, -1))).Version), "by the change feed")
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%-26s %7d", name, counts[name])
	}
	judgeLevels(t, "primary", primarySamples)
	judgeLevels(t, "replica", replicaSamples)

	replica.requireIdle(t, replicaBefore)
	replica.stop(t)
	primary.requireIdle(t, primaryBefore)
	primary.stop(t)
	report, err := command(t, "check", "--data", primary.dir, "--store", store).CombinedOutput()
	require.NoError(t, err, "%s", report)
}
