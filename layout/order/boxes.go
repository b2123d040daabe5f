package order

import (
	"math"
	"slices"

	"flightd/internal/value"
	"flightd/internal/vec"
	"flightd/layout/cost"
)

// This file follows the cells' boxes down the tree, in the ranks of a cost.Demand.

// certainGap is how many times their mean spacing some random rows must stay from the end of a side to show that all
// rows do. By chance, that happens once in 150 times.
const certainGap = 5

// A ranker gives the boxes of a space's rows.
type ranker struct {
	*cost.Demand
	// points has the Demand's columns, and codes has their codes.
	points []vec.Batch
	codes  [][]uint64
}

// rank returns the ranks of a row's value, and false for a null.
func (r *ranker) rank(axis int, row int32) (cost.Interval, bool) {
	points := r.points
	for ; int(row) >= points[0].Rows; points = points[1:] {
		row -= int32(points[0].Rows)
	}
	v := value.View(points[0].Columns[axis], int(row))
	if v.IsNull() {
		return cost.Interval{}, false
	}
	return r.Scales[axis].Rank(v), true
}

// sideOf returns the bounds of some rows on one axis. With nulls among them, it takes the values to start at rank 0.
func (r *ranker) sideOf(axis int, rows []int32) cost.Side {
	codes, first, last := r.codes[axis], rows[0], rows[0]
	least, greatest := codes[first], codes[last]
	for _, row := range rows {
		if code := codes[row]; code < least {
			first, least = row, code
		} else if code > greatest {
			last, greatest = row, code
		}
	}
	low, noNulls := r.rank(axis, first)
	high, anyValue := r.rank(axis, last)
	if !anyValue {
		return cost.OnlyNulls
	}
	return cost.Side{Low: low.From, High: high.To, Null: !noNulls}
}

func (r *ranker) boxOf(rows []int32) cost.Box {
	box := make(cost.Box, len(r.codes))
	for axis := range box {
		box[axis] = r.sideOf(axis, rows)
	}
	return box
}

// tighten shrinks a box where some random rows in it show that it is too large, as it is after a cut on a correlated
// column. Their own bounds would not do: 64 rows seldom hold one of the top 1%, but their row group does.
func (r *ranker) tighten(box cost.Box, rows []int32) cost.Box {
	box = slices.Clone(box)
	for axis := 0; axis < len(box) && len(rows) > 2*certainGap; axis++ {
		seen := r.sideOf(axis, rows)
		if seen == cost.OnlyNulls {
			box[axis] = seen
			continue
		}
		spacing := seen.Width() / float64(len(rows))
		if seen.Low-box[axis].Low > certainGap*spacing {
			box[axis].Low = seen.Low - spacing
		}
		if box[axis].High-seen.High > certainGap*spacing {
			box[axis].High = seen.High + spacing
		}
	}
	return box
}

// sidesAfter returns what a cut leaves of a side, to its left and to its right.
func (r *ranker) sidesAfter(c cut, whole cost.Side) (left, right cost.Side) {
	left, right = whole, whole
	right.Null = false
	switch pivot, isValue := r.rank(c.axis, c.pivot); {
	case !isValue:
		left = cost.OnlyNulls
	case c.through:
		left.High, right.Low = pivot.To, pivot.To
	default:
		left.High, right.Low = pivot.From, pivot.From
	}
	return left, right
}

// boxesAfter is sidesAfter for a whole box.
func (r *ranker) boxesAfter(c cut, whole cost.Box) (left, right cost.Box) {
	if c.axis == byCount {
		return whole, whole
	}
	left, right = slices.Clone(whole), slices.Clone(whole)
	left[c.axis], right[c.axis] = r.sidesAfter(c, whole[c.axis])
	return left, right
}

// scattered returns n of the rows, or all if they are fewer. Every k-th row would not do, as values may repeat in a cycle.
func scattered(rows []int32, n int) []int32 {
	if len(rows) <= n {
		return slices.Clone(rows)
	}
	some := make([]int32, n)
	for i := range some {
		some[i] = rows[int((float64(i)+fraction(i))*float64(len(rows))/float64(n))]
	}
	return some
}

// fraction returns the i-th of a sequence of numbers from 0 to 1 that is evenly spread, however many are taken.
func fraction(i int) float64 {
	_, f := math.Modf(float64(i) * math.Phi)
	return f
}
