package workload

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/require"

	"flightd/internal/column"
)

var (
	start  = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	fields = []column.Field{{ID: 1, Type: arrow.PrimitiveTypes.Int64}, {ID: 2, Type: arrow.PrimitiveTypes.Int64}}
)

// on summarizes so many filters, each on one of the columns in turn.
func on(count int, at time.Time, columns ...int32) *Summary {
	s := &Summary{Count: int64(count), Volume: float64(count), Time: at}
	for i := range min(count, MaxFilters) {
		s.Filters = append(s.Filters, Filter{Weight: 1, Terms: []Term{{Leaf: column.Leaf{Column: columns[i%len(columns)]}}}})
	}
	return s
}

func shareOf(s *Summary, id int32) (share float64) {
	for _, shape := range Shapes(s.At(fields, 1)) {
		if shape.Terms[0].Leaf.Column == id {
			share += shape.Weight
		}
	}
	return share
}

func TestOldFiltersFade(t *testing.T) {
	old := on(1000, start, 1)
	require.InDelta(t, 0.5, shareOf(on(10, start, 1).Merge(on(10, start, 2)), 1), 0.01)
	require.Less(t, shareOf(old.Merge(on(2000, start, 2)), 1), 0.03, "behind later filters")
	require.Less(t, shareOf(old.Merge(on(10, start.AddDate(0, 4, 0), 2)), 1), 0.01, "with time")
	require.Greater(t, shareOf(on(1e7, start, 1).Merge(on(1e4, start, 2)), 1), 0.99, "but not behind a burst in a busy table")

	s := old
	for range 200 {
		s = s.Merge(on(10, start, 2))
	}
	require.InDelta(t, shareOf(old.Merge(on(2000, start, 2)), 1), shareOf(s, 1), 0.02, "a few at a time, as all at once")
	require.EqualValues(t, 3000, s.Count)
}

func TestASteadyMixKeepsItsShares(t *testing.T) {
	var s *Summary
	for range 100 {
		s = s.Merge(on(100, start, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2))
	}
	require.InDelta(t, 0.1, shareOf(s, 2), 0.02)
}

func TestASummaryIsBounded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var s *Summary
	for round := range 40 {
		later := on(1+random.IntN(2000), start.Add(time.Duration(round)*time.Hour), 1)
		for i := range later.Filters {
			later.Filters[i].Terms = make([]Term, 1+random.IntN(8))
			for j := range later.Filters[i].Terms {
				later.Filters[i].Terms[j] = Term{Leaf: column.Leaf{Column: int32(j), Node: -random.Int64()}, Ranges: make([]Range, random.IntN(1+round%17))}
			}
			later.Lookups = append(later.Lookups, Lookup{Leaf: column.Leaf{Column: random.Int32N(100)}, Weight: 1})
		}
		s = s.Merge(later.Bounded())
		encoded, err := cbor.Marshal(s)
		require.NoError(t, err)
		require.Less(t, len(encoded), 128<<10)
		require.NotEmpty(t, s.Filters)
		require.LessOrEqual(t, len(s.Lookups), MaxLookups)
	}
}

func TestRecentRangesMoveOnAndDroppedColumnsGo(t *testing.T) {
	top := []Range{{Low: 0.5, High: 1}}
	terms := []Term{{Leaf: column.Leaf{Column: 1}, Ranges: top, Recent: true}, {Leaf: column.Leaf{Column: 2}, Ranges: top}}
	gone := Term{Leaf: column.Leaf{Column: 3}}
	s := &Summary{Filters: []Filter{{Terms: append(terms, gone), Weight: 3, Rows: 100}, {Terms: []Term{gone}, Weight: 1}}}
	moved := Term{Leaf: terms[0].Leaf, Ranges: []Range{{Low: 0.75, High: 1}}, Recent: true}
	require.Equal(t, []Filter{{Terms: []Term{moved, terms[1]}, Weight: 1, Rows: 200}}, s.At(fields, 200))
	require.Equal(t, terms, s.At(fields, 100)[0].Terms)
}

func TestLookupsAddUpAndFade(t *testing.T) {
	week := start.Add(halfLife)
	s := (&Summary{Time: start, Lookups: []Lookup{{Weight: 8, RowsRead: 80, Used: start, Indexed: start}}}).
		Merge(&Summary{Time: week, Lookups: []Lookup{{Weight: 2, RowsRead: 20, Used: week}}})
	require.Equal(t, []Lookup{{Weight: 3, RowsRead: 30, Used: week, Indexed: start}}, s.LookupsAt(week.Add(halfLife)))
}
