package cost

import (
	"slices"
	"sort"

	"flightd/internal/value"
	"flightd/internal/workload"
)

const (
	// scaleValues is about the most values that a Scale keeps.
	scaleValues = 2048
	// margin is the ranks at either end that are left for values beyond the sample's, so that bounds can tell them apart.
	margin = 1e-6
)

// Scale gives a column's values the ranks that the summary of filters uses.
type Scale struct {
	// Values ascend, and Ranks has the interval that each one covers. Other values lie in the gaps.
	Values []value.Value
	Ranks  []Interval
}

// NewScale returns the scale of a sorted, even sample of non-null values. It keeps every frequent value.
func NewScale(sorted []value.Value) (s Scale) {
	n, kept := len(sorted), 0
	for from, to := 0, 1; from < n; from, to = to, to+1 {
		for to < n && value.Compare(sorted[to], sorted[from]) == 0 {
			to++
		}
		if from == 0 || to == n || to-kept > n/scaleValues {
			s.Values, kept = append(s.Values, sorted[from]), to
			s.Ranks = append(s.Ranks, Interval{max(float64(from)/float64(n), margin), min(float64(to)/float64(n), 1-margin)})
		}
	}
	return s
}

// Rank returns the ranks that a value covers, which is not NULL.
func (s Scale) Rank(v value.Value) Interval {
	i, found := slices.BinarySearchFunc(s.Values, v, value.Compare)
	switch {
	case found:
		return s.Ranks[i]
	case i == 0:
		return Interval{0, 0}
	case i == len(s.Values):
		return Interval{1, 1}
	}
	number, rank := value.Numbering(s.Values[i-1], s.Values[i]), s.Ranks[i-1].To
	low, high := number(s.Values[i-1])/2, number(s.Values[i])/2
	if place := (number(v)/2 - low) / (high - low); place > 0 && place <= 1 {
		rank += place * (s.Ranks[i].From - rank)
	}
	return Interval{rank, rank}
}

// narrow moves the ends of a range to the middle of its first and its last value, so that an error in the ranks cannot
// make it meet their neighbours. Open ends stay.
func (s Scale) narrow(r workload.Range) Range {
	low, high := float64(r.Low), float64(r.High)
	middle := func(i int) float64 { return (s.Ranks[i].From + s.Ranks[i].To) / 2 }
	firstFrom := func(rank float64) int {
		return sort.Search(len(s.Ranks), func(i int) bool { return middle(i) >= rank })
	}
	// An end in a gap is among rare values, and stays too.
	if i := firstFrom(low); i < len(s.Ranks) && (i == 0 || s.Ranks[i].From <= max(low, s.Ranks[i-1].To)) {
		low = middle(i)
	}
	if i := firstFrom(high) - 1; i >= 0 && (i == len(s.Ranks)-1 || s.Ranks[i].To >= min(high, s.Ranks[i+1].From)) {
		high = middle(i)
	}
	switch {
	case low > high:
		low = float64(r.Low+r.High) / 2
		high = low
	case low < high:
		if r.Low <= 0 {
			low = 0
		}
		if r.High >= 1 {
			high = 1
		}
	}
	return Range{Interval{low, low}, Interval{high, high}}
}
