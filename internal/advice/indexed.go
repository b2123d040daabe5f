package advice

import (
	"context"
	"slices"
	"time"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/workload"
)

const (
	// indexedWithin is how lately an index must have served a column's look-ups.
	indexedWithin = 24 * time.Hour
	// pointWidth is the most ranks that a range may cover to count as a look-up.
	pointWidth = 1e-3
)

// indexedIDs returns the columns whose look-ups an index serves, and whose values are about unique. Such a look-up reads
// one row group under any layout, so cuts on its column would only cost the other filters.
func (e Env) indexedIDs(ctx context.Context, table *snapshot.Snapshot, summary *workload.Summary) (ids []column.Leaf, _ error) {
	for _, l := range summary.Lookups {
		c, exists := column.Of(table.Schema.Fields(), l.Leaf)
		if !exists || !value.Orderable(c.Type) || l.Used.Sub(l.Indexed) >= indexedWithin {
			continue
		}
		sorted, err := e.Workload.Quantiles(ctx, table, c)
		if err != nil {
			return nil, err
		}
		// If each value is in k of N rows, a sample of n has about (k - 1) n² / 2N repeats. This asks for k < 1.5.
		n := float64(len(sorted))
		repeats := n - float64(len(slices.CompactFunc(sorted, func(a, b value.Value) bool { return value.Compare(a, b) == 0 })))
		if repeats < n*n/4/float64(table.Totals.LiveRows) {
			ids = append(ids, l.Leaf)
		}
	}
	return ids, nil
}

// looksUp reports whether a filter looks for a few values of one of these columns.
func looksUp(f workload.Filter, columns []column.Leaf) bool {
	return slices.ContainsFunc(f.Terms, func(t workload.Term) bool {
		wide := slices.ContainsFunc(t.Ranges, func(r workload.Range) bool { return r.High-r.Low > pointWidth })
		return slices.Contains(columns, t.Leaf) && !t.Null && !wide
	})
}
