package layout

import (
	"slices"
	"sort"

	"flightd/internal/expr"
	"flightd/internal/snapshot"
	"flightd/internal/value"
	"flightd/layout/order"
)

const (
	// storedQuantiles are kept for each key of a file: those at 10%, 30%, ... 90%.
	storedQuantiles  = 5
	maxQuantileBytes = 64
	// rulerFiles bounds the files that a ruler is drawn from, and so the work of making one.
	rulerFiles = 512
)

// Quantiles returns what a file's label stores for one key, given values sampled from the
// file. It sorts them. Long values are not worth their room, and leave the file with its bounds.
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

// appendMarks appends what is known of a file's values: its quantiles, or else its bounds.
func appendMarks(marks []order.WeightedValue, f *snapshot.File, key expr.Leaf) []order.WeightedValue {
	first := len(marks)
	if f.Cluster != nil {
		if k := slices.Index(f.Cluster.Keys, key); k >= 0 && k < len(f.Cluster.Quantiles) {
			for rest := f.Cluster.Quantiles[k]; len(rest) > 0; {
				v, tail, err := value.Decode(rest)
				if err != nil {
					break // Quantiles only steer the choice of files.
				}
				marks, rest = append(marks, order.WeightedValue{Value: v}), tail
			}
		}
	}
	bounds := f.Stats.Of(key)
	if len(marks) == first && !bounds.Min.IsNull() && !bounds.Max.IsNull() {
		marks = append(marks, order.WeightedValue{Value: bounds.Min}, order.WeightedValue{Value: bounds.Max})
	}
	for i := range marks[first:] {
		marks[first+i].Rows = float64(f.Rows-bounds.Nulls) / float64(len(marks)-first)
	}
	return marks
}

// marksOf returns sorted marks for the rows of files. Of more than limit files it reads about
// that many, each with a chance that follows its rows.
func marksOf(files []*snapshot.File, key expr.Leaf, limit int) []order.WeightedValue {
	var step, due float64
	if len(files) > limit {
		step = float64(sum(files, func(f *snapshot.File) int64 { return f.Rows })) / float64(limit)
	}
	marks := make([]order.WeightedValue, 0, storedQuantiles*min(len(files), limit))
	for _, f := range files {
		if due += float64(f.Rows); due < step {
			continue
		}
		first := len(marks)
		marks = appendMarks(marks, f, key)
		for i := range marks[first:] {
			marks[first+i].Rows *= due / float64(f.Rows)
		}
		due = 0
	}
	slices.SortFunc(marks, func(a, b order.WeightedValue) int { return value.Compare(a.Value, b.Value) })
	return marks
}

// A ruler ranks one key's values among a partition's rows, from 0 to 1.
type ruler struct {
	values []value.Value
	// below has the share of the rows under each value, and a last entry of 1.
	below []float64
}

func newRuler(files []*snapshot.File, key expr.Leaf) ruler {
	marks := marksOf(files, key, rulerFiles)
	if len(files) > rulerFiles && len(marks) > 0 { // The files that were passed over may lie beyond the marks.
		first, last := marks[0], marks[len(marks)-1]
		for _, f := range files {
			b := f.Stats.Of(key)
			if !b.Min.IsNull() && value.Compare(b.Min, first.Value) < 0 {
				first.Value = b.Min
			}
			if value.Compare(b.Max, last.Value) > 0 {
				last.Value = b.Max
			}
		}
		marks = slices.Concat([]order.WeightedValue{first}, marks, []order.WeightedValue{last})
	}
	var r ruler
	var rows float64
	for i, m := range marks {
		if i == 0 || value.Compare(m.Value, marks[i-1].Value) != 0 {
			r.values, r.below = append(r.values, m.Value), append(r.below, rows)
		}
		rows += m.Rows
	}
	for i := range r.below {
		r.below[i] /= max(rows, 1)
	}
	r.below = append(r.below, 1)
	return r
}

// rank returns a value's interval. A marked value has nearly all of its rows' share, and leaves a
// sliver in which the values just under it keep their order.
func (r ruler) rank(v value.Value) interval {
	const sliver, point = 0.01, 1e-13
	i, marked := sort.Find(len(r.values), func(i int) int { return value.Compare(v, r.values[i]) })
	at := r.below[i]
	switch {
	case marked:
		return interval{at + sliver*(r.below[i+1]-at), r.below[i+1] - point}
	case i > 0 && i < len(r.values):
		number := Numbering(r.values[i-1], r.values[i])
		low, high := number(r.values[i-1])/2, number(r.values[i])/2
		if place := (number(v)/2 - low) / (high - low); place > 0 && place <= 1 {
			at += place * sliver * (r.below[i+1] - at)
		}
	}
	return interval{at, at + point}
}

// between returns the ranks from low to high. A NULL is no bound.
func (r ruler) between(low, high value.Value) interval {
	all := interval{0, 1}
	if !low.IsNull() {
		all.low = r.rank(low).low
	}
	if !high.IsNull() {
		all.high = r.rank(high).high
	}
	return all
}

func sum[T any](items []T, of func(T) int64) (total int64) {
	for _, item := range items {
		total += of(item)
	}
	return total
}
