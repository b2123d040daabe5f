package scan

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/budget"
	"flightd/internal/datafile"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/vec"
)

func BenchmarkTop(b *testing.B) {
	const groups, rows = 100, 1024
	rng, st := rand.New(rand.NewPCG(1, 0)), store.NewDisk(b.TempDir())
	columns := columnsOfTypes(slices.Repeat([]arrow.DataType{arrow.PrimitiveTypes.Int64}, 8))
	w, err := datafile.Create(b.Context(), st, 1, 1, columns)
	require.NoError(b, err)
	for group := range int64(groups) {
		batch := vec.Batch{Rows: rows}
		for c := range columns {
			values := make([]int64, rows)
			for i := range values {
				values[i] = rng.Int64N(1<<20) + group<<20*int64(vec.Bit(c == 0))
			}
			batch.Columns = append(batch.Columns, vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, values))
		}
		require.NoError(b, w.WriteGroup(batch))
	}
	file, err := w.Finish()
	require.NoError(b, err)
	definition := &snapshot.Definition{Schema: snapshot.NewSchema(columns, arrow.Metadata{})}
	table := new(snapshot.Snapshot).Apply(snapshot.Edit{Definition: definition, Add: []*snapshot.File{file}})
	s, q := New(st, budget.New(1<<30), 1<<28), Query{Fields: table.Schema.Fields(), Limit: new(int64(100))}
	for key, name := range []string{"clustered", "scattered"} {
		order := []Order{{Column: q.Fields[key].Column(), Descending: true}, {Column: q.Fields[2].Column()}}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, s.Top(b.Context(), table, q, order, func(vec.Batch) error { return nil }))
			}
		})
	}
}
