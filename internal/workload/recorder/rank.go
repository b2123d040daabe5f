package recorder

import (
	"context"
	"slices"
	"sort"
	"time"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/workload"
	"flightd/skip"
)

const (
	// maxColumns bounds the columns that one ranking samples. It takes those that are tested most.
	maxColumns = 16
	// recentRank is the rank that a range of dates or times must reach to be about the newest rows.
	recentRank = 0.75
)

// rankPending moves a table's pending filters to its unsaved summary.
func (r *Recorder) rankPending(ctx context.Context, id snapshot.TableID) error {
	r.mu.Lock()
	t := r.tables[id]
	r.mu.Unlock()
	if t == nil {
		return nil
	}
	t.ranking.Lock()
	defer t.ranking.Unlock()
	pin := r.manifest.PinAll()
	head := pin.Catalog.ByID(id)
	if head != nil {
		defer r.manifest.PinAgain(head.Snapshot).Release()
	}
	pin.Release()

	var taken pending
	r.mu.Lock()
	if head != nil && r.tables[id] == t {
		taken, t.pending = t.pending, pending{}
		r.bytes -= taken.bytes
	}
	r.mu.Unlock()
	if taken.count == 0 {
		return nil
	}
	start := time.Now()
	defer r.spend(start)
	filters, err := r.rank(ctx, head.Snapshot, taken.sample)
	summary := workload.Summary{Filters: filters, Count: taken.count, Volume: float64(taken.count), Time: start}.Bounded()

	r.mu.Lock()
	defer r.mu.Unlock()
	if t = r.use(id, time.Now()); err == nil {
		t.nextRank = t.used.Add(min(restFactor*t.used.Sub(start), longestDelay*r.interval))
		r.addUnsaved(t, summary)
	} else if t.nextRank = t.used.Add(manualDelay * r.interval); t.used.Sub(taken.since) < longestDelay*r.interval && taken.count > t.pending.count {
		r.bytes += taken.bytes - t.pending.bytes
		t.pending = taken
	}
	return err
}

// rank returns the filters with ranks among the table's rows. The alternatives of an OR become a filter each, as a
// scan reads what each of them needs.
func (r *Recorder) rank(ctx context.Context, table *snapshot.Snapshot, sample []observed) ([]workload.Filter, error) {
	type use struct {
		term
		table  *snapshot.Snapshot
		filter int
	}
	var filters []workload.Filter
	var leaves []column.Leaf
	uses := map[column.Leaf][]use{}
	for _, o := range sample {
		for _, terms := range o.alternatives {
			for _, t := range terms {
				if uses[t.leaf] == nil {
					leaves = append(leaves, t.leaf)
				}
				uses[t.leaf] = append(uses[t.leaf], use{t, o.table, len(filters)})
			}
			filters = append(filters, workload.Filter{Weight: 1, Rows: o.table.Totals.LiveRows})
		}
	}
	slices.SortStableFunc(leaves, func(a, b column.Leaf) int { return len(uses[b]) - len(uses[a]) })
	for _, leaf := range leaves[:min(len(leaves), maxColumns)] {
		c, exists := column.Of(table.Schema.Fields(), leaf)
		if !exists || !value.Orderable(c.Type) {
			continue
		}
		values, err := r.Quantiles(ctx, table, c)
		if err != nil {
			return nil, err
		}
		rises, newest := value.KindOf(c.Type).Family() == value.KindTimestamp, map[*snapshot.Snapshot]int{}
		for _, u := range uses[leaf] {
			among := values
			if rises { // Newer rows may have come since the filter did. It meant those that were the newest then.
				if _, known := newest[u.table]; !known {
					newest[u.table] = countUpToMax(values, u.table, leaf)
				}
				among = values[:newest[u.table]]
			}
			if len(among) > 0 {
				filters[u.filter].Terms = append(filters[u.filter].Terms, u.ranked(among, rises))
			}
		}
	}
	for _, f := range filters {
		slices.SortFunc(f.Terms, func(a, b workload.Term) int { return workload.CompareShapes([]workload.Term{a}, []workload.Term{b}) })
	}
	return slices.DeleteFunc(filters, func(f workload.Filter) bool { return len(f.Terms) == 0 }), nil
}

// countUpToMax counts the sorted values that are at most the greatest of a column in a table.
func countUpToMax(sorted []value.Value, table *snapshot.Snapshot, leaf column.Leaf) int {
	var greatest value.Value
	note := func(stats *skip.Stats) bool {
		if v := stats.Of(leaf).Max; value.Compare(v, greatest) > 0 {
			greatest = v
		}
		return true
	}
	for file := range table.FilesUnless(note) {
		note(file.Stats)
	}
	return sort.Search(len(sorted), func(i int) bool { return value.Compare(sorted[i], greatest) > 0 })
}

// ranked returns the term with its bounds as ranks among some sorted values.
func (t term) ranked(sorted []value.Value, rises bool) workload.Term {
	rank := func(bound value.Value) float32 {
		below, _ := slices.BinarySearchFunc(sorted, bound, value.Compare) // NULL is below every value.
		return float32(below) / float32(len(sorted))
	}
	ranked := workload.Term{Leaf: t.leaf, Null: t.null}
	for bounds := range slices.Chunk(t.bounds, 2) {
		r := workload.Range{Low: rank(bounds[0]), High: 1}
		if !bounds[1].IsNull() {
			r.High = rank(bounds[1])
		}
		if last := len(ranked.Ranges) - 1; last >= 0 && r.Low <= ranked.Ranges[last].High {
			ranked.Ranges[last].High = r.High
		} else {
			ranked.Ranges = append(ranked.Ranges, r)
		}
	}
	if n := len(ranked.Ranges); rises && n > 0 {
		ranked.Recent = ranked.Ranges[0].Low > 0 && ranked.Ranges[n-1].High >= recentRank
	}
	return ranked
}
