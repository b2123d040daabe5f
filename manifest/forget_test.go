package manifest

import (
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

func TestScrubTakesNothingFromAnOpenRead(t *testing.T) {
	m := open(t, t.TempDir(), Options{})
	defer m.Close()
	for id := 1; id <= 3; id++ {
		replace(t, m, id)
	}
	scrubbed := make(chan error, 1)
	require.NoError(t, m.summaries(m.Catalog().Table("t"), func(horizon int64, summary func(int64) Summary) {
		require.NoError(t, forgetAll(m))
		go func() { scrubbed <- m.Scrub(m.Catalog().Table("t")) }()
		time.Sleep(200 * time.Millisecond) // A scrub that does not wait is done by then.
		require.EqualValues(t, 1, summary(horizon).Version)
	}))
	require.NoError(t, <-scrubbed)
}

func TestRecordsDoNotGrowWithAge(t *testing.T) {
	m := open(t, t.TempDir(), Options{})
	defer m.Close()
	var counts []int
	for id := 1; id <= 300; id++ {
		if replace(t, m, id); id%100 == 0 {
			require.NoError(t, forgetAll(m))
			require.Zero(t, m.Catalog().Table("t").retired.Len())
			counts = append(counts, countKeys(t, m, nil))
		}
	}
	// The head, and its checkpoint with a mark and a summary.
	require.Equal(t, []int{4, 4, 4}, counts)
}
