package scan

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/budget"
	"flightd/internal/datafile"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/vec"
)

// far presents a store as a remote one.
type far struct{ store.Store }

func (far) Remote() bool { return true }

func TestRemoteReadsAreMerged(t *testing.T) {
	st, table := counting(t, 4, 20)
	near := New(st.Store, budget.New(1<<30), 0)
	for filter, files := range map[string]int64{"n BETWEEN 2998 AND 9001": 1, "n IN (5, 9000, 61000)": 2, "n >= 0": 4} {
		s, q := New(far{st}, budget.New(1<<30), 1<<24), where(t, filter)
		require.Equal(t, numbers(t, near, table, q), numbers(t, s, table, q))
		require.Equal(t, 2*files, st.reads.Swap(0), "a footer and one request for each file")
		require.Equal(t, numbers(t, near, table, q), numbers(t, s, table, q))
		require.Zero(t, st.reads.Load(), "what is cached is not fetched")

		// With little memory, runs are cut short.
		require.Equal(t, numbers(t, near, table, q), numbers(t, New(far{st}, budget.New(64<<20), 0), table, q))
		st.reads.Store(0)
	}
	for st.failAfter = 1; st.failAfter < 8; st.failAfter++ {
		st.reads.Store(0)
		err := New(far{st}, budget.New(1<<30), 0).Run(t.Context(), table.Files(), where(t, "n >= 0"), func(vec.Batch) error { return nil })
		require.ErrorIs(t, err, errDisk)
	}
}

func TestLargeRemoteColumnsWaitForAMatch(t *testing.T) {
	const rows, groups = datafile.RemoteGapBytes / 4, 3
	st := &meter{Store: store.NewDisk(t.TempDir())}
	w, err := datafile.Create(t.Context(), st, 1, 1, schema.Columns)
	require.NoError(t, err)
	keys, noise := make([]int64, rows), make([]int64, rows)
	for i := range keys {
		keys[i], noise[i] = int64(i%2*2), rand.Int64()
	}
	for range groups {
		require.NoError(t, w.WriteGroup(vec.Batch{Rows: rows, Columns: []arrow.Array{
			vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, keys), vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, noise),
		}}))
	}
	file, err := w.Finish()
	require.NoError(t, err)
	table := new(snapshot.Snapshot).Apply(snapshot.Edit{Definition: &snapshot.Definition{Schema: schema}, Add: []*snapshot.File{file}})

	s := New(far{st}, budget.New(16<<30), 0)
	require.Empty(t, numbers(t, s, table, where(t, "n = 1")))
	require.EqualValues(t, 1+groups, st.reads.Swap(0), "the footer, and the filter's column alone")
	require.Len(t, numbers(t, s, table, where(t, "n = 2")), groups*rows/2)
	require.EqualValues(t, groups+1, st.reads.Load(), "the filter's column, and the rest at once")
}

// crowd answers reads only in groups of a size.
type crowd struct {
	far
	size    int64
	arrived atomic.Int64
}

func (c *crowd) ReadAt(ctx context.Context, path string, p []byte, offset int64) error {
	full := (c.arrived.Add(1) + c.size - 1) / c.size * c.size
	for deadline := time.Now().Add(time.Minute); c.arrived.Load() < full; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("too few reads are under way")
		}
	}
	return c.far.ReadAt(ctx, path, p, offset)
}

func TestRemoteReadsOutnumberTheCores(t *testing.T) {
	const files = 32
	st, table := counting(t, files, 1)
	s := New(&crowd{far: far{st}, size: files}, budget.New(1<<30), 0)
	require.Len(t, numbers(t, s, table, Query{Fields: schema.Fields()}), files*groupRows)
}
