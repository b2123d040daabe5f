package layout

import (
	"cmp"
	"math"
	"slices"

	"flightd/internal/snapshot"
	"flightd/layout/order"
)

// placed is a file with its box, and the run that it belongs to.
type placed struct {
	*snapshot.File
	box box
	run *run
}

// regions cuts a large run's input into bins. A commit replaces whole files, so a cut costs
// no quality only along a line that no file crosses. Files that all overlap stay in one bin.
func (p *partition) regions(files []*snapshot.File) [][]*snapshot.File {
	if sum(files, dataBytes) < 2*binBytes {
		return [][]*snapshot.File{files}
	}
	all := make([]placed, len(files))
	for i, f := range files {
		all[i] = placed{File: f, box: p.ranks().bounds(f)}
	}
	var regions [][]*snapshot.File
	var visit func(all []placed)
	visit = func(all []placed) {
		if at := p.cleanCut(all); at > 0 {
			visit(all[:at])
			visit(all[at:])
			return
		}
		regions = append(regions, filesOf(all))
	}
	visit(all)
	return regions
}

// cleanCut sorts the files along some key, and returns a position near the middle that none of
// them crosses, or 0. Each side stays wider than a new file would be.
func (p *partition) cleanCut(all []placed) int {
	var whole box
	var bytes int64
	for _, f := range all {
		whole, bytes = whole.union(f.box), bytes+dataBytes(f.File)
	}
	least := max(binBytes/2, 4*p.target, bytes/8)
	fileSide := order.CellSide(whole.lengths(), float64(bytes)/float64(p.target))
	axes := make([]int, len(whole))
	for k := range axes {
		axes[k] = k
	}
	slices.SortStableFunc(axes, func(a, b int) int { return cmp.Compare(whole[b].length(), whole[a].length()) })
	for _, k := range axes {
		if bytes < 2*binBytes || whole[k].length() < 4*fileSide {
			break
		}
		slices.SortFunc(all, func(a, b placed) int {
			return cmp.Or(cmp.Compare(a.box[k].low, b.box[k].low), cmp.Compare(a.box[k].high, b.box[k].high))
		})
		// Neighbours may overlap slightly: on a date key, one file may end with the day that starts the next.
		slack := whole[k].length() * min(1.5/float64(len(all)), 1.0/16)
		best, smaller := 0, least
		var left int64
		reach := math.Inf(-1)
		for i, f := range all {
			if side := min(left, bytes-left); reach-f.box[k].low < slack && side >= smaller {
				best, smaller = i, side
			}
			left, reach = left+dataBytes(f.File), max(reach, f.box[k].high)
		}
		if best > 0 {
			return best
		}
	}
	return 0
}

func filesOf(all []placed) []*snapshot.File {
	files := make([]*snapshot.File, len(all))
	for i, f := range all {
		files[i] = f.File
	}
	return files
}
