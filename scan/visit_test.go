package scan

import (
	"sync/atomic"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"flightd/internal/budget"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/skip"
)

func TestVisitOffersStatisticsOfWholeLiveRows(t *testing.T) {
	st, table := counting(t, 4, 4)
	table = table.Apply(snapshot.Edit{Delete: map[snapshot.FileID]*roaring.Bitmap{3: roaring.BitmapOf(1500)}})
	for _, c := range []struct {
		readAll bool
		// The rows and row groups from statistics, and the files and row groups read.
		want []int64
	}{{false, []int64{9000, 9, 3, 3}}, {true, []int64{0, 0, 4, 16}}} {
		q := where(t, "n BETWEEN 2500 AND 13499")
		q.RowCounts, q.ReadAll = new(RowCounts), c.readAll
		var rows atomic.Int64
		require.NoError(t, New(st, budget.New(1<<30), 0).Visit(t.Context(), table, q, Visitor{
			Summary: func(s *skip.Stats) bool { rows.Add(s.Rows); return true },
			Rows:    func(_ *vec.Arena, b vec.Columns) error { rows.Add(int64(b.Rows)); return nil },
		}))
		require.EqualValues(t, 10999, rows.Load())
		n := q.RowCounts
		require.Equal(t, c.want, []int64{n.Summarized.Load(), n.GroupsSummarized.Load(), n.FilesRead.Load(), n.GroupsRead.Load()})
	}
}
