package workload

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// MaxFilters, maxRanges and MaxLookups bound a summary, which then encodes to under 128 KiB.
	MaxFilters = 512
	maxRanges  = 4096
	MaxLookups = 32

	// halfLife is the time in which a filter loses half its weight, even if no others come.
	halfLife = 7 * 24 * time.Hour
	// minShare is the weight below which a filter is forgotten.
	minShare = 1e-4
)

// Lifetime returns after how many later filters one has 1/e of its weight, in a table with this Volume. It grows
// with the volume, so a busy table remembers a day of filters and not just the last seconds.
func Lifetime(volume float64) float64 { return max(MaxFilters, volume/8) }

func fade(age time.Duration) float64 { return math.Exp2(-float64(max(age, 0)) / float64(halfLife)) }

// Merge returns the summary of s's filters followed by those of later. Either may be nil.
func (s *Summary) Merge(later *Summary) *Summary {
	if s == nil || later == nil {
		return cmp.Or(s, later)
	}
	merged := &Summary{Filters: s.Filters, Count: s.Count + later.Count, Time: latest(s.Time, later.Time)}
	oldVolume := s.Volume * fade(merged.Time.Sub(s.Time))
	merged.Volume = oldVolume + later.Volume
	merged.Lookups = mergeLookups(slices.Concat(s.LookupsAt(merged.Time), later.LookupsAt(merged.Time)))
	if len(later.Filters) > 0 {
		// The last n filters have 1 - e^(-n/lifetime) of the weight that an endless series would have.
		weightOfLast := func(n float64) float64 { return -math.Expm1(-n / Lifetime(merged.Volume)) }
		newShare := weightOfLast(later.Volume) / weightOfLast(merged.Volume)
		merged.Filters = slices.Concat(scaled(s.Filters, 1-newShare), scaled(later.Filters, newShare))
	}
	return merged.Bounded()
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// scaled returns a copy of the filters whose weights add up to share, or nothing if that is negligible.
func scaled(filters []Filter, share float64) []Filter {
	if !(share >= minShare) {
		return nil
	}
	total := totalWeight(filters)
	filters = slices.Clone(filters)
	for i := range filters {
		filters[i].Weight *= share / total
	}
	return filters
}

func totalWeight(filters []Filter) (total float64) {
	for _, f := range filters {
		total += f.Weight
	}
	return total
}

// Bounded returns the summary within its limits, and without filters of negligible weight.
func (s Summary) Bounded() *Summary {
	least := minShare / MaxFilters * totalWeight(s.Filters)
	s.Filters = slices.DeleteFunc(slices.Clone(s.Filters), func(f Filter) bool { return !(f.Weight > least) })
	for most := MaxFilters; len(s.Filters) > MaxFilters || countRanges(s.Filters) > maxRanges; most = most * 3 / 4 {
		s.Filters = resample(s.Filters, most, s.Count)
	}
	s.Lookups = mergeLookups(slices.Clone(s.Lookups))
	return &s
}

// countRanges counts each term as one more range, for the room that it takes.
func countRanges(filters []Filter) (ranges int) {
	for _, f := range filters {
		for _, t := range f.Terms {
			ranges += 1 + len(t.Ranges)
		}
	}
	return ranges
}

// resample keeps about most of the filters, in place. Heavy ones stay as they are. Light ones are picked at even steps
// through their weights, and each pick stands for a whole step, so every kind of filter keeps its expected weight.
func resample(filters []Filter, most int, seed int64) []Filter {
	if len(filters) <= most {
		return filters
	}
	slices.SortStableFunc(filters, func(a, b Filter) int { return cmp.Compare(b.Weight, a.Weight) })
	heavy, rest := 0, totalWeight(filters)
	for heavy < most-1 && filters[heavy].Weight*float64(most-heavy) > rest {
		heavy, rest = heavy+1, rest-filters[heavy].Weight
	}
	light, step := filters[heavy:], rest/float64(most-heavy)
	// With like filters side by side, each kind gets its share of the picks to within one.
	slices.SortStableFunc(light, func(a, b Filter) int { return CompareShapes(a.Terms, b.Terms) })
	_, start := math.Modf(float64(seed) * math.Phi)
	kept, due := filters[:heavy], start*step
	for _, f := range light {
		if due -= f.Weight; due < 0 {
			f.Weight = step
			kept, due = append(kept, f), due+step
		}
	}
	return kept
}

// CompareShapes orders lists of terms by their columns alone.
func CompareShapes(a, b []Term) int {
	return slices.CompareFunc(a, b, func(a, b Term) int {
		return cmp.Or(cmp.Compare(a.Leaf.Column, b.Leaf.Column), cmp.Compare(a.Leaf.Node, b.Leaf.Node))
	})
}

// LookupsAt returns the look-ups with their sums faded from the summary's Time to now.
func (s *Summary) LookupsAt(now time.Time) []Lookup {
	if s == nil {
		return nil
	}
	lookups, factor := slices.Clone(s.Lookups), fade(now.Sub(s.Time))
	for i := range lookups {
		l := &lookups[i]
		l.Weight, l.RowsRead, l.RowsMatched = l.Weight*factor, l.RowsRead*factor, l.RowsMatched*factor
	}
	return lookups
}

// AddLookup adds to the entry of a column, or appends one.
func AddLookup(lookups []Lookup, l Lookup) []Lookup {
	at := slices.IndexFunc(lookups, func(old Lookup) bool { return old.Leaf == l.Leaf })
	if at < 0 {
		return append(lookups, l)
	}
	old := lookups[at]
	lookups[at] = Lookup{
		l.Leaf, old.Weight + l.Weight, old.RowsRead + l.RowsRead, old.RowsMatched + l.RowsMatched,
		latest(old.Used, l.Used), latest(old.Indexed, l.Indexed),
	}
	return lookups
}

// mergeLookups returns one entry for each column, and of too many columns the most used.
func mergeLookups(all []Lookup) (merged []Lookup) {
	for _, l := range all {
		merged = AddLookup(merged, l)
	}
	slices.SortStableFunc(merged, func(a, b Lookup) int { return cmp.Compare(b.Weight, a.Weight) })
	return slices.Clip(merged[:min(len(merged), MaxLookups)])
}

// MemoryBytes returns about how much memory s holds.
func (s *Summary) MemoryBytes() int64 {
	const itemBytes = 96
	if s == nil {
		return 0
	}
	return int64(itemBytes*(1+len(s.Filters)+len(s.Lookups)) + itemBytes/2*countRanges(s.Filters))
}
