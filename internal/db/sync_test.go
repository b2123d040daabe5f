package db_test

import (
	"maps"
	"path"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/db"
	. "flightd/internal/servertest"
)

// durability follows which files would outlast a loss of power.
type durability struct {
	mu sync.Mutex
	// synced holds the paths whose content is durable, and named the files whose name is too.
	synced []string
	named  map[string]bool
}

func (d *durability) follow(op Op, do func() error) error {
	d.mu.Lock()
	syncedBefore := slices.Clone(d.synced)
	d.mu.Unlock()
	err := do()
	d.mu.Lock()
	defer d.mu.Unlock()
	if op.Kind == "Finish" {
		d.synced = append(d.synced, op.Path)
	}
	for _, file := range syncedBefore {
		if op.Kind == "SyncDir" && path.Dir(file) == op.Path {
			d.named[path.Base(file)] = true
		}
	}
	return err
}

func TestFilesAndTheirFolderAreSyncedBeforeTheirCommit(t *testing.T) {
	t.Parallel()
	d := &durability{named: map[string]bool{}}
	var durableAt []map[string]bool
	s := Start(t, Disk, func(o *db.Options) {
		o.Manifest.AroundWrite = func(heads int, write func() error) error {
			d.mu.Lock()
			defer d.mu.Unlock()
			if heads > 0 { // The background stores summaries of filters at any time.
				durableAt = append(durableAt, maps.Clone(d.named))
			}
			return write()
		}
	})
	s.Store.Intercept(d.follow)
	// This upload is written twice, as the table turns out to have partitions.
	late := alone(s, "t", Append(seed...))
	fill(s, "t")
	require.NoError(t, late())
	for _, kind := range kinds {
		s.Must("t", restore(3), writeOf(kind, targets[sameRow], 100))
		require.NoError(t, transact(s, "t", restore(3), writeOf(kind, targets[sameRow], 100))())
	}
	// This update copies more rows when it catches up.
	late = alone(s, "t", Update(All, 1))
	s.Must("t", Append(seed...))
	require.NoError(t, late())

	d.mu.Lock()
	all := durableAt
	d.mu.Unlock()
	require.Len(t, all, int(s.Describe("t").Version))
	for i, durable := range all {
		for _, file := range s.Files("t", "version", i+1) {
			require.True(t, durable[file], "version %d names %s too early", i+1, file)
		}
	}
}
