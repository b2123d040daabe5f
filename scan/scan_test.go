package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"flightd/internal/budget"
	"flightd/internal/datafile"
	"flightd/internal/expr"
	"flightd/internal/predicate"
	"flightd/internal/snapshot"
	"flightd/internal/store"
	"flightd/internal/vec"
)

const groupRows = 1000

var schema = snapshot.NewSchema([]snapshot.Column{
	{ID: 1, Physical: "n", Field: arrow.Field{Name: "n", Type: arrow.PrimitiveTypes.Int64}},
	{ID: 2, Physical: "even", Field: arrow.Field{Name: "even", Type: arrow.PrimitiveTypes.Int64}},
}, arrow.Metadata{})

// meter counts reads, and fails those after failAfter if that is set.
type meter struct {
	store.Store
	reads     atomic.Int64
	failAfter int64
}

var errDisk = errors.New("the disk is on fire")

func (m *meter) ReadAt(ctx context.Context, path string, p []byte, offset int64) error {
	if n := m.reads.Add(1); m.failAfter > 0 && n > m.failAfter {
		return errDisk
	}
	return m.Store.ReadAt(ctx, path, p, offset)
}

// counting returns a table in which n counts the rows, and even is twice that.
func counting(t *testing.T, files, groups int) (*meter, *snapshot.Snapshot) {
	st := &meter{Store: store.NewDisk(t.TempDir())}
	edit, n := snapshot.Edit{Definition: &snapshot.Definition{Schema: schema}}, int64(0)
	for id := range files {
		w, err := datafile.Create(t.Context(), st, 1, snapshot.FileID(id+1), schema.Columns)
		require.NoError(t, err)
		for range groups {
			numbers, evens := array.NewInt64Builder(memory.DefaultAllocator), array.NewInt64Builder(memory.DefaultAllocator)
			for range groupRows {
				numbers.Append(n)
				evens.Append(2 * n)
				n++
			}
			require.NoError(t, w.WriteGroup(vec.Batch{Rows: groupRows, Columns: []arrow.Array{numbers.NewArray(), evens.NewArray()}}))
		}
		file, err := w.Finish()
		require.NoError(t, err)
		edit.Add = append(edit.Add, file)
	}
	return st, new(snapshot.Snapshot).Apply(edit)
}

func where(t *testing.T, text string) Query {
	filter, err := expr.ParseFilter(text, nil, schema.Fields())
	require.NoError(t, err)
	return Query{Fields: schema.Fields(), Filter: filter}
}

func numbers(t *testing.T, s *Scanner, table *snapshot.Snapshot, q Query) (got []int64) {
	require.NoError(t, s.Run(t.Context(), table.Files(), q, func(b vec.Batch) error {
		got = append(got, b.Columns[0].(*array.Int64).Int64Values()...)
		return nil
	}))
	return got
}

func TestReadsOnlyWhatItMust(t *testing.T) {
	st, table := counting(t, 4, 4)
	s := New(st, budget.New(1<<30), 0)
	q := where(t, "n BETWEEN 4998 AND 6001")
	e, err := s.Explain(t.Context(), table, q)
	require.NoError(t, err)
	require.Positive(t, e.BytesRead)
	require.Equal(t, Explanation{4, 1, 16, 3, 16000, 4000, 3000, e.BytesRead, 0, 0}, e)
	require.Len(t, numbers(t, s, table, q), 1004)
	// One footer; the filter's column and then the other for two groups; one read for the group that matches whole.
	require.EqualValues(t, 1+2*2+1, st.reads.Swap(0))

	require.Empty(t, numbers(t, s, table, where(t, "even = 9001")))
	require.EqualValues(t, 1, st.reads.Swap(0), "no row matches, so only the filter's column is read")

	matches, err := s.Matcher(where(t, "n >= 12000").Filter).Match(t.Context(), table.Files())
	require.NoError(t, err)
	require.EqualValues(t, 4000, matches.Rows())
	require.Zero(t, st.reads.Load(), "a file that matches whole is not read")
}

func TestPartsAreDisjointAndEven(t *testing.T) {
	st, table := counting(t, 3, 2)
	table = table.Apply(snapshot.Edit{Delete: map[snapshot.FileID]*roaring.Bitmap{1: roaring.BitmapOf(0, 857, 999, 1000, 1999)}})
	s, q := New(st, budget.New(1<<30), 1<<20), Query{Fields: schema.Fields()}
	all := numbers(t, s, table, q)
	require.Len(t, all, 5995)
	var joined []int64
	for q.Parts = 7; q.Part < q.Parts; q.Part++ {
		part := numbers(t, s, table, q)
		require.InDelta(t, 857, len(part), 4)
		joined = append(joined, part...)
	}
	require.Equal(t, all, joined)
}

func TestReadErrorIsNeverAShortResult(t *testing.T) {
	st, table := counting(t, 3, 3)
	for st.failAfter = 1; st.failAfter < 12; st.failAfter++ {
		st.reads.Store(0)
		err := New(st, budget.New(1<<30), 0).Run(t.Context(), table.Files(), Query{Fields: schema.Fields()}, func(vec.Batch) error { return nil })
		require.ErrorIs(t, err, errDisk)
	}
}

func TestLimitStopsReading(t *testing.T) {
	st, table := counting(t, 1, 4*lookahead())
	got := numbers(t, New(st, budget.New(1<<30), 0), table, Query{Fields: schema.Fields(), Limit: new(int64(3))})
	require.Equal(t, []int64{0, 1, 2}, got)
	require.LessOrEqual(t, st.reads.Load(), int64(1+lookahead()))
}

func TestFullScanLeavesTheHotSet(t *testing.T) {
	st, table := counting(t, 4, 50)
	s := New(st, budget.New(1<<30), 1<<20)
	hot := func() {
		for n := 0; n < 200_000; n += 20_000 {
			require.Len(t, numbers(t, s, table, where(t, fmt.Sprint("n = ", n))), 1)
		}
	}
	hot()
	require.Len(t, numbers(t, s, table, Query{Fields: schema.Fields()}), 200_000)
	s.chunks.CleanUp()
	st.reads.Store(0)
	hot()
	require.Zero(t, st.reads.Load())
}

func TestMatcherSeesRowsThatComeBack(t *testing.T) {
	st, table := counting(t, 1, 1)
	whole := table.File(1)
	m := New(st, budget.New(1<<30), 0).Matcher(where(t, "n < 3").Filter)
	for _, c := range []struct{ deleted, want []uint32 }{{[]uint32{1}, []uint32{0, 2}}, {[]uint32{1, 2}, []uint32{0}}, {[]uint32{0}, []uint32{1, 2}}} {
		matches, err := m.Match(t.Context(), slices.Values([]*snapshot.File{whole.Without(roaring.BitmapOf(c.deleted...))}))
		require.NoError(t, err)
		require.Equal(t, c.want, matches[1].ToArray())
	}
}

func TestADeletedRowNeitherMatchesNorCausesAnError(t *testing.T) {
	st, table := counting(t, 1, 2)
	s := New(st, budget.New(1<<30), 0)
	const failsAt1007 = "n > 1005 AND n < 1009 AND CAST(1000 - 1000 * abs(n - 1007) AS TINYINT) = 0"
	require.Error(t, s.Run(t.Context(), table.Files(), where(t, failsAt1007), func(vec.Batch) error { return nil }))

	table = table.Apply(snapshot.Edit{Delete: map[snapshot.FileID]*roaring.Bitmap{1: roaring.BitmapOf(7, 1007)}})
	keys, key := predicate.NewKeySet(1, 4, 1<<20), []predicate.Key{{Column: schema.Fields()[0].Column()}}
	values := array.NewInt64Builder(memory.DefaultAllocator)
	values.AppendValues([]int64{7, 1006, 1007, 1008}, nil)
	keys.Add([]arrow.Array{values.NewArray()})
	for filter, want := range map[string][]int64{
		failsAt1007:                    {1006, 1008},
		"n < 0 OR " + failsAt1007:      {1006, 1008},
		"even >= 0 AND " + failsAt1007: {1006, 1008},
		"n BETWEEN 1006 AND 1008":      {1006, 1008},
		"n IN (7, 1007)":               nil,
	} {
		q := where(t, filter)
		require.Equal(t, want, numbers(t, s, table, q), filter)
		matches, err := s.Matcher(keys.Filter(schema.Fields(), key, q.Filter)).MatchTable(t.Context(), table)
		require.NoError(t, err, filter)
		require.EqualValues(t, len(want), matches.Rows(), "as a merge's keys: %s", filter)
	}
}
