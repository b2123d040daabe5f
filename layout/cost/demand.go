// Package cost predicts what a table's filters read: given the bounds of some rows, the chance that the next filter
// cannot skip them. The learned tree cuts by it, and advice and the background compare layouts by it. It does no I/O.
package cost

import (
	"flightd/internal/column"
	"flightd/skip"
)

// Demand is the filters that a table can expect. It is immutable, and CBOR encodes it for a task.
type Demand struct {
	// Columns are the axes of every Box, and Scales gives the ranks on each.
	Columns []column.Leaf
	Scales  []Scale
	// Filters has an entry for each of the summary's, in the same order.
	Filters []Filter
}

// Filter is a conjunction of terms. The weights of all filters add up to 1.
type Filter struct {
	Weight float64
	Terms  []Term
}

// Term says that a column is in one of some ranges, or else is null and Null is set.
type Term struct {
	Axis   int
	Ranges []Range
	Null   bool
}

// Range is a range of ranks whose place is uncertain. Each of its ends is equally likely anywhere in an interval.
type Range struct{ Low, High Interval }

// Interval is the ranks from From to To.
type Interval struct{ From, To float64 }

// below returns the share of the interval that lies under a rank.
func (i Interval) below(rank float64) float64 {
	switch {
	case rank <= i.From:
		return 0
	case rank >= i.To:
		return 1
	}
	return (rank - i.From) / (i.To - i.From)
}

// above returns the share of the interval that lies over a rank.
func (i Interval) above(rank float64) float64 { return Interval{-i.To, -i.From}.below(-rank) }

// Box has the bounds of some rows on each of a Demand's columns.
type Box []Side

// Side is the ranks of the least and the greatest value of a column. Low is above High if all rows are null.
type Side struct {
	Low, High float64
	Null      bool
}

// OnlyNulls is the side of rows that have no value.
var OnlyNulls = Side{Low: 1, High: 0, Null: true}

// Width returns the share of the table's values that lie within the side.
func (s Side) Width() float64 { return max(s.High-s.Low, 0) }

// chance returns how likely the term is to meet a side.
func (t *Term) chance(s Side) float64 {
	switch {
	case t.Null && s.Null:
		return 1
	case s.Low > s.High:
		return 0
	}
	misses := 1.0
	for _, r := range t.Ranges {
		misses *= min(1, r.High.below(s.Low)+r.Low.above(s.High))
	}
	return 1 - misses
}

// Chance returns how likely the filter is to read the rows in a box.
func (f *Filter) Chance(b Box) float64 {
	chance := 1.0
	for i := 0; i < len(f.Terms) && chance > 0; i++ {
		chance *= f.Terms[i].chance(b[f.Terms[i].Axis])
	}
	return chance
}

// Reach returns the share of the filters that read the rows in a box.
func (d *Demand) Reach(b Box) (share float64) {
	for i := range d.Filters {
		share += d.Filters[i].Weight * d.Filters[i].Chance(b)
	}
	return share
}

// A Profile holds the filters that reach a box and test one of its columns. Only they gain from a cut on that column.
type Profile []weightedTerm

type weightedTerm struct {
	*Term
	// weight is the filter's, times the chance that its other terms meet the box.
	weight float64
}

// Profiles returns a box's profile on each column.
func (d *Demand) Profiles(b Box) []Profile {
	profiles := make([]Profile, len(b))
	for i := range d.Filters {
		f := &d.Filters[i]
		if share := f.Weight * f.Chance(b); share > 0 {
			for j := range f.Terms {
				t := &f.Terms[j]
				profiles[t.Axis] = append(profiles[t.Axis], weightedTerm{t, share / t.chance(b[t.Axis])})
			}
		}
	}
	return profiles
}

// Reach returns the share of all filters that are in the profile, and still read the box if its side shrinks to this.
func (p Profile) Reach(s Side) (share float64) {
	for _, t := range p {
		share += t.weight * t.chance(s)
	}
	return share
}

// BoxOf returns the box of a file or a row group.
func (d *Demand) BoxOf(stats *skip.Stats) Box {
	box := make(Box, len(d.Columns))
	for axis, leaf := range d.Columns {
		b := stats.Of(leaf)
		side := Side{Low: 0, High: 1, Null: b.Nulls > 0}
		if !b.Min.IsNull() {
			side.Low = d.Scales[axis].Rank(b.Min).From
		}
		if !b.Max.IsNull() && b.NaNs == 0 { // NaN ranks last, and the bounds leave it out.
			side.High = d.Scales[axis].Rank(b.Max).To
		}
		if box[axis] = side; b.Nulls == stats.Rows {
			box[axis] = OnlyNulls
		}
	}
	return box
}
