package inspect

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"flightd/internal/advice"
	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/internal/workload"
	"flightd/layout"
)

// maxKinds is how many kinds of filter a report lists.
const maxKinds = 10

// Learned says what a table's filters are, and what its layout does for them.
type Learned struct {
	// Filters counts all that were recorded.
	Filters int64 `json:"filters"`
	// Kinds groups them by their columns, with the most frequent first.
	Kinds []FilterKind `json:"kinds"`
	// LastFit is what the latest large rewrite under AUTO was predicted to do, for the filters of its time.
	LastFit *Change `json:"last_fit"`
	// NextFit is what OPTIMIZE FULL under AUTO would do now, by the keys NextKeys. It takes a sample to tell.
	NextFit  *Change  `json:"next_fit,omitempty"`
	NextKeys []string `json:"next_keys,omitempty"`
}

// Change is the mean share of a table's rows that filters read, before and after a rewrite.
type Change struct {
	Before float64 `json:"before"`
	After  float64 `json:"after"`
}

func (c Change) String() string {
	return fmt.Sprintf("%s of the rows before and %s after", Percent(c.Before), Percent(c.After))
}

// FilterKind is the filters that test the same columns.
type FilterKind struct {
	Columns []string `json:"columns"`
	// Weight is their share of all filters, in which old ones count less.
	Weight float64 `json:"weight"`
	// Recent says that most of them are about the newest dates or times.
	Recent  bool    `json:"recent"`
	NextFit *Change `json:"next_fit,omitempty"`
}

func (k FilterKind) String() string {
	if k.Recent {
		return strings.Join(k.Columns, " and ") + " (recent)"
	}
	return strings.Join(k.Columns, " and ")
}

// learned is nil unless the table is clustered by AUTO. It reads no data file.
func (svc *Service) learned(s *snapshot.Snapshot) *Learned {
	if !s.ClusterByAuto {
		return nil
	}
	return explain(s, svc.Workload.Summary(s.Table), nil)
}

// predict is learned for any pinned table, with the latest filters and the next fit. If the filters give a model of the
// table, it also passes that to use.
func (svc *Service) predict(ctx context.Context, s *snapshot.Snapshot, use func(*advice.Model) error) (*Learned, error) {
	summary, err := svc.Workload.Refresh(ctx, s)
	if err != nil {
		return nil, err
	}
	model, err := advice.Env{Scanner: svc.Scanner, Workload: svc.Workload, Memory: svc.Memory}.Load(ctx, s, summary)
	if model == nil {
		return explain(s, summary, nil), err
	}
	defer model.Close()
	return explain(s, summary, model), use(model)
}

// explain leaves the next fit out if there is no model.
func explain(s *snapshot.Snapshot, summary *workload.Summary, model *advice.Model) *Learned {
	l := &Learned{Kinds: []FilterKind{}}
	if summary != nil {
		l.Filters = summary.Count
	}
	if before, after, ok := layout.LastFit(s); ok {
		l.LastFit = &Change{before, after}
	}
	var before, after advice.Prediction
	if model != nil {
		before, after = model.Present(), model.Fit()
		l.NextFit, l.NextKeys = &Change{before.Share, after.Share}, column.Names(model.Columns())
	}
	filters := summary.At(s.Schema.Fields(), s.Totals.LiveRows)
	shapes := workload.Shapes(filters)
	for _, shape := range shapes[:min(len(shapes), maxKinds)] {
		mean := func(of func(filter int) float64) (sum float64) {
			for _, i := range shape.Filters {
				sum += filters[i].Weight * of(i)
			}
			return sum / shape.Weight
		}
		kind := FilterKind{Weight: shape.Weight}
		for _, t := range shape.Terms {
			c, _ := column.Of(s.Schema.Fields(), t.Leaf) // Summary.At has left out dropped columns.
			kind.Columns = append(kind.Columns, c.Name)
		}
		kind.Recent = mean(func(i int) float64 {
			return float64(vec.Bit(slices.ContainsFunc(filters[i].Terms, func(t workload.Term) bool { return t.Recent })))
		}) > 0.5
		if model != nil {
			kind.NextFit = &Change{mean(func(i int) float64 { return before.ByFilter[i] }), mean(func(i int) float64 { return after.ByFilter[i] })}
		}
		l.Kinds = append(l.Kinds, kind)
	}
	return l
}

// notes returns a few lines for a picture. l may be nil.
func (l *Learned) notes(keys []column.Column) (lines []string) {
	if l == nil || len(keys) == 0 {
		return nil
	}
	lines = append(lines, "AUTO chose "+strings.Join(column.Names(keys), ", "))
	for _, kind := range l.Kinds[:min(len(l.Kinds), 4)] {
		lines = append(lines, fmt.Sprintf("%.0f%% of the filters test %s", 100*kind.Weight, kind))
	}
	if l.LastFit != nil {
		lines = append(lines, fmt.Sprint("At the last fit, filters read ", l.LastFit))
	}
	return lines
}

// Percent formats a share with two significant digits, such as 0.35% or 12%.
func Percent(share float64) string {
	decimals := min(max(1-math.Floor(math.Log10(100*share)), 0), 4)
	return fmt.Sprintf("%.*f%%", int(decimals), 100*share)
}
