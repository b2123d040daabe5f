package sorter

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"flightd/internal/budget"
	"flightd/internal/vec"
)

func BenchmarkSort(b *testing.B) {
	const batchRows, batchCount = 8192, 250
	rng := rand.New(rand.NewPCG(1, 0))
	var batches []vec.Batch
	for range batchCount {
		numbers, texts := make([]int64, batchRows), array.NewStringBuilder(memory.DefaultAllocator)
		for i := range numbers {
			numbers[i] = rng.Int64N(1 << 40)
			texts.Append(fmt.Sprint("customer ", rng.IntN(1_000_000)))
		}
		batches = append(batches, vec.Batch{Rows: batchRows, Columns: []arrow.Array{vec.NewFixed(int64Type, nil, numbers), texts.NewArray()}})
	}
	for _, c := range []struct {
		name               string
		column             int
		limit, memoryBytes int64
	}{{"numbers", 0, -1, 4 << 30}, {"texts", 1, -1, 4 << 30}, {"top", 0, 100, 4 << 30}, {"spilled", 0, -1, budget.MinBytes}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				s, err := New(b.Context(), typesOf(batches[0]), []Key{{Column: c.column}}, c.limit, budget.New(c.memoryBytes), b.TempDir())
				require.NoError(b, err)
				for _, batch := range batches {
					require.NoError(b, s.Add(batch))
				}
				require.NoError(b, s.Each(func(vec.Batch) error { return nil }))
				s.Close()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*batchRows*batchCount), "ns/row")
		})
	}
}
