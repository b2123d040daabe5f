package ingest

import (
	"context"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/conform"
	"flightd/internal/conform/evolve"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/vec"
)

func TestWaitingRowsKeepOnlyAMessageThatTheyFill(t *testing.T) {
	const count = 1000
	sent := arrow.NewSchema([]arrow.Field{{Name: "x", Type: arrow.PrimitiveTypes.Int64}}, nil)
	schema, err := evolve.NewSchema(sent, func() int32 { return 1 })
	require.NoError(t, err)
	for words, kept := range map[int]bool{count: true, 100 * count: false} {
		env := Env{store.NewDisk(t.TempDir()), budget.New(1 << 30), func(context.Context, snapshot.TableID) (snapshot.FileID, error) { return 1, nil }}
		w, err := newStreamWriter(t.Context(), env, 1, schema, sent, conform.Options{})
		require.NoError(t, err)
		message, recycled := slices.Repeat([]int64{7}, words), 0
		record := array.NewRecordBatch(sent, []arrow.Array{vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, message[:count])}, count)
		files, _, err := w.write(t.Context(), vec.Stream{Schema: sent, Each: func(yield func(arrow.RecordBatch) error) error {
			return yield(vec.Recyclable{RecordBatch: record, Memory: vec.Raw(message), Recycle: func() {
				clear(message)
				recycled++
				stored, err := env.Store.List(t.Context(), ".")
				if err != nil || kept != (len(stored) > 0) {
					t.Errorf("a message of %d words was recycled with %d files begun: %v", words, len(stored), err)
				}
			}})
		}}, nil)
		require.NoError(t, err)
		require.Equal(t, 1, recycled)
		require.EqualValues(t, 7, files[0].Stats.Of(column.Leaf{Column: 1}).Min.Float())
	}
}
