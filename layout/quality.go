package layout

import (
	"cmp"
	"slices"
	"sort"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/skip"
)

// Report says how well a table is clustered.
type Report struct {
	Columns []ColumnReport `json:"columns"`
	// UnclusteredBytes is the size of the files that are not clustered by the present keys.
	UnclusteredBytes int64 `json:"unclustered_bytes"`
	DeletedRows      int64 `json:"deleted_rows"`
	// Recommended is "none", "optimize" or "full".
	Recommended string `json:"recommended"`
}

// ColumnReport says how well a filter on one column skips. A value's depth is the number of files
// whose range holds it. The metrics are nil where Status is "no_stats" and not "ok".
type ColumnReport struct {
	ColumnName            string   `json:"column_name"`
	Status                string   `json:"status"`
	NumFiles              int      `json:"num_files"`
	NumFilesWithStats     int      `json:"num_files_with_stats"`
	AvgCoveragePct        *float64 `json:"avg_coverage_pct"`
	AvgDepth              *float64 `json:"avg_depth"`
	MaxDepth              *int     `json:"max_depth"`
	OverlapRatio          *float64 `json:"overlap_ratio"`
	SkippingEffectiveness *float64 `json:"skipping_effectiveness"`
	IdealDepth            *float64 `json:"ideal_depth"`
}

// Quality scores columns over boxes: the Stats of some of the snapshot's files, or those of
// their row groups. Its time is n log n in the number of boxes and files.
func Quality(s *snapshot.Snapshot, columns []column.Column, boxes []*skip.Stats) Report {
	request := Request{Properties: s.Properties, Learning: LastLearning(s)}
	p := newPlanner(s, request)
	report := Report{Columns: make([]ColumnReport, len(columns)), DeletedRows: s.Totals.DeletedRows}
	outdated := false
	for f := range s.Files() {
		if !p.current(f) {
			report.UnclusteredBytes += f.Bytes
			outdated = outdated || f.Cluster != nil
		}
	}
	report.Recommended = recommend(s, request, outdated && len(p.keys) > 0)
	forecast := newForecast(p, s, boxes)
	for i, column := range columns {
		report.Columns[i] = score(column, boxes, forecast)
	}
	return report
}

// Depths returns the AvgDepth over files of each clustering key that has bounds, by name.
func Depths(s *snapshot.Snapshot) map[string]float64 {
	var boxes []*skip.Stats
	for f := range s.Files() {
		boxes = append(boxes, f.Stats)
	}
	depths := map[string]float64{}
	for _, key := range Keys(s) {
		if r := rangesOf(boxes, key.Leaf); len(r.own) > 0 {
			depths[key.Name] = r.meanDepth()
		}
	}
	return depths
}

func recommend(s *snapshot.Snapshot, r Request, otherKeys bool) string {
	reclustering := r
	reclustering.Properties.AutoRecluster = true
	switch {
	case otherKeys:
		return "full"
	case len(Pick(s, r).Bins) > 0:
		return "optimize"
	case !s.Properties.AutoRecluster && len(Pick(s, reclustering).Bins) > 0:
		return "full"
	}
	return "none"
}

func score(column column.Column, boxes []*skip.Stats, forecast *forecast) ColumnReport {
	r := rangesOf(boxes, column.Leaf)
	all, n := len(boxes), len(r.own)
	report := ColumnReport{ColumnName: column.Name, Status: "no_stats", NumFiles: all, NumFilesWithStats: n}
	if n == 0 {
		return report
	}
	depth := r.meanDepth()
	overlap, skipping := 0.0, 1.0
	if n > 1 {
		overlap = (depth - 1) / float64(n-1)
	}
	if all > 1 {
		// A box of nulls and NaNs has no bounds, but its statistics are usable: filters skip it.
		skipping = (float64(all-r.unusable) - depth) / float64(all-1)
	}
	report.Status = "ok"
	report.AvgCoveragePct, report.AvgDepth, report.MaxDepth = new(100*r.coverage()), &depth, new(r.maxDepth())
	report.OverlapRatio, report.SkippingEffectiveness = &overlap, &skipping
	report.IdealDepth = new(forecast.depth(column.Leaf))
	return report
}

// ranges holds one column's bounds in some boxes.
type ranges struct {
	own []skip.Bounds
	// lows and highs are each sorted.
	lows, highs []value.Value
	// unusable counts the boxes that hold values but lack a bound.
	unusable int
}

func rangesOf(boxes []*skip.Stats, leaf column.Leaf) *ranges {
	r := new(ranges)
	for _, box := range boxes {
		if b := box.Of(leaf); !b.Min.IsNull() && !b.Max.IsNull() {
			r.own, r.lows, r.highs = append(r.own, b), append(r.lows, b.Min), append(r.highs, b.Max)
		} else if b.Nulls+b.NaNs < box.Rows {
			r.unusable++
		}
	}
	slices.SortFunc(r.lows, value.Compare)
	slices.SortFunc(r.highs, value.Compare)
	return r
}

// depth counts the ranges that hold a point, given a comparison of any value with that point.
func (r *ranges) depth(compare func(value.Value) int) int {
	begun := sort.Search(len(r.lows), func(i int) bool { return compare(r.lows[i]) > 0 })
	ended := sort.Search(len(r.highs), func(i int) bool { return compare(r.highs[i]) >= 0 })
	return begun - ended
}

func (r *ranges) maxDepth() (deepest int) {
	ended := 0
	for i, low := range r.lows {
		for value.Compare(r.highs[ended], low) < 0 {
			ended++
		}
		deepest = max(deepest, i+1-ended)
	}
	return deepest
}

// meanDepth returns the mean depth of the ranges' midpoints.
func (r *ranges) meanDepth() float64 {
	total := 0
	for _, b := range r.own {
		number := value.Numbering(b.Min, b.Max)
		low, high := number(b.Min), number(b.Max)
		middle := low/2 + high/2
		if middle <= low || middle >= high { // A float64 cannot tell the ends apart.
			total += r.depth(func(v value.Value) int { return value.Compare(v, b.Min) })
			continue
		}
		total += r.depth(func(v value.Value) int {
			switch {
			case value.Compare(v, b.Min) <= 0:
				return -1
			case value.Compare(v, b.Max) >= 0:
				return 1
			}
			return cmp.Compare(number(v), middle)
		})
	}
	return float64(total) / float64(len(r.own))
}

// coverage returns the mean share of the column's range that a box spans.
func (r *ranges) coverage() float64 {
	low, high := r.lows[0], r.highs[len(r.highs)-1]
	number := value.Numbering(low, high)
	whole := number(high)/2 - number(low)/2
	if whole == 0 {
		return 1
	}
	var total float64
	for _, b := range r.own {
		total += (number(b.Max)/2 - number(b.Min)/2) / whole
	}
	return total / float64(len(r.own))
}
