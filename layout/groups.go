package layout

import (
	"math"
	"slices"

	"flightd/internal/snapshot"
	"flightd/layout/order"
)

// maxRefinement is how many times smaller than the table's a run's row groups may be.
const maxRefinement = 8

// groupRowsOf returns the rows in each row group of a picked run.
//
// A run with a hundredth of the rows, spread over both of two keys, would have row groups ten times as
// wide as those of a rebuilt table, and filters would skip few of them. So it gets smaller ones.
func (p *partition) groupRowsOf(r *run) int {
	// Files that are laid out again are not sparse: they hold their part of the table. And with finer row groups,
	// every such rewrite would seem to pay.
	if r.rows == p.rows || slices.ContainsFunc(r.files, func(f *snapshot.File) bool { return p.Learning.Refit[f.ID] }) {
		return p.groupRows
	}
	widths := p.coreOf(r).lengths()
	for k, width := range widths {
		widths[k] = min(width/coreShare, 1)
	}
	cubeShare := min(1, float64(p.Properties.MaxCubeBytes)/float64(p.bytes+1))
	rebuiltSide := math.Pow(max(1, cubeShare*p.groupsIn(p.rows, p.bytes, p.groupRows)), -1/float64(len(p.keys)))
	fullSide := order.CellSide(widths, float64(r.rows)/float64(p.groupRows))
	// Each row group also costs a scan some time, so the side goes only most of the way to a rebuild's.
	side := math.Pow(fullSide, 0.25) * math.Pow(rebuiltSide, 0.75)
	rows := float64(r.rows)
	for _, width := range widths {
		rows /= max(1, width/side)
	}
	return max(min(int(rows), p.groupRows), p.groupRows/maxRefinement, order.MinGroupRows)
}

// groupsIn returns about how many row groups some rows make. Every file has at least one.
func (p *planner) groupsIn(rows, bytes int64, groupRows int) float64 {
	return max(float64(rows)/float64(groupRows), float64(bytes)/float64(p.target))
}

// groupsOf returns how many row groups a run has or, if it is picked, will have.
func (p *partition) groupsOf(r *run) float64 {
	if r.picked {
		return p.groupsIn(r.rows, r.bytes, p.groupRowsOf(r))
	}
	return float64(sum(r.files, func(f *snapshot.File) int64 { return int64(f.Groups) }))
}
