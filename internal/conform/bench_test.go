package conform_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/conform"
	"flightd/internal/conform/evolve"
	"flightd/internal/conform/present"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
)

func BenchmarkColumn(b *testing.B) {
	const n = 8192
	rng := rand.New(rand.NewPCG(1, 1))
	words, cents := make([]string, n), make([][2]int64, n)
	for i := range words {
		words[i], cents[i][0] = fmt.Sprint("region-", rng.IntN(100)), rng.Int64N(1e6)
	}
	strings, decimals := stringsOf(nil, words...), fixed("decimal(12,2)", cents...)
	for _, c := range []struct {
		declared arrow.DataType
		plain    arrow.Array
	}{
		{number.Int64, fixed("int64", make([]int64, n)...)}, {decimals.DataType(), decimals},
		{text, strings}, {arrow.BinaryTypes.LargeString, strings}, {arrow.BinaryTypes.StringView, strings},
		{&arrow.DictionaryType{IndexType: number.Int8, ValueType: text}, strings},
	} {
		run := func(name string, step func()) {
			b.Run(name+"/"+c.declared.Name(), func(b *testing.B) {
				for b.Loop() {
					step()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/row")
			})
		}
		tb := table{schema: snapshot.NewSchema(nil, arrow.Metadata{})}
		tb.schema = must(evolve.AddColumns(tb.schema, []arrow.Field{field("x", c.declared)}, tb.newID))
		must(0, tb.put(batch("x", c.plain)))
		sent, records := tb.scan()
		in, p := must(conform.NewConverter(tb.schema, sent, conform.Options{})), present.New(tb.schema.Columns, tb.schema)
		run("convert", func() { must(in.Convert(records[0])) })
		run("present", func() { presented(p, vec.Batch{Rows: n, Columns: []arrow.Array{c.plain}}) })
	}
}
