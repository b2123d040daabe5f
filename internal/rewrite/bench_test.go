package rewrite_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/layout"
)

var (
	benchRows   = flag.Int("rows", 1_000_000, "rows in the benchmarks' tables")
	full        = layout.Request{Full: true}
	incremental = layout.Request{}
)

// onDisk moves a table's files to a real store.
func (tb *table) onDisk() {
	disk := store.NewDisk(tb.t.TempDir())
	for path, data := range tb.env.Store.(*memStore).files {
		w, err := disk.Create(tb.t.Context(), path)
		require.NoError(tb.t, err)
		_, err = w.Write(data)
		require.NoError(tb.t, err)
		require.NoError(tb.t, w.Finish())
	}
	tb.env.Store = disk
}

func BenchmarkFull(b *testing.B) {
	w := newSales(b, *benchRows, date, customer)
	w.onDisk()
	bin := w.plan(full).Bins[0]
	for name, memory := range map[string]int64{"in memory": 0, "in 512 MiB": 512 << 20, "in 128 MiB": 128 << 20} {
		b.Run(name, func(b *testing.B) {
			w.env.MemoryBytes = memory
			for b.Loop() {
				w.run(bin).Close()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N**benchRows), "ns/row")
		})
	}
}

func BenchmarkCarry(b *testing.B) {
	w := newSales(b, *benchRows, date, customer)
	bin := w.plan(full).Bins[0]
	result := w.run(bin)
	defer result.Close()
	for b.Loop() {
		_, err := result.Carry(map[snapshot.FileID]*roaring.Bitmap{bin.Files[len(bin.Files)/2].ID: roaring.BitmapOf(7, 700)})
		require.NoError(b, err)
	}
}

// BenchmarkSkipping reports the percent of rows in the files, and the row groups, that filters
// cannot skip, at about 128 files.
func BenchmarkSkipping(b *testing.B) {
	for _, keys := range [][]int{{customer}, {date, region}, {date, customer}, {date, customer, amount}, {date, customer, amount, product}} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			w := newSales(b, *benchRows, keys...)
			w.Properties.TargetFileBytes = w.Totals.Bytes / 128
			for _, w.Properties.Layout = range []snapshot.Layout{snapshot.Tree, snapshot.Hilbert, snapshot.ZOrder} {
				w.optimize(full)
				b.Logf("%-7s %d files: %.2f, %d groups: %.2f", w.Properties.Layout, w.Totals.Files, w.reads(anyFile), w.Totals.Groups, w.reads(anyGroup))
			}
		})
	}
}

// BenchmarkUpkeep reports what an OPTIMIZE after each append costs, and how near to a full
// rebuild it keeps scans.
func BenchmarkUpkeep(b *testing.B) {
	for name, c := range map[string]struct {
		base, rounds, rows int
		today              func(int) int
	}{
		"shuffled":  {*benchRows, 100, *benchRows / 100, shuffled},
		"live feed": {*benchRows, 100, *benchRows / 100, liveFeed},
		"tiny":      {0, 10_000, 100, shuffled},
	} {
		b.Run(name, func(b *testing.B) {
			w := newSales(b, c.base, date, customer)
			w.every = 1 + (c.base+c.rounds*c.rows)/20_000
			rewritten, mean, worst := w.upkeep(c.rounds, c.rows, 11, c.today)
			b.ReportMetric(rewritten, "rewritten/row")
			b.ReportMetric(mean, "mean-read/full")
			b.ReportMetric(worst, "worst-read/full")
			b.ReportMetric(float64(w.Totals.Files), "files")
			b.ReportMetric(float64(w.Totals.Groups), "groups")
		})
	}
}

// BenchmarkColumns rewrites the same rows with more and more columns. The time for a value should not grow.
func BenchmarkColumns(b *testing.B) {
	const files, fileRows = 8, 2000
	for _, count := range []int{100, 400, 1600} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			rng, columns := rand.New(rand.NewPCG(1, 2)), make([]arrow.Array, count)
			for i := range columns {
				columns[i] = ints(fileRows, func(int) int64 { return rng.Int64N(1e6) })
			}
			tb := newTable(b, typesOf(columns), 0, 1)
			for range files {
				tb.append(columns...)
			}
			bin := tb.plan(full).Bins[0]
			for b.Loop() {
				tb.run(bin).Close()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*count*files*fileRows), "ns/value")
		})
	}
}
