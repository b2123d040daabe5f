package datafile

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/vec"
)

func TestDecodedSizesAreKnownBeforeReading(t *testing.T) {
	columns := []snapshot.Column{
		{ID: 1, Physical: "n", Field: arrow.Field{Name: "n", Type: arrow.PrimitiveTypes.Int64}},
		{ID: 2, Physical: "text", Field: arrow.Field{Name: "text", Type: arrow.BinaryTypes.String}},
		{ID: 3, Physical: "list", Field: arrow.Field{Name: "list", Type: arrow.ListOf(arrow.BinaryTypes.String)}},
	}
	st := store.NewDisk(t.TempDir())
	w, err := Create(t.Context(), st, 1, 1, columns)
	require.NoError(t, err)
	for _, size := range []int{1, 10_000, 1} {
		text := array.NewStringBuilder(memory.DefaultAllocator)
		list := array.NewBuilder(memory.DefaultAllocator, columns[2].Plain().Type).(*array.ListBuilder)
		values := slices.Repeat([]string{strings.Repeat("x", size)}, 100)
		text.AppendValues(values, nil)
		for range values {
			list.Append(true)
			list.ValueBuilder().(*array.StringBuilder).AppendValues(values[:2], nil)
		}
		numbers := vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, make([]int64, 100))
		require.NoError(t, w.WriteGroup(vec.Batch{Rows: 100, Columns: []arrow.Array{numbers, text.NewArray(), list.NewArray()}}))
	}
	f, err := w.Finish()
	require.NoError(t, err)
	r, err := Open(t.Context(), st, f)
	require.NoError(t, err)

	// An index of format 1 may end before the sizes.
	sizeless := &Reader{byID: r.byID}
	data, err := r.index.marshal()
	require.NoError(t, err)
	for _, c := range r.index.chunks {
		data = data[:len(data)-len(appendUints(nil, int(c.plainBytes)))]
	}
	require.NoError(t, sizeless.index.unmarshal(data))

	for group := range r.Groups() {
		for _, col := range columns {
			fields := []column.Field{col.Plain()}
			arrays, err := r.Read(t.Context(), group, fields, Options{})
			require.NoError(t, err)
			require.Equal(t, vec.Bytes(arrays[0]), r.PlainBytes(f, group, fields))
			require.GreaterOrEqual(t, sizeless.PlainBytes(f, group, fields), vec.Bytes(arrays[0]))
			require.LessOrEqual(t, sizeless.PlainBytes(f, group, fields), f.PlainBytes)
		}
	}
}
