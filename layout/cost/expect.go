package cost

import (
	"cmp"
	"math"
	"slices"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/internal/workload"
)

const (
	// MaxKeys is the most columns that the learned tree cuts on.
	MaxKeys = 8
	// minUse is the share of the table that a column must let the mean filter skip, at best, to be a key.
	minUse = 0.001
	// A range that came minRepeats times more than chance explains is expected again at the same place.
	minRepeats = 3
)

// Keys returns the columns on which the filters could skip the most, the most useful first.
func Keys(table *snapshot.Definition, filters []workload.Filter) (keys []column.Leaf) {
	use := map[column.Leaf]float64{}
	for _, f := range filters {
		for _, t := range f.Terms {
			if _, seen := use[t.Leaf]; !seen {
				keys = append(keys, t.Leaf)
			}
			skipped := 1.0
			for _, r := range t.Ranges {
				skipped -= float64(r.High - r.Low)
			}
			if !t.Null { // Ranks leave nulls out, so IS NOT NULL covers them all, and yet may skip much.
				skipped = max(skipped, 0.1)
			}
			use[t.Leaf] += f.Weight * skipped
		}
	}
	keys = slices.DeleteFunc(keys, func(leaf column.Leaf) bool {
		c, _ := column.Of(table.Schema.Fields(), leaf)
		return use[leaf] < minUse || !value.Orderable(c.Type) || slices.Contains(table.PartitionBy, leaf.Column)
	})
	slices.SortStableFunc(keys, func(a, b column.Leaf) int { return cmp.Compare(use[b], use[a]) })
	return keys[:min(len(keys), MaxKeys)]
}

// Expect turns past filters into those to expect. Terms on other columns than these are left out.
//
// A layout cut for exactly the past filters would serve the next ones badly: 150 look-ups of customers say that
// customers are looked up, and not which. So each range may lie anywhere among its neighbours, which are the nearest
// ranges of filters on the same columns.
func Expect(past []workload.Filter, columns []column.Leaf, scales []Scale) *Demand {
	d := &Demand{Columns: columns, Scales: scales, Filters: make([]Filter, len(past))}
	type kind struct {
		axes string
		axis int
	}
	kinds := map[kind][]placed{}
	for i, f := range past {
		terms := slices.DeleteFunc(slices.Clone(f.Terms), func(t workload.Term) bool { return !slices.Contains(columns, t.Leaf) })
		axes := make([]byte, len(columns))
		for _, t := range terms {
			axes[slices.Index(columns, t.Leaf)] = 1
		}
		d.Filters[i].Weight = f.Weight
		for _, t := range terms {
			term := Term{Axis: slices.Index(columns, t.Leaf), Null: t.Null, Ranges: make([]Range, len(t.Ranges))}
			k := kind{string(axes), term.Axis}
			for j, r := range t.Ranges {
				term.Ranges[j] = scales[term.Axis].narrow(r)
				kinds[k] = append(kinds[k], placed{&term.Ranges[j], place(term.Ranges[j]), float64(r.High - r.Low)})
			}
			d.Filters[i].Terms = append(d.Filters[i].Terms, term)
		}
	}
	for _, ranges := range kinds {
		spread(ranges)
	}
	return d
}

// placed is a range, with the rank at which it lies and the share of the values that it covers.
type placed struct {
	*Range
	at, width float64
}

// place returns the rank that differs among ranges like this one: its middle, or the end that is not open.
func place(r Range) float64 {
	switch low, high := r.Low.From, r.High.From; {
	case high >= 1:
		return low
	case low <= 0:
		return high
	default:
		return (low + high) / 2
	}
}

// spread makes a histogram of the ranges' places, with the same number in each bucket, and lets each range lie
// anywhere in its bucket.
func spread(ranges []placed) {
	slices.SortStableFunc(ranges, func(a, b placed) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.width, b.width)) })
	ranges = withoutRepeated(ranges)
	n := len(ranges)
	buckets := int(math.Ceil(math.Sqrt(float64(n)) / 2))
	for b := range buckets {
		from, to := b*n/buckets, (b+1)*n/buckets
		first, last := ranges[from].at, ranges[to-1].at
		// A bucket ends halfway to the next, unless the gap is much wider than those within it.
		margin := 3 * (last - first) / float64(to-from)
		bucket := Interval{max(first-margin, 0), min(last+margin, 1)}
		if from > 0 {
			bucket.From = max(bucket.From, (ranges[from-1].at+first)/2)
		}
		if to < n {
			bucket.To = min(bucket.To, (last+ranges[to].at)/2)
		}
		for i := from; i < to; i++ {
			// The next range has a chance of about 1/n to lie beyond all so far, and missing it may cost a whole scan.
			within, span := bucket, ranges[n-1].at-ranges[0].at
			if i == 0 {
				within.From = max(first-span, 0)
			}
			if i == n-1 {
				within.To = min(last+span, 1)
			}
			ranges[i].slide(within)
		}
	}
}

// slide lets a range's place lie anywhere in an interval. An open end stays.
func (r placed) slide(within Interval) {
	for _, end := range []*Interval{&r.Low, &r.High} {
		if end.From > 0 && end.From < 1 {
			*end = Interval{end.From - r.at + within.From, end.From - r.at + within.To}
		}
	}
}

// withoutRepeated leaves out of sorted ranges those that users ask for again and again, such as one tenant's id.
func withoutRepeated(ranges []placed) (rest []placed) {
	for from, to := 0, 1; from < len(ranges); from, to = to, to+1 {
		for to < len(ranges) && *ranges[to].Range == *ranges[from].Range {
			to++
		}
		if byChance := float64(len(ranges)) * ranges[from].width; float64(to-from) < minRepeats*(1+byChance) {
			rest = append(rest, ranges[from:to]...)
		}
	}
	return rest
}
