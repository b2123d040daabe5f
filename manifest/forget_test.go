package manifest

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/internal/snapshot"
)

// replace commits a version whose only file has this id, in place of the one before.
func replace(t *testing.T, m *Manifest, id int) {
	edit := adding(file(id))
	if id > 1 {
		edit.Remove = []snapshot.FileID{snapshot.FileID(id - 1)}
	}
	require.NoError(t, commit(m, edit))
}

func forgetAll(m *Manifest) error {
	head := m.Catalog().Table("t")
	_, _, err := m.Forget(head, head.Version)
	return err
}

func TestErasureWaitsForAnOpenRead(t *testing.T) {
	m := open(t, t.TempDir(), Options{})
	defer m.Close()
	for id := 1; id <= 3; id++ {
		replace(t, m, id)
	}
	erased := make(chan error, 1)
	// Once a writer waits for a sync.RWMutex, it admits no new reader.
	waitsOrHasEnded := func() bool {
		if !m.erasing.TryRLock() {
			return true
		}
		m.erasing.RUnlock()
		return len(erased) > 0
	}
	require.NoError(t, m.summaries(m.Catalog().Table("t"), func(horizon int64, summary func(int64) Summary) {
		require.NoError(t, forgetAll(m))
		require.False(t, m.erasing.TryLock(), "the read does not hold the lock")
		go func() { erased <- m.EraseForgotten(m.Catalog().Table("t")) }()
		require.Eventually(t, waitsOrHasEnded, time.Minute, time.Millisecond)
		require.Empty(t, erased, "the erasure did not wait")
		require.EqualValues(t, 1, summary(horizon).Version)
	}))
	require.NoError(t, <-erased)
}

func TestRecordsDoNotGrowWithAge(t *testing.T) {
	m := open(t, t.TempDir(), Options{})
	defer m.Close()
	var counts []int
	for id := 1; id <= 300; id++ {
		if replace(t, m, id); id%100 == 0 {
			require.NoError(t, forgetAll(m))
			require.Zero(t, m.Catalog().Table("t").obsolete.Len())
			counts = append(counts, countKeys(t, m, nil))
		}
	}
	// The position, the head, and its checkpoint with a checkpoint key and a summary.
	require.Equal(t, []int{5, 5, 5}, counts)
}

func TestMoreRecordsAreDeletedThanFitOneWrite(t *testing.T) {
	m := open(t, t.TempDir(), Options{})
	defer m.Close()
	var records []mutation
	for version := range int64(5000) {
		records = append(records, mutation{Key: versionKey(1, version, summaryPart)})
	}
	require.NoError(t, m.writeAll(records))
	require.NoError(t, m.deleteBelow(1, 4990))
	require.Equal(t, 10, countKeys(t, m, tablePrefix(1)))
}

func TestAForgetThatFailsKeepsTheFilesOfOldVersions(t *testing.T) {
	dir, fails := t.TempDir(), false
	m := open(t, dir, Options{AroundWrite: func(_ int, write func() error) error {
		if fails {
			return io.ErrClosedPipe
		}
		return write()
	}})
	require.NoError(t, commit(m, adding(file(1))))
	require.NoError(t, commit(m, snapshot.Edit{Operation: snapshot.Truncate, Remove: []snapshot.FileID{1}}))
	fails = true
	require.Error(t, forgetAll(m))
	require.NoError(t, m.Close())

	m = open(t, dir, Options{})
	defer m.Close()
	require.True(t, m.Catalog().Table("t").Needs(1), "version 1 is still readable")
}
