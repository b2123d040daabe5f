package vec_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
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

// BenchmarkTakeStrings has strings on both sides of ShortString, and rows both scattered and in runs.
func BenchmarkTakeStrings(b *testing.B) {
	const n, runRows = 8192, 32
	rng := rand.New(rand.NewPCG(1, 1))
	scattered, runs := make([]int32, n/2), make([]int32, n/2)
	for i := range scattered {
		scattered[i], runs[i] = rng.Int32N(n), int32(i+i/runRows*runRows)
	}
	for _, longest := range []int{vec.ShortString, 4 * vec.ShortString} {
		values := make([]string, n)
		for i := range values {
			values[i] = strings.Repeat("x", rng.IntN(longest+1))
		}
		a := textsOf(values)
		for name, rows := range map[string][]int32{"scattered": scattered, "runs": runs} {
			b.Run(fmt.Sprint(name, "/", longest), func(b *testing.B) {
				for b.Loop() {
					vec.Taker(rows)(a)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(rows)), "ns/row")
			})
		}
	}
}

// BenchmarkDictionary ends with so many distinct values that the search gives up.
func BenchmarkDictionary(b *testing.B) {
	const n = 8192
	rng := rand.New(rand.NewPCG(1, 1))
	for _, distinct := range []int64{20, 1000, 1e9} {
		words, short, long := make([]int64, n), make([]string, n), make([]string, n)
		for i := range words {
			words[i] = rng.Int64N(distinct)
			short[i], long[i] = fmt.Sprint("region-", words[i]), fmt.Sprint("https://example.org/catalogue/items/", words[i])
		}
		var d vec.Dictionary
		var arena vec.Arena
		shortTexts, longTexts := textsOf(short), textsOf(long)
		for name, find := range map[string]func(){
			"words": func() { vec.FindWords(&d, words, n) },
			"short": func() { d.FindStrings(&arena, shortTexts) },
			"long":  func() { d.FindStrings(&arena, longTexts) },
		} {
			b.Run(fmt.Sprint(name, "/", distinct), func(b *testing.B) {
				for b.Loop() {
					find()
					arena.Reset()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/row")
			})
		}
	}
}
