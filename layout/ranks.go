package layout

import (
	"slices"
	"sort"

	"flightd/internal/column"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/layout/order"
)

const (
	// storedQuantiles are kept for each key of a file: those at 10%, 30%, ... 90%.
	storedQuantiles  = 5
	maxQuantileBytes = 64
	// histogramFiles bounds the files that a histogram is built from, and so the work of making one.
	histogramFiles = 512
)

// Quantiles returns what a file's clustering metadata stores for one key, given values sampled from the
// file. It sorts them. For long values it returns nil, and plans use the file's bounds instead.
func Quantiles(sample []value.Value) []byte {
	sample = slices.DeleteFunc(sample, value.Value.IsNull)
	if len(sample) == 0 {
		return nil
	}
	slices.SortFunc(sample, value.Compare)
	var stored []byte
	for i := range storedQuantiles {
		stored = sample[len(sample)*(2*i+1)/(2*storedQuantiles)].Append(stored)
	}
	if len(stored) > storedQuantiles*maxQuantileBytes {
		return nil
	}
	return stored
}

// appendSummary appends what is known of a file's values: its quantiles, or else its bounds.
func appendSummary(summary []order.WeightedValue, f *snapshot.File, key column.Leaf) []order.WeightedValue {
	first := len(summary)
	if f.Cluster != nil {
		if k := slices.Index(f.Cluster.Keys, key); k >= 0 && k < len(f.Cluster.Quantiles) {
			for rest := f.Cluster.Quantiles[k]; len(rest) > 0; {
				v, tail, err := value.Decode(rest)
				if err != nil {
					break // Quantiles only guide the choice of files, so a damaged one is no error.
				}
				summary, rest = append(summary, order.WeightedValue{Value: v}), tail
			}
		}
	}
	bounds := f.Stats.Of(key)
	if len(summary) == first && !bounds.Min.IsNull() && !bounds.Max.IsNull() {
		summary = append(summary, order.WeightedValue{Value: bounds.Min}, order.WeightedValue{Value: bounds.Max})
	}
	for i := range summary[first:] {
		summary[first+i].Rows = float64(f.Rows-bounds.Nulls) / float64(len(summary)-first)
	}
	return summary
}

// summarize returns sorted, weighted values of a key that stand for the rows of files. Of more than
// limit files it reads about that many, evenly spaced by rows, and each also stands for those skipped.
func summarize(files []*snapshot.File, key column.Leaf, limit int) []order.WeightedValue {
	var step, pending float64
	if len(files) > limit {
		step = float64(sum(files, func(f *snapshot.File) int64 { return f.Rows })) / float64(limit)
	}
	summary := make([]order.WeightedValue, 0, storedQuantiles*min(len(files), limit))
	for _, f := range files {
		if pending += float64(f.Rows); pending < step {
			continue
		}
		first := len(summary)
		summary = appendSummary(summary, f, key)
		for i := range summary[first:] {
			summary[first+i].Rows *= pending / float64(f.Rows)
		}
		pending = 0
	}
	slices.SortFunc(summary, func(a, b order.WeightedValue) int { return value.Compare(a.Value, b.Value) })
	return summary
}

// A histogram ranks one key's values among a partition's rows, from 0 to 1.
type histogram struct {
	values []value.Value
	// below has the share of the rows under each value, and a last entry of 1.
	below []float64
}

func newHistogram(files []*snapshot.File, key column.Leaf) histogram {
	summary := summarize(files, key, histogramFiles)
	if len(files) > histogramFiles && len(summary) > 0 { // The skipped files may lie beyond both ends.
		first, last := summary[0], summary[len(summary)-1]
		for _, f := range files {
			b := f.Stats.Of(key)
			if !b.Min.IsNull() && value.Compare(b.Min, first.Value) < 0 {
				first.Value = b.Min
			}
			if value.Compare(b.Max, last.Value) > 0 {
				last.Value = b.Max
			}
		}
		summary = slices.Concat([]order.WeightedValue{first}, summary, []order.WeightedValue{last})
	}
	var h histogram
	var rows float64
	for i, m := range summary {
		if i == 0 || value.Compare(m.Value, summary[i-1].Value) != 0 {
			h.values, h.below = append(h.values, m.Value), append(h.below, rows)
		}
		rows += m.Rows
	}
	for i := range h.below {
		h.below[i] /= max(rows, 1)
	}
	h.below = append(h.below, 1)
	return h
}

// rank returns the range of ranks that a value has. A value of the histogram gets the share of rows
// that it stands for, less a gap at the low end. Values between it and the one before are interpolated
// in that gap, so that distinct values get distinct ranks in the right order.
func (h histogram) rank(v value.Value) interval {
	const gap, point = 0.01, 1e-13
	i, exact := sort.Find(len(h.values), func(i int) int { return value.Compare(v, h.values[i]) })
	at := h.below[i]
	switch {
	case exact:
		return interval{at + gap*(h.below[i+1]-at), h.below[i+1] - point}
	case i > 0 && i < len(h.values):
		number := value.Numbering(h.values[i-1], h.values[i])
		low, high := number(h.values[i-1])/2, number(h.values[i])/2
		if place := (number(v)/2 - low) / (high - low); place > 0 && place <= 1 {
			at += place * gap * (h.below[i+1] - at)
		}
	}
	return interval{at, at + point}
}

// between returns the ranks from low to high. A NULL is no bound.
func (h histogram) between(low, high value.Value) interval {
	all := interval{0, 1}
	if !low.IsNull() {
		all.low = h.rank(low).low
	}
	if !high.IsNull() {
		all.high = h.rank(high).high
	}
	return all
}

func sum[T any, N int64 | float64](items []T, of func(T) N) (total N) {
	for _, item := range items {
		total += of(item)
	}
	return total
}
