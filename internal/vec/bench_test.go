package vec_test

import (
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/testgen"
	"flightd/internal/vec"
)

func BenchmarkCopy(b *testing.B) {
	const chunkRows, chunkCount = 8192, 32
	for _, dtype := range []arrow.DataType{number.Int64, text, arrow.ListOf(number.Int32)} {
		rng := rand.New(rand.NewPCG(1, 1))
		chunks := make([]arrow.Array, chunkCount)
		for i := range chunks {
			chunks[i] = testgen.Array(rng, dtype, chunkRows)
		}
		picked, refs := make([]int32, chunkRows), make([]vec.Ref, chunkRows)
		for i := range refs {
			picked[i] = rng.Int32N(chunkRows)
			refs[i] = vec.Ref{Chunk: rng.Int32N(chunkCount), Row: picked[i]}
		}
		run := func(name string, copyRows func() arrow.Array) {
			b.Run(name+"/"+dtype.Name(), func(b *testing.B) {
				total := 0
				for b.Loop() {
					total += copyRows().Len()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(total), "ns/row")
			})
		}
		gatherer := vec.NewGatherer(chunks)
		run("take", func() arrow.Array { return vec.Take(chunks[0], picked) })
		run("gather", func() arrow.Array { return gatherer.Gather(refs) })
		run("concat", func() arrow.Array { return vec.Concat(chunks[:4]) })
	}
}
