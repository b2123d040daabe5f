package rewrite_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/fault"
	"flightd/internal/rewrite"
	"flightd/internal/snapshot"
	"flightd/layout"
)

// runTask returns a shard's report and the ids that it took.
func (tb *table) runTask(bin layout.Bin, shard rewrite.Shard) ([]byte, map[snapshot.FileID]bool) {
	task, err := rewrite.EncodeTask(tb.Schema, bin, shard)
	require.NoError(tb.t, err)
	env, issued := tb.env, map[snapshot.FileID]bool{}
	// Machines differ, and the shards must agree all the same.
	env.MemoryBytes, env.Workers = []int64{0, 1, 1 << 19}[shard.Index%3], 1+shard.Index%2
	env.NewFileID = func() (snapshot.FileID, error) {
		id, err := tb.newFileID()
		issued[id] = true
		return id, err
	}
	report, err := rewrite.RunTask(tb.t.Context(), env, task)
	require.NoError(tb.t, err)
	return report, issued
}

func (tb *table) runShards(bin layout.Bin, count int) (reports []*rewrite.Report) {
	for i := range count {
		encoded, issued := tb.runTask(bin, rewrite.Shard{Index: i, Count: count})
		report, err := rewrite.CheckReport(tb.t.Context(), tb.env.Store, bin, issued, encoded)
		require.NoError(tb.t, err)
		reports = append(reports, report)
	}
	return reports
}

func TestShardsWriteEachRowOnceAndCarryDeletes(t *testing.T) {
	for seed := range uint64(16) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 7))
			tb, appendRows := randomTable(t, rng)
			for range 3 {
				appendRows(1 + rng.IntN(400))
			}
			tb.delete(someRows(rng, slices.Collect(tb.Files()), 0.1))
			for _, bin := range tb.plan(layout.Request{Full: true}).Bins {
				result, err := rewrite.Join(t.Context(), tb.env, bin, tb.runShards(bin, 1+rng.IntN(4)))
				require.NoError(t, err)
				meanwhile := someRows(rng, bin.Files, 0.1)
				tb.delete(meanwhile)
				want := tb.sortedRows()
				carried, err := result.Carry(meanwhile)
				require.NoError(t, err)
				tb.commit(bin, result)
				tb.delete(carried)
				require.Equal(t, want, tb.sortedRows())
			}
		})
	}
}

func evenTable(t *testing.T) (*table, layout.Bin) {
	tb := newTable(t, []arrow.DataType{arrow.PrimitiveTypes.Int64}, 0)
	tb.Properties.TargetFileBytes = 2 << 10
	rng := rand.New(rand.NewPCG(1, 1))
	tb.append(ints(4096, func(int) int64 { return rng.Int64() }))
	return tb, tb.plan(layout.Request{}).Bins[0]
}

func TestReportsAreChecked(t *testing.T) {
	tb, bin := evenTable(t)
	encoded, issued := tb.runTask(bin, rewrite.Shard{})
	check := func(issued map[snapshot.FileID]bool, encoded []byte) error {
		_, err := rewrite.CheckReport(t.Context(), tb.env.Store, bin, issued, encoded)
		return err
	}
	require.NoError(t, check(issued, encoded))
	_, others := tb.runTask(bin, rewrite.Shard{})
	require.ErrorContains(t, check(others, encoded), "was not given")
	require.ErrorContains(t, check(issued, encoded[1:]), "another format")
	require.ErrorContains(t, check(issued, encoded[:len(encoded)/2]), "damaged")
	files := tb.env.Store.(*memStore).files
	files[tb.Table.Path(2)] = files[tb.Table.Path(3)]
	require.ErrorContains(t, check(issued, encoded), "not as its task reports")
}

func TestJoinRefusesShardsThatDisagree(t *testing.T) {
	tb, bin := evenTable(t)
	reports := tb.runShards(bin, 2)
	require.InEpsilon(t, len(reports[0].Files), len(reports[1].Files), 0.3)
	_, err := rewrite.Join(t.Context(), tb.env, bin, reports[:1])
	require.ErrorIs(t, err, fault.ErrInvalid)
	// The right number of rows, but not the right ones.
	twin := &rewrite.Report{Files: reports[1].Files, Digest: reports[0].Digest}
	_, err = rewrite.Join(t.Context(), tb.env, bin, []*rewrite.Report{reports[0], twin})
	require.ErrorIs(t, err, fault.ErrInvalid)
}

func TestADamagedMapCarriesNoDelete(t *testing.T) {
	tb, bin := evenTable(t)
	reports := tb.runShards(bin, 1)
	tb.env.Store.(*memStore).files[tb.Table.Path(reports[0].Map.ID)][100] ^= 1
	result, err := rewrite.Join(t.Context(), tb.env, bin, reports)
	require.NoError(t, err)
	defer result.Close()
	_, err = result.Carry(map[snapshot.FileID]*roaring.Bitmap{bin.Files[0].ID: roaring.BitmapOf(1)})
	require.ErrorIs(t, err, fault.ErrConflict)
}
