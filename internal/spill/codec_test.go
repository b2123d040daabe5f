package spill

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/testgen"
	"flightd/internal/vec"
)

func TestPiecesComeBackEqual(t *testing.T) {
	rng, types := rand.New(rand.NewPCG(1, 2)), testgen.PlainTypes()
	var encoder Encoder
	var arena vec.Arena
	for _, rows := range []int{300, 1, 2, 7, 64, 300} {
		var pieces []segment
		var parts []vec.Batch
		for range 1 + rng.IntN(5) {
			b := vec.Batch{Rows: rows, Columns: make([]arrow.Array, len(types))}
			for i, dtype := range types {
				b.Columns[i] = testgen.Array(rng, dtype, rows)
			}
			from := rng.IntN(rows)
			to := from + 1 + rng.IntN(rows-from)
			pieces = append(pieces, segment{&cursor{bytes.Clone(encoder.encode(b, from, to))}, to - from})
			parts = append(parts, b.Slice(from, to))
		}
		require.Equal(t, testgen.Rows(vec.ConcatBatches(parts).Columns), testgen.Rows(decodePieces(&arena, types, pieces).Columns))
		for _, p := range pieces {
			require.Empty(t, p.rest)
		}
		arena.Reset()
	}
}

func BenchmarkPieces(b *testing.B) {
	const rows, pieceRows = 8192, 128
	rng := rand.New(rand.NewPCG(1, 2))
	for _, dtype := range []arrow.DataType{
		arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64, &arrow.Decimal128Type{Precision: 10, Scale: 2}, arrow.BinaryTypes.String,
	} {
		batch := vec.Batch{Rows: rows, Columns: []arrow.Array{testgen.Array(rng, dtype, rows)}}
		var encoder Encoder
		var arena vec.Arena
		encoded, pieces := make([][]byte, rows/pieceRows), make([]segment, rows/pieceRows)
		encode := func() {
			for i := range encoded {
				encoded[i] = append(encoded[i][:0], encoder.encode(batch, i*pieceRows, (i+1)*pieceRows)...)
			}
		}
		decode := func() {
			for i := range pieces {
				pieces[i] = segment{&cursor{encoded[i]}, pieceRows}
			}
			decodePieces(&arena, []arrow.DataType{dtype}, pieces)
			arena.Reset()
		}
		encode()
		for name, step := range map[string]func(){"encode": encode, "decode": decode} {
			b.Run(name+"/"+dtype.Name(), func(b *testing.B) {
				for b.Loop() {
					step()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
			})
		}
	}
}
