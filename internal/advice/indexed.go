package advice

import (
	"slices"
	"time"

	"flightd/internal/workload"
)

const (
	// An index serves a column's look-ups better than any cut if it has done so within indexedWithin, and they find at
	// most fewMatches rows on average. Each such row costs a row group, wherever it lies.
	indexedWithin = 24 * time.Hour
	fewMatches    = 4
	// pointWidth is the most ranks that a range may cover to count as a look-up.
	pointWidth = 1e-3
)

// indexed reports whether a filter is a look-up that an index serves. Cuts on its column would only cost the others.
func indexed(f workload.Filter, summary *workload.Summary) bool {
	return slices.ContainsFunc(f.Terms, func(t workload.Term) bool {
		if t.Null || slices.ContainsFunc(t.Ranges, func(r workload.Range) bool { return r.High-r.Low > pointWidth }) {
			return false
		}
		return slices.ContainsFunc(summary.Lookups, func(l workload.Lookup) bool {
			return l.Leaf == t.Leaf && l.Used.Sub(l.Indexed) < indexedWithin && l.RowsMatched <= fewMatches*l.Weight
		})
	})
}
