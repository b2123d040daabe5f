package scan

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"flightd/internal/budget"
	"flightd/internal/vec"
)

func selective(t *testing.T, text string) Query {
	q := where(t, text)
	q.CacheLater = true
	return q
}

// startFill returns once Fill waits for a miss. It needs the clock of synctest.
func startFill(t *testing.T, s *Scanner) {
	go s.Fill(t.Context())
	time.Sleep(2 * quietTime)
}

func TestASelectiveScanLeavesItsChunksToAnIdleMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st, table := counting(t, 2, 2)
		b := budget.New(1 << 30)
		s, q := New(st, b, 1<<20), selective(t, "n IN (7, 3007)")
		startFill(t, s)
		for range 5 {
			require.Equal(t, []int64{7, 3007}, numbers(t, s, table, q))
			time.Sleep(quietTime / 2)
		}
		require.Zero(t, s.chunks.EstimatedSize())

		s.Evict(table.File(2))
		time.Sleep(quietTime)
		require.Equal(t, 2, s.chunks.EstimatedSize(), "the columns of the file that is left")
		require.Zero(t, b.Calls.Used())
		st.reads.Store(0)
		require.Equal(t, []int64{8}, numbers(t, s, table, selective(t, "n = 8")))
		require.Zero(t, st.reads.Load())
	})
}

func TestAScanThatWaitsForItsClientLetsTheCacheFill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st, table := counting(t, 1, 2)
		s := New(st, budget.New(1<<30), 1<<20)
		startFill(t, s)
		require.NoError(t, s.Run(t.Context(), table.Files(), selective(t, "n = 7"), func(vec.Batch) error {
			time.Sleep(2 * quietTime)
			require.Equal(t, 2, s.chunks.EstimatedSize())
			return nil
		}))
	})
}

func TestMissesStillCountWhileMemoryIsShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st, table := counting(t, 1, 2)
		b := budget.New(1 << 30)
		s := New(st, b, 1<<20)
		startFill(t, s)
		require.NoError(t, b.Calls.Reserve(t.Context(), budget.Uploads).Grow(t.Context(), b.Calls.Free()))
		for range maxMisses {
			require.Zero(t, s.chunks.EstimatedSize())
			require.Equal(t, []int64{7}, numbers(t, s, table, selective(t, "n = 7")))
			time.Sleep(2 * quietTime)
		}
		require.Equal(t, 2, s.chunks.EstimatedSize())
	})
}

func TestAServerThatIsNeverIdleGetsWarmToo(t *testing.T) {
	st, table := counting(t, 1, 2)
	s := New(st, budget.New(1<<30), 1<<20)
	for run := range maxMisses + 1 {
		st.reads.Store(0)
		require.Equal(t, []int64{7}, numbers(t, s, table, selective(t, "n = 7")))
		require.Equal(t, run == maxMisses, st.reads.Load() == 0)
	}
}

func TestOnlyColumnsWhoseRowGroupsFitAreCached(t *testing.T) {
	st, table := counting(t, 1, 100) // Narrow, each column takes 200 to 400 kB.
	for filter, chunks := range map[string]int{"n > 40000": 0, "n % 2 = 0": 0, "n < 2500": 6} {
		s := New(st, budget.New(1<<30), 150<<10)
		require.NotEmpty(t, numbers(t, s, table, where(t, filter)))
		require.Equal(t, chunks, s.chunks.EstimatedSize(), filter)
	}
}
