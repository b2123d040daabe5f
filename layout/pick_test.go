package layout

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/expr"
	"flightd/internal/snapshot"
	"flightd/internal/value"
)

// clustered returns a table whose files 1 to 100 are one run.
func clustered() (*table, []*snapshot.File) {
	tb := newTable(y, x)
	return tb, tb.addRun(10, mib, wide)
}

func TestNothingToDoSaysWhy(t *testing.T) {
	require.Equal(t, Plan{Reasons: []string{"nothing to do: the table has no files"}}, newTable(x).pick(Request{}))
	tb, _ := clustered()
	plan := tb.pick(Request{})
	require.Empty(t, plan.Bins)
	require.Contains(t, plan.Reasons[0], "nothing to do: no file is unclustered")
}

func TestAFreshFileDragsNothingAlong(t *testing.T) {
	tb, _ := clustered()
	tb.add(mib)
	plan := tb.pick(Request{})
	require.Equal(t, [][]int{{101}}, tb.picks(Request{}))
	require.Equal(t, []string{"picked 1 file (1.0 MiB): unclustered"}, plan.Reasons)
	require.EqualValues(t, 1, plan.Bins[0].Cluster.Cube)
	require.Less(t, plan.Bins[0].GroupRows, GroupRows(tb.Totals.LiveRows)/4)

	require.Equal(t, [][]int{ids(1, 101)}, tb.picks(Request{Full: true}))
	tb.Properties.Incremental = false
	require.Equal(t, [][]int{ids(1, 101)}, tb.picks(Request{}))
}

func TestACascadeIsOneBin(t *testing.T) {
	tb := newTable(x, y)
	tb.addRun(30, mib, wide)
	for _, side := range []int64{2, 2, 2, 1, 1} {
		tb.addRun(side, mib, wide)
	}
	tb.add(mib)
	require.Equal(t, [][]int{{915}}, tb.picks(Request{}), "three runs of a size are not enough")

	tb.addRun(1, mib, wide)
	require.Equal(t, [][]int{ids(901, 916)}, tb.picks(Request{}))
	require.Equal(t, [][]int{ids(913, 916)}, tb.picks(Request{MaxBytes: 5 * mib}))
	tb.Properties.MinOffendingFiles = 9
	require.Equal(t, [][]int{{915}}, tb.picks(Request{}))
	tb.Properties.MinOffendingFiles, tb.Properties.AutoRecluster = 2, false
	require.Equal(t, [][]int{{915}}, tb.picks(Request{}))
}

func TestLikeRunsAreAllLikeEachOther(t *testing.T) {
	tb := newTable(x, y)
	for _, side := range []int64{30, 5, 3, 2, 2} {
		tb.addRun(side, mib, wide)
	}
	require.Empty(t, tb.picks(Request{}), "9 files are like both 25 and 4, which are not alike")
}

func TestSpareRowsAreSpentWhereScansGain(t *testing.T) {
	tb := newTable(x, y)
	for _, side := range []int64{5, 3, 2} {
		tb.addRun(side, mib, wide)
	}
	all := tb.Totals.LiveRows
	require.Empty(t, tb.picks(Request{}))
	require.Equal(t, [][]int{ids(1, 38)}, tb.picks(Request{SpareRows: all}))
	require.Empty(t, tb.picks(Request{SpareRows: all - 1}), "joining the two small runs gains too little")
	fresh := *tb
	fresh.add(mib / 8)
	require.Equal(t, [][]int{ids(1, 39)}, fresh.picks(Request{SpareRows: all}), "new rows are rewritten anyway")
	tb.Properties.MinOffendingFiles = 39
	require.Empty(t, tb.picks(Request{SpareRows: all}))
	tb.Properties.MinOffendingFiles, tb.Properties.AutoRecluster = 4, false
	require.Empty(t, tb.picks(Request{SpareRows: all}))

	tb = newTable(x, y)
	tb.addRun(30, mib, wide)
	tb.addRun(1, mib, wide)
	require.Empty(t, tb.picks(Request{SpareRows: tb.Totals.LiveRows}))
}

func TestARunThatIsNearlyHalfAFileStays(t *testing.T) {
	for percent, want := range map[int64][]int{40: {1, 2}, 48: {2}} {
		tb := newTable(x, y)
		tb.addRun(1, mib*percent/100, span{0, 499})
		tb.add(mib/8, span{500, 599})
		require.Equal(t, [][]int{want}, tb.picks(Request{}))
	}
}

func TestRunsThatAreApartStay(t *testing.T) {
	tb := newTable(x, y)
	for i := range int64(10) {
		tb.addRun(1, mib, span{100 * i, 100*i + 99})
	}
	require.Empty(t, tb.picks(Request{}))
	require.Empty(t, tb.picks(Request{SpareRows: tb.Totals.LiveRows}))
}

func TestARulerTellsApartMoreFilesThanItReads(t *testing.T) {
	tb := newTable(x, y)
	var files []*snapshot.File
	for i := range int64(6 * rulerFiles) {
		files = append(files, tb.add(mib, span{100 * i, 100*i + 99}))
	}
	g := newGrid(files, tb.ClusterBy)
	for i := 1; i < len(files); i++ {
		require.False(t, g.bounds(files[i]).meets(g.bounds(files[i-1])), i)
	}
}

func TestTheThresholdDecidesBetweenRunsOfUnlikeSize(t *testing.T) {
	tb := newTable(x, y)
	tb.addRun(30, mib, wide)
	tb.addRun(2, mib, wide)
	tb.addRun(1, mib, span{0, 499})
	tb.Properties.MinOffendingFiles = 2
	tb.Properties.MinOverlapThreshold = 0.8
	require.Empty(t, tb.picks(Request{}))
	tb.Properties.MinOverlapThreshold = 0.7
	require.Contains(t, tb.picks(Request{})[0], 905)
}

func TestFilesThatCannotImproveStay(t *testing.T) {
	tb := newTable(x, y)
	for run := range uint64(6) {
		tb.add(mib, span{5, 5}, span{7, 7}).Cluster = &snapshot.Cluster{Keys: []expr.Leaf{x, y}, Layout: snapshot.Tree, Run: run}
	}
	require.Empty(t, tb.picks(Request{}))
}

func TestDeletedRows(t *testing.T) {
	tb, files := clustered()
	tb.delete(files[2], 0.01)
	tb.delete(files[4], 0.06)
	require.Equal(t, [][]int{{5}}, tb.picks(Request{}))
	require.Equal(t, [][]int{{3, 5}}, tb.picks(Request{Purge: true}))
	require.Nil(t, tb.pick(Request{}).Bins[0].Cluster, "the file keeps its place in its run")
	for _, f := range files {
		tb.delete(f, 0.7)
	}
	require.NotNil(t, tb.pick(Request{}).Bins[0].Cluster, "a run of small files is laid out anew")
}

func TestOtherKeysWaitForFull(t *testing.T) {
	for _, change := range []func(*table){
		func(tb *table) { tb.ClusterBy = []expr.Leaf{x} },
		func(tb *table) { tb.Properties.Layout = snapshot.Hilbert },
	} {
		tb, _ := clustered()
		change(tb)
		tb.add(mib)
		plan := tb.pick(Request{})
		require.Equal(t, [][]int{{101}}, tb.picks(Request{}))
		require.EqualValues(t, 101, plan.Bins[0].Cluster.Cube)
		require.Contains(t, plan.Reasons[1], "left 100 files (100 MiB): clustered under other keys")
		require.Equal(t, [][]int{ids(1, 101)}, tb.picks(Request{Full: true}))
	}
}

func TestCubesFillAndSeal(t *testing.T) {
	tb, files := clustered()
	tb.Properties.MaxCubeBytes = 110 * mib
	for range 5 {
		tb.add(50 * mib)
	}
	require.Equal(t, [][]int{{101}, {102, 103, 104}, {105}}, tb.picks(Request{}))
	for i, bin := range tb.pick(Request{}).Bins {
		require.Equal(t, []uint64{1, 104, 105}[i], bin.Cluster.Cube)
		require.Equal(t, i < 2, bin.Cluster.SealedBytes > 0)
	}
	files[0].Cluster.SealedBytes = 110 * mib
	require.Equal(t, [][]int{{101, 102, 103}, {104, 105}}, tb.picks(Request{Full: true}))
}

func TestBinsNeverMixPartitions(t *testing.T) {
	for _, tb := range []*table{newTable(), newTable(x)} {
		for i := range 4 {
			tb.add(1000).Partition = value.Key(fmt.Sprint(i % 2))
		}
		require.Equal(t, [][]int{{1, 3}, {2, 4}}, tb.picks(Request{}))
	}
}

func TestWhereAndMaxBytes(t *testing.T) {
	tb := newTable(x, y)
	for i := range int64(4) {
		tb.add(mib, span{100 * i, 100*i + 99})
	}
	where, err := expr.ParseFilter("x >= 250", nil, tb.Schema.Fields())
	require.NoError(t, err)
	require.Equal(t, [][]int{{3, 4}}, tb.picks(Request{Where: where}))
	require.Equal(t, [][]int{{1, 2}}, tb.picks(Request{MaxBytes: 2*mib + 5}))
	require.Equal(t, Plan{Reasons: []string{
		"nothing to do: files are rewritten whole, and the smallest that is due has 1048576 bytes; raise max_bytes from 1",
		"left 4 files (4.0 MiB): past max_bytes",
	}}, tb.pick(Request{MaxBytes: 1}))
	require.Contains(t, tb.pick(Request{MaxBytes: mib}).Reasons, "left 3 files (3.0 MiB): past max_bytes; raise it, or run OPTIMIZE again")
	require.NotZero(t, tb.pick(Request{}).Bins[0].Settled)
	require.Zero(t, tb.pick(Request{Where: where}).Bins[0].Settled)
	require.Zero(t, tb.pick(Request{MaxBytes: mib}).Bins[0].Settled)
}

func TestWithoutKeysSmallFilesMergeWhenItPays(t *testing.T) {
	tb := newTable()
	tb.add(mib)
	tb.add(400 << 10)
	tb.add(1000)
	require.Empty(t, tb.picks(Request{}))
	tb.add(1000)
	require.Equal(t, [][]int{{3, 4}}, tb.picks(Request{}))
	require.Contains(t, tb.pick(Request{MaxBytes: 1500}).Reasons[0], "do not fit together")
	tb.add(300 << 10)
	require.Equal(t, [][]int{ids(2, 5)}, tb.picks(Request{}))
	require.Equal(t, [][]int{ids(1, 5)}, tb.picks(Request{Full: true}))
}

func TestLargeWorkIsCutOnlyWhereNoFileCrosses(t *testing.T) {
	ordered, shuffled := newTable(x, y), newTable(x, y)
	for i := range int64(100) {
		ordered.add(80*mib, span{10 * i, 10*i + 10})
		shuffled.add(80 * mib)
	}
	require.Len(t, shuffled.picks(Request{}), 1)
	bins := ordered.pick(Request{}).Bins
	require.GreaterOrEqual(t, len(bins), 4)
	for _, bin := range bins {
		require.Less(t, bin.Bytes(), int64(2*binBytes))
		require.EqualValues(t, len(bin.Files)-1, bin.Files[len(bin.Files)-1].ID-bin.Files[0].ID)
		require.Equal(t, bins[0].Cluster, bin.Cluster)
	}
}

func BenchmarkPick(b *testing.B) {
	const files = 100_000
	for name, fill := range map[string]func(*table){
		"a few large runs": func(tb *table) {
			for _, side := range []int64{300, 90, 40, 15, 6, 2} {
				tb.addRun(side, mib/2, wide)
			}
		},
		"runs apart": func(tb *table) {
			for i := range int64(files) {
				tb.addRun(1, mib/2, span{10 * i, 10*i + 9})
			}
		},
		"runs piled up": func(tb *table) {
			for range files {
				tb.addRun(1, mib/2, wide)
			}
		},
		"partitions": func(tb *table) {
			for i := range files {
				tb.addRun(1, mib/2, wide)[0].Partition = value.Key(fmt.Sprint(i / 3))
			}
		},
	} {
		tb := newTable(x, y)
		fill(tb)
		tb.add(mib)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				tb.pick(Request{})
			}
		})
	}
}
