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
	grid        func() *grid
}

// A cube is the files that are clustered together.
type cube struct {
	id uint64
	// files holds those that the request may touch. bytes counts all, and what the plan adds.
	files       []*snapshot.File
	bytes       int64
	sealedBytes int64
}

func (c *cube) size() int64 { return max(c.bytes, c.sealedBytes) }

// cluster plans one partition of a table that has keys.
func (p *planner) cluster(files []*snapshot.File) {
	part := &partition{planner: p, files: files, rows: sum(files, (*snapshot.File).LiveRows), bytes: sum(files, dataBytes)}
	part.grid = sync.OnceValue(func() *grid { return newGrid(files, p.keys) })
	fresh, foreign, cubes := part.classify()
	var open []*cube
	var idle []*snapshot.File
	for _, c := range cubes {
		if c.size() < p.Properties.MaxCubeBytes {
			open = append(open, c)
			continue
		}
		p.tally.add(sealed, c.files...)
		idle = append(idle, c.files...)
	}
	fresh = p.takeEach(unclustered, fresh)
	if p.Full {
		fresh = append(fresh, p.takeEach(rebuilt, foreign)...)
	} else {
		p.tally.add(otherKeys, foreign...)
		idle = append(idle, foreign...)
	}
	if p.Full || !p.Properties.Incremental {
		idle = append(idle, part.rebuild(fresh, open)...)
	} else {
		idle = append(idle, part.extend(fresh, open)...)
	}
	p.purge(idle)
}

// classify sorts out the files that the request may touch. Cubes come oldest first.
func (p *partition) classify() (fresh, foreign []*snapshot.File, _ []*cube) {
	cubes := map[uint64]*cube{}
	for _, f := range p.files {
		var list *[]*snapshot.File
		switch {
		case f.Cluster == nil:
			list = &fresh
		case !p.current(f):
			list = &foreign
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
	return fresh, foreign, slices.SortedFunc(maps.Values(cubes), func(a, b *cube) int { return cmp.Compare(a.id, b.id) })
}

// takeEach returns those of the files that MaxBytes has room for.
func (p *planner) takeEach(why reason, files []*snapshot.File) []*snapshot.File {
	return slices.DeleteFunc(files, func(f *snapshot.File) bool { return !p.take(why, f) })
}

// rebuild lays out the open cubes anew, with the fresh files. It returns the files that it leaves.
func (p *partition) rebuild(fresh []*snapshot.File, open []*cube) (idle []*snapshot.File) {
	var old []*snapshot.File
	for _, c := range open {
		old = append(old, c.files...)
	}
	why := rebuilt
	if !p.Full {
		why = notIncremental
		if len(fresh) == 0 && (p.settled || len(groupRuns(old)) < 2) {
			return old
		}
	}
	slices.SortFunc(old, byID) // Under MaxBytes, the files that have waited longest go first.
	p.found(append(fresh, p.takeEach(why, old)...))
	return nil
}

// extend adds fresh files to the newest open cube as far as it has room, and merges runs within
// each cube. It returns the files that it leaves.
func (p *partition) extend(fresh []*snapshot.File, open []*cube) (idle []*snapshot.File) {
	for i, c := range open {
		runs := groupRuns(c.files)
		if i == len(open)-1 && len(fresh) > 0 {
			n, filled := fill(fresh, p.Properties.MaxCubeBytes-c.bytes)
			runs = append(runs, newRun(fresh[:n:n], true))
			fresh, c.bytes = fresh[n:], c.bytes+filled
		}
		if !p.settled {
			runs = p.merge(runs)
		}
		for _, r := range p.mergeSpare(runs) {
			if r.picked {
				p.write(r, c)
			} else {
				idle = append(idle, r.files...)
			}
		}
	}
	p.found(fresh)
	return idle
}

// found starts as many cubes as the files fill.
func (p *partition) found(files []*snapshot.File) {
	slices.SortFunc(files, byID)
	for len(files) > 0 {
		n, filled := fill(files, p.Properties.MaxCubeBytes)
		p.write(newRun(files[:n:n], true), &cube{id: uint64(files[n-1].ID), bytes: filled})
		files = files[n:]
	}
}

// write adds the bins that lay out a run. A run is named after its newest input, which no other
// rewrite can replace.
func (p *partition) write(r *run, c *cube) {
	label := &snapshot.Cluster{
		Keys: p.keys, Layout: p.layout, TargetBytes: p.target,
		Cube: c.id, Run: uint64(slices.MaxFunc(r.files, byID).ID),
	}
	if c.bytes >= p.Properties.MaxCubeBytes {
		label.SealedBytes = c.bytes
	}
	groupRows := p.groupRowsOf(r)
	for _, files := range p.regions(r.files) {
		p.add(Bin{Files: files, Cluster: label, GroupRows: groupRows, Elsewhere: p.elsewhere(files)})
	}
}

// elsewhere returns marks for the partition's clustered rows outside these files.
func (p *partition) elsewhere(files []*snapshot.File) [][]order.WeightedValue {
	if len(p.keys) == 1 || len(files) == len(p.files) {
		return nil
	}
	inside := make(map[snapshot.FileID]bool, len(files))
	for _, f := range files {
		inside[f.ID] = true
	}
	// Reading every so-manyth file keeps a plan of many bins linear.
	stride := int(math.Ceil(float64(len(p.files)) / (4 * rulerFiles)))
	var others []*snapshot.File
	for i := 0; i < len(p.files); i += stride {
		if f := p.files[i]; !inside[f.ID] {
			others = append(others, f)
		}
	}
	marks := make([][]order.WeightedValue, len(p.keys))
	for k, key := range p.keys {
		marks[k] = marksOf(others, key, rulerFiles/4)
		for i := range marks[k] {
			marks[k][i].Rows *= float64(stride)
		}
	}
	return marks
}
