package order

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/snapshot"
	"flightd/internal/vec"
	"flightd/layout/cost"
)

// minCellSample is the fewest sampled rows that a trial cuts a cell down to.
const minCellSample = 32

// Trial is a layout to try on a sample.
type Trial struct {
	Demand *cost.Demand
	Layout snapshot.Layout
	// Keys are positions among the Demand's columns. The learned tree takes all of them.
	Keys []int
}

// Cell is some neighbouring row groups of a Trial.
type Cell struct {
	// Rows are the rows of the sample that lie in it, and Box is that of a typical row group.
	Rows []int32
	Box  cost.Box
}

// Cells predicts the row groups of a rewrite that makes this many. The sample has the Demand's columns, and is drawn
// from rows that lie in the box.
func (t Trial) Cells(sample vec.Batch, box cost.Box, groups float64) (cells []Cell) {
	all := &ranker{Demand: t.Demand, points: []vec.Batch{sample}}
	for _, column := range sample.Columns {
		all.codes = append(all.codes, encode(nil, []arrow.Array{column}))
	}
	if sample.Rows == 0 {
		return []Cell{{Box: t.subdivide(all, nil, box, groups, 0)}}
	}
	var keys []arrow.Array
	for _, key := range t.Keys {
		keys = append(keys, sample.Columns[key])
	}
	points := withIDs(keys)
	var o *Order
	if t.Layout == snapshot.Learned {
		o = Learned(t.Demand, points)
	} else {
		o = New(t.Layout, points, int64(sample.Rows), nil)
	}
	var visit func(n *node, box cost.Box)
	visit = func(n *node, box cost.Box) {
		if n.left == nil {
			box = t.subdivide(all, n.rows, all.tighten(box, n.rows), groups*float64(len(n.rows))/float64(sample.Rows), len(cells))
			cells = append(cells, Cell{n.rows, box})
			return
		}
		c := n.cut
		if c.axis != byCount {
			c.axis = t.Keys[c.axis]
		}
		left, right := all.boxesAfter(c, box)
		visit(n.left, left)
		visit(n.right, right)
	}
	count := max(1, min(int(math.Ceil(groups)), sample.Rows/minCellSample))
	visit(o.space(nil, points).grow(sequence(0, sample.Rows), count, 1, count), box)
	return cells
}

// withIDs returns the points that have these keys.
func withIDs(keys []arrow.Array) vec.Batch {
	ids := vec.NewFixed(arrow.PrimitiveTypes.Uint64, nil, vec.Convert[uint64](sequence(0, keys[0].Len())))
	return vec.Batch{Rows: ids.Len(), Columns: append(slices.Clip(keys), ids)}
}

// subdivide returns one of the row groups of a cell that has too few sampled rows to be cut further. It takes the rows to
// be evenly spread in the box, and halves that as the layout would. The seed decides which halves it keeps.
func (t Trial) subdivide(r *ranker, rows []int32, box cost.Box, groups float64, seed int) cost.Box {
	if groups < fairUnevenness {
		return box
	}
	// A side cannot be cut into more parts than it has values.
	parts := make([]float64, len(box))
	for _, key := range t.Keys {
		parts[key] = distinct(r.codes[key], rows)
	}
	for place := fraction(seed); groups > 1; groups /= 2 {
		axis := t.halve(box, parts)
		if axis < 0 {
			break
		}
		side := &box[axis]
		kept := side.Width() / min(groups, 2)
		if place *= 2; place < 1 {
			side.High = side.Low + kept
		} else {
			side.Low, place = side.High-kept, place-1
		}
		parts[axis] /= 2
	}
	return box
}

// halve returns the key on which the layout would halve a box, or -1.
func (t Trial) halve(box cost.Box, parts []float64) int {
	var profiles []cost.Profile
	if t.Layout == snapshot.Learned {
		profiles = t.Demand.Profiles(box)
	}
	best, most := -1, 0.0
	for _, key := range t.Keys {
		side := box[key]
		gain := side.Width() * minWidth // Width decides only where no filter gains.
		if profiles != nil {
			left, right, p := side, side, profiles[key]
			left.High, right.Low = side.Low+side.Width()/2, side.Low+side.Width()/2
			gain += p.Reach(side) - (p.Reach(left)+p.Reach(right))/2
		}
		if parts[key] >= 2 && side.Width() > 0 && gain > most {
			best, most = key, gain
		}
	}
	return best
}

// distinct estimates how many values a cell has. If few of its sampled rows share one, there is no telling.
func distinct(codes []uint64, rows []int32) float64 {
	values := make([]uint64, len(rows))
	for i, row := range rows {
		values[i] = codes[row]
	}
	slices.Sort(values)
	if n := len(slices.Compact(values)); 2*n < len(rows) {
		return float64(n)
	}
	return math.Inf(1)
}
