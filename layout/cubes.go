package layout

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"

	"flightd/internal/snapshot"
	"flightd/layout/order"
)

// A partition is the state of planning for the files with one value of the partition columns.
type partition struct {
	*planner
	files       []*snapshot.File
	rows, bytes int64
	ranks       func() *rankSpace
}

// A cube is the files that are clustered together.
type cube struct {
	id uint64
	// files holds those that match the request's filter.
	files []*snapshot.File
	// bytes counts all of its files, and what the plan adds. sealedBytes is the most in their clustering metadata.
	bytes       int64
	sealedBytes int64
}

func (c *cube) size() int64 { return max(c.bytes, c.sealedBytes) }

// cluster plans one partition of a table that has keys.
func (p *planner) cluster(files []*snapshot.File) {
	part := &partition{planner: p, files: files, rows: sum(files, (*snapshot.File).LiveRows), bytes: sum(files, dataBytes)}
	part.ranks = sync.OnceValue(func() *rankSpace { return newRankSpace(files, p.keys) })
	appended, refit, outdated, cubes := part.classify()
	var open []*cube
	var unpicked []*snapshot.File
	for _, c := range cubes {
		if c.size() < p.Properties.MaxCubeBytes {
			open = append(open, c)
			continue
		}
		p.tally.add(sealed, c.files...)
		unpicked = append(unpicked, c.files...)
	}
	appended = append(p.takeEach(unclustered, appended), p.takeEach(misfit, refit)...)
	if p.Full {
		appended = append(appended, p.takeEach(rebuilt, outdated)...)
	} else {
		p.tally.add(otherKeys, outdated...)
		unpicked = append(unpicked, outdated...)
	}
	if p.Full || !p.Properties.Incremental {
		unpicked = append(unpicked, part.rebuild(appended, open)...)
	} else {
		unpicked = append(unpicked, part.extend(appended, open)...)
	}
	p.purge(unpicked)
}

// classify divides the files that match the request's filter into unclustered ones, those to lay out again, those
// clustered under other keys or another layout, and the cubes of the rest, oldest first.
func (p *partition) classify() (appended, refit, outdated []*snapshot.File, _ []*cube) {
	cubes := map[uint64]*cube{}
	for _, f := range p.files {
		var list *[]*snapshot.File
		switch {
		case f.Cluster == nil:
			list = &appended
		case p.Learning.Refit[f.ID]:
			list = &refit
		case !p.current(f):
			list = &outdated
		default:
			c := cubes[f.Cluster.Cube]
			if c == nil {
				c = &cube{id: f.Cluster.Cube}
				cubes[c.id] = c
			}
			c.bytes, c.sealedBytes = c.bytes+f.Bytes, max(c.sealedBytes, f.Cluster.SealedBytes)
			list = &c.files
		}
		if p.matches(f) {
			*list = append(*list, f)
		}
	}
	return appended, refit, outdated, slices.SortedFunc(maps.Values(cubes), func(a, b *cube) int { return cmp.Compare(a.id, b.id) })
}

// takeEach returns those of the files that MaxBytes has room for.
func (p *planner) takeEach(why reason, files []*snapshot.File) []*snapshot.File {
	return slices.DeleteFunc(files, func(f *snapshot.File) bool { return !p.take(why, f) })
}

// rebuild lays out the open cubes anew, with the appended files. It returns the files that it leaves.
func (p *partition) rebuild(appended []*snapshot.File, open []*cube) (unpicked []*snapshot.File) {
	var old []*snapshot.File
	for _, c := range open {
		old = append(old, c.files...)
	}
	why := rebuilt
	if !p.Full {
		why = notIncremental
		if len(appended) == 0 && (p.converged || len(groupRuns(old)) < 2) {
			return old
		}
	}
	slices.SortFunc(old, byID) // Under MaxBytes, the files that have waited longest go first.
	p.startCubes(append(appended, p.takeEach(why, old)...))
	return nil
}

// extend adds appended files to the newest open cube as far as it has room, and merges runs within
// each cube. It returns the files that it leaves.
func (p *partition) extend(appended []*snapshot.File, open []*cube) (unpicked []*snapshot.File) {
	for i, c := range open {
		runs := groupRuns(c.files)
		if i == len(open)-1 && len(appended) > 0 {
			n, filled := fill(appended, p.Properties.MaxCubeBytes-c.bytes)
			runs = append(runs, newRun(appended[:n:n], true))
			appended, c.bytes = appended[n:], c.bytes+filled
		}
		if !p.converged {
			runs = p.merge(runs)
		}
		for _, r := range p.mergeExtra(runs) {
			if r.picked {
				p.write(r, c)
			} else {
				unpicked = append(unpicked, r.files...)
			}
		}
	}
	p.startCubes(appended)
	return unpicked
}

// startCubes plans as many new cubes as the files fill.
func (p *partition) startCubes(files []*snapshot.File) {
	slices.SortFunc(files, byID)
	for len(files) > 0 {
		n, filled := fill(files, p.Properties.MaxCubeBytes)
		p.write(newRun(files[:n:n], true), &cube{id: uint64(files[n-1].ID), bytes: filled})
		files = files[n:]
	}
}

// write adds the bins that lay out a run. Its id is that of its newest input. That is unique, since
// only one rewrite of a file can commit.
func (p *partition) write(r *run, c *cube) {
	cluster := &snapshot.Cluster{
		Keys: p.keys, Layout: p.layout, TargetBytes: p.target,
		Cube: c.id, Run: uint64(slices.MaxFunc(r.files, byID).ID), FilterCount: p.Learning.FilterCount, Fit: p.Learning.Fit,
	}
	if c.bytes >= p.Properties.MaxCubeBytes {
		cluster.SealedBytes = c.bytes
	}
	groupRows := p.groupRowsOf(r)
	for _, files := range p.regions(r.files) {
		p.add(Bin{Files: files, Cluster: cluster, GroupRows: groupRows, OtherRows: p.otherRows(files), Demand: p.Learning.Demand})
	}
}

// otherRows summarizes each key over the partition's other files.
func (p *partition) otherRows(files []*snapshot.File) [][]order.WeightedValue {
	if len(p.keys) == 1 || len(files) == len(p.files) || p.layout == snapshot.Learned {
		return nil
	}
	inside := make(map[snapshot.FileID]bool, len(files))
	for _, f := range files {
		inside[f.ID] = true
	}
	// This runs for every bin, so it reads a bounded number of files.
	stride := int(math.Ceil(float64(len(p.files)) / (4 * histogramFiles)))
	var others []*snapshot.File
	for i := 0; i < len(p.files); i += stride {
		if f := p.files[i]; !inside[f.ID] {
			others = append(others, f)
		}
	}
	summary := make([][]order.WeightedValue, len(p.keys))
	for k, key := range p.keys {
		summary[k] = summarize(others, key, histogramFiles/4)
		for i := range summary[k] {
			summary[k][i].Rows *= float64(stride)
		}
	}
	return summary
}
