package query

import (
	"context"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"flightd/internal/vec"
)

func TestSliceCountsAcrossBatchesAndReadsNoFurther(t *testing.T) {
	batches, all := [][]int64{{0, 1}, {}, {2}, {3, 4, 5}}, []int64{0, 1, 2, 3, 4, 5}
	for offset := range int64(8) {
		for limit := range int64(8) {
			var read int64
			rows := Rows{int64(len(all)), func(_ context.Context, emit func(vec.Batch) error) error {
				for _, values := range batches {
					require.Less(t, read, offset+limit)
					read += int64(len(values))
					column := vec.NewFixed(arrow.PrimitiveTypes.Int64, nil, values)
					if err := emit(vec.Batch{Rows: len(values), Columns: []arrow.Array{column}}); err != nil {
						return err
					}
				}
				return nil
			}}.Slice(offset, &limit)
			got := []int64{}
			require.NoError(t, rows.Each(t.Context(), func(b vec.Batch) error {
				got = append(got, vec.Values[int64](b.Columns[0].Data())...)
				return nil
			}))
			require.Equal(t, all[min(offset, 6):min(offset+limit, 6)], got)
			require.EqualValues(t, len(got), rows.Count)
		}
	}
}
