package inspect

import (
	"slices"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/workload"
)

// maxShapes is how many kinds of filter a report lists.
const maxShapes = 10

// Learned says what a table's filters are, and what its layout does for them.
type Learned struct {
	// Filters counts all that were recorded.
	Filters int64 `json:"filters"`
	// Kinds groups them by their columns, with the most frequent first.
	Kinds []FilterKind `json:"kinds"`
}

// FilterKind is the filters that test the same columns.
type FilterKind struct {
	Columns []string `json:"columns"`
	// Weight is their share of all filters, in which old ones count less.
	Weight float64 `json:"weight"`
	// Recent says that most of them are about the newest dates or times.
	Recent bool `json:"recent"`
}

// learned is nil unless the table is clustered by AUTO. It reads no data file.
func (svc *Service) learned(s *snapshot.Snapshot) *Learned {
	if !s.ClusterByAuto {
		return nil
	}
	l, summary := &Learned{Kinds: []FilterKind{}}, svc.Workload.Summary(s.Table)
	if summary != nil {
		l.Filters = summary.Count
	}
	filters := summary.At(s.Schema.Fields(), s.Totals.LiveRows)
	shapes := workload.Shapes(filters)
	for _, shape := range shapes[:min(len(shapes), maxShapes)] {
		l.Kinds = append(l.Kinds, kindOf(s, filters, shape))
	}
	return l
}

func kindOf(s *snapshot.Snapshot, filters []workload.Filter, shape workload.Shape) FilterKind {
	kind, recent := FilterKind{Weight: shape.Weight}, 0.0
	for _, t := range shape.Terms {
		c, _ := column.Of(s.Schema.Fields(), t.Leaf) // Summary.At has left out dropped columns.
		kind.Columns = append(kind.Columns, c.Name)
	}
	for _, i := range shape.Filters {
		if slices.ContainsFunc(filters[i].Terms, func(t workload.Term) bool { return t.Recent }) {
			recent += filters[i].Weight
		}
	}
	kind.Recent = recent > shape.Weight/2
	return kind
}
