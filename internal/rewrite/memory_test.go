package rewrite_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/rewrite"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/layout"
)

func TestAWideSkewedBinStaysInItsBudget(t *testing.T) {
	tb := wide(t, 8, 400)
	tb.onDisk()
	tb.env.MemoryBytes = 8 << 20
	bin := tb.plan(full).Bins[0]
	require.Greater(t, bin.PlainBytes, tb.env.MemoryBytes)
	require.Less(t, tb.peakHeap(bin), tb.env.MemoryBytes)
}

func TestLongRowsLeftByDeletesAreNotAllHeld(t *testing.T) {
	const rows, long = 1000, 8
	tb := newTable(t, []arrow.DataType{arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String}, 0)
	text, short := strings.Repeat("x", 128<<10), map[snapshot.FileID]*roaring.Bitmap{}
	for range 48 {
		f := tb.append(ints(rows, func(row int) int64 { return int64(row) }), texts(rows, func(row int) string {
			return text[:len(text)*(1-min(row/long, 1))]
		}))
		short[f.ID] = roaring.New()
		short[f.ID].AddRange(long, rows)
	}
	tb.delete(short)
	tb.onDisk()
	tb.env.MemoryBytes = 12 << 20
	require.Less(t, tb.peakHeap(tb.plan(full).Bins[0]), 2*tb.env.MemoryBytes, "the rows take four times the budget")
}

// peakHeap runs a bin, and returns the most live memory that it saw at the store's operations.
func (tb *table) peakHeap(bin layout.Bin) int64 {
	probe := &heapProbe{Store: tb.env.Store}
	idle := probe.live()
	tb.env.Store = probe
	defer func() { tb.env.Store = probe.Store }()
	result, err := rewrite.Run(tb.t.Context(), tb.env, tb.Schema, bin)
	require.NoError(tb.t, err)
	result.Close()
	return slices.Max(probe.seen) - idle
}

type heapProbe struct {
	store.Store
	mu   sync.Mutex
	ops  int
	seen []int64
}

func (*heapProbe) live() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func (p *heapProbe) look() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ops++; p.ops%7 == 0 {
		p.seen = append(p.seen, p.live())
	}
}

func (p *heapProbe) Create(ctx context.Context, path string) (store.Writer, error) {
	p.look()
	return p.Store.Create(ctx, path)
}

func (p *heapProbe) ReadAt(ctx context.Context, path string, data []byte, offset int64) error {
	p.look()
	return p.Store.ReadAt(ctx, path, data, offset)
}

// wide returns a table of 400 columns whose first key has one value in 90% of the rows.
func wide(t testing.TB, files, rows int) *table {
	rng := rand.New(rand.NewPCG(1, 2))
	columns := make([]arrow.Array, 400)
	for i := range columns {
		columns[i] = ints(rows, func(int) int64 { return rng.Int64N(1000) * int64(max(i, rng.IntN(10)/9)) })
	}
	tb := newTable(t, typesOf(columns), 0, 1)
	for range files {
		tb.append(columns...)
	}
	return tb
}

// BenchmarkMemory reports the peak of the live heap as a share of the budget.
func BenchmarkMemory(b *testing.B) {
	for name, load := range map[string]func() *table{
		"sales": func() *table { return newSales(b, 4**benchRows, date, customer).table },
		"wide":  func() *table { return wide(b, 30, 4000) },
	} {
		tb := load()
		tb.onDisk()
		bin := tb.plan(full).Bins[0]
		for _, memory := range []int64{32 << 20, 128 << 20, rewrite.MemoryWanted(bin)} {
			b.Run(fmt.Sprint(name, " in ", memory>>20, " MiB"), func(b *testing.B) {
				tb.env.MemoryBytes = memory
				b.ReportMetric(float64(tb.peakHeap(bin))/float64(memory), "peak/budget")
			})
		}
	}
}
