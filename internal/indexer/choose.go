package indexer

import (
	"cmp"
	"slices"
	"time"

	"flightd/internal/column"
	"flightd/internal/index"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/workload"
	"flightd/manifest"
)

// Under auto, a column gets an index when its remembered look-ups pass all three of these tests.
const (
	// They read leastWaste rows for each that they find.
	leastWaste = 1000
	// Each reads leastRows on average, which is twice the row group that it would read with an index.
	leastRows = 16 << 10
	// Together they have read the table leastScans times, which costs about as much as building the index.
	leastScans = 4

	// keepUnused is how long an index stays after it last helped a look-up.
	keepUnused = 7 * 24 * time.Hour
	// maxAuto bounds the columns that are indexed unasked.
	maxAuto = 8
)

// wanted returns the columns of a table that should have an index.
func (ix *Indexer) wanted(table *manifest.Table) []column.Column {
	if !table.Properties.IndexColumns.Auto() {
		return index.Named(table.Definition)
	}
	if table.Totals.LiveRows < leastRows {
		return nil
	}
	now := ix.now()
	return choose(table, ix.summaryOf(table.Table).LookupsAt(now), now)
}

// summaryOf returns the look-ups of a table's summary. It reads the manifest only after they have changed.
func (ix *Indexer) summaryOf(table snapshot.TableID) *workload.Summary {
	s := ix.scheduleOf(table)
	s.summaryMu.Lock()
	defer s.summaryMu.Unlock()
	if !s.summaryIsFresh.Swap(true) {
		if whole := ix.Workload.Summary(table); whole != nil {
			s.summary = &workload.Summary{Lookups: whole.Lookups, Time: whole.Time}
		}
	}
	return s.summary
}

// choose picks the columns to index under auto: first those whose index is in use, and then those that waste most.
func choose(table *manifest.Table, lookups []workload.Lookup, now time.Time) (columns []column.Column) {
	recent := func(t time.Time) bool { return now.Sub(t) < keepUnused }
	add := func(l workload.Lookup) {
		c, exists := column.Of(table.Schema.Fields(), l.Leaf)
		isKey := slices.Contains(table.ClusterBy, l.Leaf) || slices.Contains(table.PartitionBy, l.Leaf.Column)
		if _, chosen := withLeaf(columns, l.Leaf); exists && !chosen && !isKey && value.Orderable(c.Type) && len(columns) < maxAuto {
			columns = append(columns, c)
		}
	}
	slices.SortFunc(lookups, func(a, b workload.Lookup) int { return cmp.Compare(b.RowsRead, a.RowsRead) })
	for _, l := range lookups {
		if recent(l.Indexed) {
			add(l)
		}
	}
	for _, l := range lookups {
		if recent(l.Used) && l.RowsRead >= leastWaste*l.RowsMatched && l.RowsRead >= leastRows*l.Weight &&
			l.RowsRead >= leastScans*float64(table.Totals.LiveRows) {
			add(l)
		}
	}
	return columns
}
