package advice

import (
	"cmp"
	"context"
	"math"
	"slices"

	"flightd/internal/snapshot"
	"flightd/layout"
)

const (
	// rewriteCost is how many rows a scan reads in the time that a rewrite takes for one.
	rewriteCost = 10
	// A refit must divide the table's reads by minGain, which is well above the model's error. One that rewrites the whole
	// table must divide them by wholeGain more, so a few files that hold most of the saving go alone.
	minGain   = 1.25
	wholeGain = 1.25
)

// wasteShares are the parts of the possible saving that the sets of files to try are to hold.
var wasteShares = []float64{0.6, 0.8, 0.95, math.Inf(1)}

// Refit returns the files that are worth laying out again, if any, beside those that a request picks anyway.
//
// Filters are expected to go on as they have since a file was written, up to the table's volume. So a file is
// rewritten only once its layout has cost about as much as the rewrite does.
func (m *Model) Refit(ctx context.Context, r layout.Request, volume float64) (best map[snapshot.FileID]bool, _ error) {
	plan := func(files []*snapshot.File) (layout.Plan, map[snapshot.FileID]bool) {
		r.Learning.Refit = map[snapshot.FileID]bool{}
		for _, f := range files {
			r.Learning.Refit[f.ID] = true
		}
		return layout.Pick(m.table, r), r.Learning.Refit
	}
	files := slices.DeleteFunc(slices.Collect(m.table.Files()), func(f *snapshot.File) bool { return f.Cluster == nil })
	whole, _ := plan(files)
	waste := m.waste(m.cells(whole, m.learnedTrial()))
	slices.SortStableFunc(files, func(a, b *snapshot.File) int { return cmp.Compare(waste[b.ID], waste[a.ID]) })
	wasted := func(f *snapshot.File) float64 { return max(waste[f.ID], 0) * float64(f.LiveRows()) }
	var allWasted float64
	for _, f := range files {
		allWasted += wasted(f)
	}

	usual, _ := plan(nil)
	before, tableRows := m.After(usual).Share, float64(m.table.Totals.LiveRows)
	if allWasted/tableRows < before-before/minGain {
		return nil, nil
	}
	least, n := before/minGain, 0
	var setWasted, setRows, setFilters float64
	for _, share := range wasteShares {
		from := n
		for ; n < len(files) && setWasted < share*allWasted; n++ {
			rows, since := float64(files[n].LiveRows()), float64(m.learning.FilterCount-files[n].Cluster.FilterCount)
			setWasted, setRows, setFilters = setWasted+wasted(files[n]), setRows+rows, setFilters+rows*min(math.Abs(since), volume)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		} else if n == from {
			continue
		}
		refit, set := plan(files[:n])
		after, extra := m.After(refit).Share, float64(refit.Rows()-usual.Rows())/tableRows
		repaid := (before-after)*setFilters/setRows >= rewriteCost*extra
		if score := after * math.Pow(wholeGain, extra); repaid && score < least {
			best, least = set, score
		}
	}
	return best, nil
}

// waste returns, for each file, how much more often filters read its rows than they would in these predicted cells.
func (m *Model) waste(fresh []cell) map[snapshot.FileID]float64 {
	demand, waste := m.learning.Demand, map[snapshot.FileID]float64{}
	for f := range m.table.Files() {
		for _, c := range m.present[f.ID] {
			waste[f.ID] += demand.Reach(c.box) * c.rows / float64(f.LiveRows())
		}
	}
	for _, c := range fresh {
		if len(c.sampled) == 0 {
			continue
		}
		reach := demand.Reach(c.box)
		for _, row := range c.sampled {
			file := m.sampledFrom[row]
			waste[file] -= reach / float64(len(m.sampled[file]))
		}
	}
	return waste
}
