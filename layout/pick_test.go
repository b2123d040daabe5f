package layout

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"flightd/internal/snapshot"
	"flightd/internal/value"
)

// clustered returns a table whose files 1 to 100 are one run.
func clustered() (*table, []*snapshot.File) {
	tb := newTable(y, x)
	return tb, tb.addRun(10, mib, wide)
}

func TestAHistogramTellsApartMoreFilesThanItReads(t *testing.T) {
	tb := newTable(x, y)
	var files []*snapshot.File
	for i := range int64(6 * histogramFiles) {
		files = append(files, tb.add(mib, span{100 * i, 100*i + 99}))
	}
	g := newRankSpace(files, tb.ClusterBy)
	for i := 1; i < len(files); i++ {
		require.False(t, g.bounds(files[i]).intersects(g.bounds(files[i-1])), i)
	}
}

func TestLargeWorkIsCutOnlyWhereNoFileCrosses(t *testing.T) {
	ordered, shuffled := newTable(x, y), newTable(x, y)
	for i := range int64(100) {
		ordered.add(80*mib, span{10 * i, 10*i + 10})
		shuffled.add(80 * mib)
	}
	require.Len(t, shuffled.pick(Request{}).Bins, 1)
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
