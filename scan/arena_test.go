package scan

import (
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/budget"
	"flightd/internal/datafile"
	"flightd/internal/expr"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/testgen"
	"flightd/internal/vec"
)

// soiledArena returns an arena that is full of what another scan might have left in it.
func soiledArena(int64) *vec.Arena {
	const size = 64 << 10
	arena := new(vec.Arena)
	arena.Expect(size)
	memory := vec.Alloc[byte](arena, size)
	for i := range memory {
		memory[i] = 0xEE
	}
	arena.Reset()
	return arena
}

// everyByte returns copies of an array's buffers, with the bytes under its nulls.
func everyByte(d arrow.ArrayData) (buffers []string) {
	for i := range d.Buffers() {
		buffers = append(buffers, string(vec.Buffer(d, i)))
	}
	for _, child := range d.Children() {
		buffers = append(buffers, everyByte(child)...)
	}
	return buffers
}

func TestAnArenaLeavesNoTraceInTheRows(t *testing.T) {
	const rows = 400
	rng, st := rand.New(rand.NewPCG(1, 2)), store.NewDisk(t.TempDir())
	for id, dataType := range testgen.PlainTypes() {
		schema := snapshot.NewSchema([]snapshot.Column{
			{ID: 1, Field: arrow.Field{Name: "n", Type: arrow.PrimitiveTypes.Int32}, Physical: "n"},
			{ID: 2, Field: arrow.Field{Name: "x", Type: dataType, Nullable: true}, Physical: "x"},
		}, arrow.Metadata{})
		w, err := datafile.Create(t.Context(), st, 1, snapshot.FileID(id+1), schema.Columns)
		require.NoError(t, err)
		n := vec.NewFixed(arrow.PrimitiveTypes.Int32, nil, vec.AppendRows(nil, rows))
		require.NoError(t, w.WriteGroup(vec.Batch{Rows: rows, Columns: []arrow.Array{n, testgen.Array(rng, dataType, rows)}}))
		file, err := w.Finish()
		require.NoError(t, err)
		table := new(snapshot.Snapshot).Apply(snapshot.Edit{Definition: &snapshot.Definition{Schema: schema}, Add: []*snapshot.File{file}})

		for _, text := range []string{"n >= 0", "n % 3 = 0 AND n < 200", "x IS NULL OR n < 50"} {
			filter, err := expr.ParseFilter(text, nil, schema.Fields())
			require.NoError(t, err)
			// The first scan reads the file, and the second the cache.
			read := func(arenaFor func(int64) *vec.Arena) (got []string) {
				s, q := New(st, budget.New(1<<30), 1<<20), Query{Fields: schema.Fields(), Filter: filter, CacheLater: true}
				for range 2 {
					require.NoError(t, s.run(t.Context(), table.Files(), q, arenaFor, func(b fileBatch) error {
						got = append(got, everyByte(b.Columns[1].Data())...)
						return nil
					}))
					for s.fillOldest(t.Context()) {
					}
				}
				return got
			}
			require.Equal(t, read(func(int64) *vec.Arena { return nil }), read(soiledArena), "%s: %s", dataType, text)
		}
	}
}
