// Package workload summarizes the filters that a table's readers and writers use, so that its layout and its indexes
// can be chosen for them. It does no I/O.
//
// A summary holds ranks and never values, so nothing of an erased row stays in it. A rank is the share of a column's
// non-null values that are smaller: the median has rank 0.5, however skewed the column is.
package workload

import (
	"slices"
	"time"

	"flightd/internal/column"
)

// Summary describes a table's filters in bounded space. It is immutable, and CBOR encodes it.
// A nil *Summary has no filters.
type Summary struct {
	// Filters is a weighted sample, in which old filters weigh less. Read it through At.
	Filters []Filter `cbor:"1,keyasint,omitempty"`
	// Lookups has an entry for each column that was lately tested for equality.
	Lookups []Lookup `cbor:"2,keyasint,omitempty"`
	// Count is how many filters were ever recorded. It never falls.
	Count int64 `cbor:"3,keyasint"`
	// Volume is Count faded by time alone: about how many filters came in the last ten days.
	Volume float64 `cbor:"4,keyasint"`
	// Time is when the latest filter came.
	Time time.Time `cbor:"5,keyasint"`
}

// Filter is a conjunction of terms, at most one for each column. It stands for all the filters like it.
type Filter struct {
	Terms []Term `cbor:"1,keyasint"`
	// Weight counts in proportion to the weights of the summary's other filters.
	Weight float64 `cbor:"2,keyasint"`
	// Rows is how many rows the table had when the ranks were taken.
	Rows int64 `cbor:"3,keyasint"`
}

// Term says that a column, or a struct field, is in one of some ranges, or else is null and Null is set.
type Term struct {
	Leaf column.Leaf `cbor:"1,keyasint"`
	// Ranges ascend. A long list has had its nearest ranges joined.
	Ranges []Range `cbor:"2,keyasint,omitempty"`
	Null   bool    `cbor:"3,keyasint,omitempty"`
	// Recent says that the ranges lie near the top of a column that rises as rows arrive, such as a date. They keep
	// their distance from the top in rows, so "the last week" still means that when the table has doubled.
	Recent bool `cbor:"4,keyasint,omitempty"`
}

// Range is the ranks from Low to High. A value covers the ranks of all the rows that have it, so region = 'EU' may be
// 0.2 to 0.5, while a rare value has Low == High. An open end is exactly 0 or 1.
//
// Ranks are estimates. To apply a range to other rows, take the values whose middle rank lies in it, or if there are
// none, the value at its middle. Testing for overlap would take in the neighbours of a frequent value.
type Range struct {
	_         struct{} `cbor:",toarray"`
	Low, High float32
}

// Lookup sums up the filters that tested one column with =, IN or the keys of a merge. Its sums fade by time alone.
type Lookup struct {
	Leaf column.Leaf `cbor:"1,keyasint"`
	// Weight counts the filters. RowsRead and RowsMatched add up the rows that their scans read and found.
	Weight      float64 `cbor:"2,keyasint"`
	RowsRead    float64 `cbor:"3,keyasint"`
	RowsMatched float64 `cbor:"4,keyasint"`
	// Used is when the latest came, and Indexed when an index on the column last let one skip rows.
	Used    time.Time `cbor:"5,keyasint"`
	Indexed time.Time `cbor:"6,keyasint"`
}

// At returns the filters as they apply to a table with these columns and so many rows. Terms on dropped columns are
// left out, and Recent ranges have moved on. The weights add up to 1, unless there are no filters.
func (s *Summary) At(fields []column.Field, rows int64) []Filter {
	if s == nil {
		return nil
	}
	var filters []Filter
	var total float64
	for _, f := range s.Filters {
		f = f.movedTo(rows)
		f.Terms = slices.DeleteFunc(f.Terms, func(t Term) bool {
			_, exists := column.Of(fields, t.Leaf)
			return !exists
		})
		if len(f.Terms) > 0 {
			filters, total = append(filters, f), total+f.Weight
		}
	}
	for i := range filters {
		filters[i].Weight /= total
	}
	return filters
}

// movedTo returns a copy of the filter for a table that now has so many rows.
func (f Filter) movedTo(rows int64) Filter {
	scale := float32(max(f.Rows, 1)) / float32(max(rows, 1))
	move := func(rank float32) float32 { return max(0, 1-(1-rank)*scale) }
	f.Terms, f.Rows = slices.Clone(f.Terms), rows
	for i, t := range f.Terms {
		if t.Recent && scale != 1 {
			f.Terms[i].Ranges = make([]Range, len(t.Ranges))
			for j, r := range t.Ranges {
				f.Terms[i].Ranges[j] = Range{Low: move(r.Low), High: move(r.High)}
			}
		}
	}
	return f
}
