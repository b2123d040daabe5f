package layout

import (
	"math"

	"flightd/internal/snapshot"
	"flightd/layout/order"
)

const (
	// A young run's row groups are up to maxRefinement times finer than the table's, but never
	// under order.MinGroupRows.
	maxRefinement = 8
	// A typical range of one key selects rangeShare of the rows, and one of all keys boxShare.
	rangeShare = 0.01
	boxShare   = 0.001
	// Visiting a cached row group takes a scan about as long as this many of its rows.
	groupVisitRows = 1024
)

// spread returns how far a run's rows spread on each key.
func (p *partition) spread(r *run) []float64 {
	widths := p.coreOf(r).lengths()
	for k, width := range widths {
		widths[k] = min(width/coreShare, 1)
	}
	return widths
}

// bestEdge returns the side of a row group after a full rebuild.
func (p *partition) bestEdge() float64 {
	groups := p.groupsIn(p.rows, p.bytes, p.groupRows) * min(1, float64(p.Properties.MaxCubeBytes)/float64(p.bytes+1))
	return math.Pow(max(1, groups), -1/float64(len(p.keys)))
}

// groupsIn returns about how many row groups some rows make. Every file has at least one.
func (p *planner) groupsIn(rows, bytes int64, groupRows int) float64 {
	return max(float64(rows)/float64(groupRows), float64(bytes)/float64(p.target))
}

// groupRowsOf returns the size of the row groups that a run gets when it is written. A sparse
// run's groups would be wide, so it gets finer ones, which go most of the way to the best order.CellSide.
func (p *partition) groupRowsOf(r *run) int {
	if r.rows == p.rows {
		return p.groupRows
	}
	widths := p.spread(r)
	side := math.Pow(order.CellSide(widths, float64(r.rows)/float64(p.groupRows)), 0.25) * math.Pow(p.bestEdge(), 0.75)
	rows := float64(r.rows)
	for _, width := range widths {
		rows /= max(1, width/side)
	}
	return max(min(int(rows), p.groupRows), p.groupRows/maxRefinement, order.MinGroupRows)
}

// groupsOf returns how many row groups a run has, or will have.
func (p *partition) groupsOf(r *run) float64 {
	if r.picked {
		return p.groupsIn(r.rows, r.bytes, p.groupRowsOf(r))
	}
	return float64(sum(r.files, func(f *snapshot.File) int64 { return int64(f.Groups) }))
}

// readTime is readCost with the visits to row groups, which a young run's fine ones multiply.
func (p *partition) readTime(r *run) float64 {
	return p.readCost(r) * (1 + groupVisitRows*p.groupsOf(r)/float64(r.rows))
}

// readCost returns what filters pay for a run, counted in rows of a fully rebuilt table. It weighs
// three kinds alike: one value of one key, a range of one key, and a range of every key.
func (p *partition) readCost(r *run) float64 {
	widths, keys := p.spread(r), float64(len(p.keys))
	side, best, span := order.CellSide(widths, p.groupsOf(r)), p.bestEdge(), math.Pow(boxShare, 1/keys)
	meanSide, boxes := 0.0, 1.0
	for _, width := range widths {
		meanSide += min(width, side) / keys
		boxes *= (span + min(width, side)) / (span + best)
	}
	return float64(r.rows) * (meanSide/best + (rangeShare+meanSide)/(rangeShare+best) + boxes) / 3
}
