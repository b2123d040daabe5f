package layout

import (
	"cmp"
	"slices"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/value"
)

// The core of some files is the box that holds the middle coreShare of their rows on each key. Their
// bounds would not do: in a live feed, a few late rows make every run's bounds intersect every other's.
const coreShare = 0.8

// An interval is a range of ranks. A value's rank is the share of the partition's rows below it.
type interval struct{ low, high float64 }

func (a interval) length() float64 { return a.high - a.low }

func (a interval) shared(b interval) float64 { return min(a.high, b.high) - max(a.low, b.low) }

// A box has an interval for each key.
type box []interval

func (a box) lengths() []float64 {
	lengths := make([]float64, len(a))
	for k, side := range a {
		lengths[k] = side.length()
	}
	return lengths
}

func (a box) intersects(b box) bool {
	for k := range a {
		if a[k].high <= b[k].low || b[k].high <= a[k].low {
			return false
		}
	}
	return true
}

// overlaps reports whether two boxes score above a threshold. The score is the mean, over the keys,
// of the shared range divided by the longer one. On four keys, a box of a sixth of the other's volume
// scores 0.79. So the product of the shares must also reach the least that it can be on two keys.
func (a box) overlaps(b box, threshold float64) bool {
	if !a.intersects(b) {
		return false
	}
	mean, product := 0.0, 1.0
	for k := range a {
		share := a[k].shared(b[k]) / max(a[k].length(), b[k].length())
		mean, product = mean+share/float64(len(a)), product*share
	}
	// A file that covers half of another, as is common, scores exactly the default threshold.
	// Without a margin, the error in their ranks would decide whether they merge.
	margin := (1 - threshold) / 5
	return mean > threshold && product > 2*threshold-1+margin
}

// union returns the least box that holds both. A nil box holds nothing.
func (a box) union(b box) box {
	if a == nil {
		return b
	}
	both := slices.Clone(a)
	for k := range b {
		both[k] = interval{min(a[k].low, b[k].low), max(a[k].high, b[k].high)}
	}
	return both
}

// A rankSpace gives files their boxes, in the ranks of their partition's rows.
type rankSpace struct {
	keys       []column.Leaf
	histograms []histogram
}

func newRankSpace(files []*snapshot.File, keys []column.Leaf) *rankSpace {
	s := &rankSpace{keys: keys}
	for _, key := range keys {
		s.histograms = append(s.histograms, newHistogram(files, key))
	}
	return s
}

// bounds returns the box of all of a file's rows.
func (s *rankSpace) bounds(f *snapshot.File) box {
	b := make(box, len(s.keys))
	for k, key := range s.keys {
		bounds := f.Stats.Of(key)
		b[k] = s.histograms[k].between(bounds.Min, bounds.Max)
	}
	return b
}

// core returns the box of the middle coreShare of the files' rows.
func (s *rankSpace) core(files ...*snapshot.File) box {
	b := make(box, len(s.keys))
	for k, key := range s.keys {
		summary := summarize(files, key, histogramFiles/4)
		var tail float64
		for _, m := range summary {
			tail += m.Rows * (1 - coreShare) / 2
		}
		var low, high value.Value
		for i, under, over := 0, 0.0, 0.0; i < len(summary) && min(under, over) <= tail; i++ {
			if m := summary[i]; under <= tail {
				low, under = m.Value, under+m.Rows
			}
			if m := summary[len(summary)-1-i]; over <= tail {
				high, over = m.Value, over+m.Rows
			}
		}
		b[k] = s.histograms[k].between(low, high)
	}
	return b
}

// sortByPlace orders items along the key on which they are narrowest, so that those with
// similar boxes are near each other. Each then needs comparing only with those around it.
func sortByPlace[T any](items []T, boxOf func(T) box) {
	lengths := make([]float64, len(boxOf(items[0])))
	for _, item := range items {
		for k, side := range boxOf(item) {
			lengths[k] += side.length()
		}
	}
	k := slices.Index(lengths, slices.Min(lengths))
	slices.SortFunc(items, func(a, b T) int {
		x, y := boxOf(a)[k], boxOf(b)[k]
		return cmp.Compare(x.low+x.high, y.low+y.high)
	})
}

// around returns the neighbours of items[i], itself included: all of a short list, and of a long
// one enough to find wanted items among them.
func around[T any](items []T, i, wanted int) []T {
	reach := wanted + max(8, 1<<20/len(items))
	return items[max(0, i-reach):min(len(items), i+reach+1)]
}
