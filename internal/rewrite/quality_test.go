package rewrite_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/layout"
)

// keyed returns a table of about 32 files' worth of rows, with these keys and a random payload.
func keyed(t *testing.T, keys ...arrow.Array) *workload {
	rows, rng := keys[0].Len(), rand.New(rand.NewPCG(7, 8))
	columns := append(keys, fixed(&arrow.FixedSizeBinaryType{ByteWidth: 16}, rows, func(int) [2]uint64 { return [2]uint64{rng.Uint64(), rng.Uint64()} }))
	w := newWorkload(newTable(t, typesOf(columns), []int{0, 1}[:len(keys)]...), 10*rows)
	w.every = 16
	w.add(columns...)
	w.Properties.TargetFileBytes = w.Totals.Bytes / 32
	return w
}

func TestAwkwardKeysGiveEvenFilesAndGoodSkipping(t *testing.T) {
	const n = 16_000
	rng := rand.New(rand.NewPCG(1, 2))
	uniform := ints(n, func(int) int64 { return rng.Int64N(1e6) })
	constant := ints(n, func(int) int64 { return 7 })
	mostly := func(int) int64 { return 5e5 + int64(rng.IntN(10)/9)*(rng.Int64N(1e6)-5e5) }
	for name, c := range map[string]struct {
		keys []arrow.Array
		// read is the most percent of the rows in files that a point filter cannot skip.
		read float64
	}{
		"skewed":        {[]arrow.Array{uniform, ints(n, func(int) int64 { return int64(math.Exp(40 * rng.Float64())) })}, 22},
		"constant":      {[]arrow.Array{uniform, constant}, 53},
		"all constant":  {[]arrow.Array{constant, constant}, 100.1},
		"one heavy":     {[]arrow.Array{ints(n, mostly)}, 87},
		"both heavy":    {[]arrow.Array{ints(n, mostly), ints(n, mostly)}, 87},
		"correlated":    {[]arrow.Array{uniform, uniform}, 4},
		"mostly null":   {[]arrow.Array{uniform, texts(n, func(int) string { return fmt.Sprint(rng.Int64N(1e6) + 1e6)[:7*(rng.IntN(10)/9)] })}, 9},
		"a long prefix": {[]arrow.Array{uniform, texts(n, func(int) string { return fmt.Sprint(strings.Repeat("path/", 16), rng.Int64N(1e6)) })}, 22},
	} {
		for _, memory := range []int64{0, 1 << 20} {
			t.Run(fmt.Sprint(name, " in ", memory), func(t *testing.T) {
				w := keyed(t, c.keys...)
				w.env.MemoryBytes = memory
				w.optimize(full)
				mean := float64(n) / float64(w.Totals.Files)
				for f := range w.Files() {
					require.InDelta(t, 1.1*mean, f.Rows, 0.65*mean)
				}
				require.InDelta(t, 32, w.Totals.Files, 10)
				require.Less(t, w.reads(anyFile)[0], c.read)
			})
		}
	}
}

func TestSpillingCostsNoQuality(t *testing.T) {
	for _, name := range layouts {
		w := newSales(t, 20_000, date, customer)
		w.Properties.Layout, w.Properties.TargetFileBytes = name, w.Totals.Bytes/40
		loaded := w.Snapshot
		w.optimize(full)
		inMemory := w.reads(anyFile).mean()
		w.Snapshot, w.env.MemoryBytes = loaded, 2<<20
		w.optimize(full)
		require.InEpsilon(t, inMemory, w.reads(anyFile).mean(), 0.08, name)
	}
}

func TestAFileLargerThanMemoryStaysOneFile(t *testing.T) {
	w := newSales(t, 20_000, date, customer)
	w.env.MemoryBytes = 1 << 20
	w.optimize(full)
	require.EqualValues(t, 1, w.Totals.Files)
	require.Less(t, w.reads(anyGroup)[0], 25.0)
}

func TestUpkeepIsCheapAndScansStayNearARebuild(t *testing.T) {
	for _, today := range []func(int) int{shuffled, liveFeed} {
		rewritten, mean, _ := newSales(t, 40_000, date, customer).upkeep(24, 400, 2, today)
		require.Less(t, rewritten, 4.0)
		require.Less(t, mean, 1.5)
	}
}

// With files of a few hundred rows, young runs cannot have finer groups, and scans are far from
// those of a rebuild. That must not set off a rebuild in every round.
func TestUpkeepStaysCheapWhereItCannotKeepUp(t *testing.T) {
	w := newSales(t, 20_000, date, customer)
	w.Properties.TargetFileBytes = 16 << 10
	rewritten, _, _ := w.upkeep(32, 200, 1, shuffled)
	require.Less(t, rewritten, 8.0)
}

func TestIdealDepthForetellsARebuild(t *testing.T) {
	w := newSales(t, 20_000, date, customer)
	w.Properties.TargetFileBytes = w.Totals.Bytes / 36
	before := layout.Quality(w.Snapshot, w.Keys(), w.boxes(anyFile))
	w.optimize(full)
	after := layout.Quality(w.Snapshot, w.Keys(), w.boxes(anyFile))
	require.Equal(t, []string{"optimize", "none"}, []string{before.Recommended, after.Recommended})
	for k := range after.Columns {
		require.InEpsilon(t, *after.Columns[k].AvgDepth, *before.Columns[k].IdealDepth, 0.2)
		require.Equal(t, after.Columns[k].AvgDepth, after.Columns[k].IdealDepth)
	}
}
