package layout

import (
	"cmp"
	"slices"

	"flightd/internal/snapshot"
)

// This file has the rules that merge the runs of a cube. docs/clustering.md says what each one buys.

const (
	// Two sizes are alike while the larger is under likeRatio times the smaller.
	likeRatio = 3
	// smallRuns is how many small runs of like size are worth merging.
	smallRuns = 4
	// ExtraRows are spent only if the cube has extraGain times the row groups that it would then have.
	extraGain = 1.2
)

func alike(a, b int64) bool { return max(a, b) < likeRatio*min(a, b) }

func byRows(a, b *run) int { return cmp.Compare(a.rows, b.rows) }

// merge applies the rules to a cube's runs until none applies. The rules also see the runs that they
// have planned, so rows that would be merged several times in a row are rewritten once.
func (p *partition) merge(runs []*run) []*run {
	for _, r := range runs {
		r.picked = r.picked || p.undersized(r) && p.take(small, r.files...)
	}
	rules := []func([]*run) []*run{p.mergeSmall}
	if p.Properties.AutoRecluster {
		rules = append(rules, p.mergeAlike, p.mergeOverlapping)
	}
	for i := 0; i < len(rules) && len(runs) > 1; i++ {
		if made := rules[i](runs); len(made) > 0 {
			runs = append(slices.DeleteFunc(runs, func(r *run) bool { return r.merged }), made...)
			i = -1
		}
	}
	return runs
}

// undersized reports whether a run's files are worth writing again for their size alone: deletes or
// a larger target have made them small, or they were written far too small.
func (p *partition) undersized(r *run) bool {
	// A rewrite may leave a small last file for each of its workers.
	const lastFiles = 8
	n := int64(len(r.files))
	intended := sum(r.files, func(f *snapshot.File) int64 { return liveShare(f, max(f.Bytes, f.Cluster.TargetBytes)) })
	actual := sum(r.files, func(f *snapshot.File) int64 { return min(liveBytes(f), p.target) })
	return n > 1 && intended/n < p.target/2 || n > lastFiles && actual/(n-lastFiles) < p.target/3
}

// mergeSmall merges the runs that are under half of a file. If together they reach that size, it
// takes them all. Otherwise it needs smallRuns of like size, and takes any smaller ones with them.
func (p *partition) mergeSmall(runs []*run) []*run {
	// Sorting shrinks rows a little, so a run planned at half of a file may come out just under that.
	// Without the margin of a tenth, the next append would rewrite it.
	smalls := slices.DeleteFunc(slices.Clone(runs), func(r *run) bool {
		return r.bytes >= p.target/2 || !r.picked && sum(r.files, liveBytes) >= p.target/2*9/10
	})
	slices.SortStableFunc(smalls, byRows)
	n := len(smalls)
	if sum(smalls, func(r *run) int64 { return r.bytes }) < p.target/2 {
		for n >= smallRuns && !alike(smalls[n-1].rows, smalls[n-smallRuns].rows) {
			n--
		}
		if n < smallRuns {
			return nil
		}
	}
	return p.join(small, smalls[:n], 2)
}

// mergeAlike is size-tiered compaction. It merges a run with the runs that intersect it and are no
// larger, if min_offending_files of them, itself included, are of like size.
func (p *partition) mergeAlike(runs []*run) (made []*run) {
	wanted := int(p.Properties.MinOffendingFiles)
	if len(runs) < wanted {
		return nil
	}
	sortByPlace(runs, p.coreOf)
	var smaller []*run
	for i, r := range runs {
		if r.merged || r.unclustered { // The core of unclustered files may reach runs that few of their rows do.
			continue
		}
		smaller = smaller[:0]
		like := 0
		for _, other := range around(runs, i, wanted) {
			if other.merged || other.rows > r.rows || !r.core.intersects(other.core) {
				continue
			}
			if smaller = append(smaller, other); alike(other.rows, r.rows) {
				like++
			}
		}
		if like >= wanted {
			slices.SortStableFunc(smaller, byRows)
			made = append(made, p.join(overlapping, smaller, wanted)...)
		}
	}
	return made
}

// mergeOverlapping merges single files of like size whose boxes score above min_overlap_threshold,
// if they come from min_offending_files different runs. The runs keep their other files.
func (p *partition) mergeOverlapping(runs []*run) (made []*run) {
	wanted := int(p.Properties.MinOffendingFiles)
	if len(runs) < wanted {
		return nil
	}
	all := p.place(runs)
	taken := map[*snapshot.File]bool{}
	var set []placed
	for i, f := range all {
		if taken[f.File] {
			continue
		}
		set = append(set[:0], f)
		for _, other := range around(all, i, wanted) {
			if other.run != f.run && alike(other.Rows, f.Rows) &&
				f.box.overlaps(other.box, p.Properties.MinOverlapThreshold) && !taken[other.File] {
				set = append(set, other)
			}
		}
		// On several keys a file's outliers have row groups of their own, so files that overlap
		// only through outliers gain little from a merge.
		if len(set) >= wanted && len(p.keys) > 1 {
			core := p.ranks().core(f.File)
			set = slices.DeleteFunc(set, func(other placed) bool { return !core.intersects(p.ranks().core(other.File)) })
		}
		if len(set) < wanted || countRuns(set) < wanted {
			continue
		}
		for _, joined := range p.join(overlapping, []*run{newRun(filesOf(set), false)}, 1) {
			made = append(made, joined)
			for _, file := range joined.files {
				taken[file] = true
			}
		}
	}
	if len(made) > 0 {
		for _, r := range runs {
			r.remove(taken)
		}
	}
	return made
}

// place returns the files of the runs that are not picked, with similar boxes near each other.
func (p *partition) place(runs []*run) (all []placed) {
	for _, r := range runs {
		if r.picked {
			continue
		}
		for _, f := range r.files {
			all = append(all, placed{f, p.ranks().bounds(f), r})
		}
	}
	if len(all) > 0 {
		sortByPlace(all, func(f placed) box { return f.box })
	}
	return all
}

func countRuns(files []placed) int {
	runs := map[*run]bool{}
	for _, f := range files {
		runs[f.run] = true
	}
	return len(runs)
}

// mergeExtra merges as many of the smallest runs as ExtraRows pays for, if that leaves the cube with
// far fewer row groups. The other rules tolerate a few runs of each size, because later appends will
// merge them anyway. This rule is for a table whose appends have stopped.
func (p *partition) mergeExtra(runs []*run) []*run {
	if p.ExtraRows == 0 || !p.Properties.AutoRecluster || len(runs) < 2 {
		return runs
	}
	slices.SortStableFunc(runs, byRows)
	n, files, left := 0, 0, p.ExtraRows
	for _, r := range runs {
		if !r.picked { // A picked run is rewritten anyway.
			if r.rows > left {
				break
			}
			left -= r.rows
		}
		n, files = n+1, files+len(r.files)
	}
	if n < 2 || int64(files) < p.Properties.MinOffendingFiles {
		return runs
	}
	kept := sum(runs[n:], p.groupsOf)
	if kept+sum(runs[:n], p.groupsOf) < extraGain*(kept+p.groupsOf(p.predict(runs[:n]))) {
		return runs
	}
	made := p.join(overlapping, runs[:n], n)
	if made == nil {
		return runs
	}
	p.ExtraRows = left
	return append(made, runs[n:]...)
}
