package layout

import (
	"cmp"
	"slices"

	"flightd/internal/snapshot"
)

const (
	// Sizes are alike while the larger is under likeRatio times the smaller.
	likeRatio = 3
	// smallRuns is how many small runs of like size are worth merging.
	smallRuns = 4
	// Runs merge once reading them costs maxReadCost times what one run would, and enough of
	// them merge to come down to fairReadCost.
	maxReadCost  = 1.4
	fairReadCost = 1.2
	// For that, no run is rewritten for the sake of others that are maxLeverage times smaller.
	maxLeverage = 5
)

func alike(a, b int64) bool { return max(a, b) < likeRatio*min(a, b) }

func byRows(a, b *run) int { return cmp.Compare(a.rows, b.rows) }

// merge applies every rule to a cube's runs until none applies. A merged run takes part as it
// is foreseen, so a whole cascade becomes one rewrite.
func (p *partition) merge(runs []*run) []*run {
	for _, r := range runs {
		r.picked = r.picked || p.undersized(r) && p.take(small, r.files...)
	}
	rules := []func([]*run) []*run{p.mergeSmall}
	if p.Properties.AutoRecluster {
		rules = append(rules, p.mergeAlike, p.mergeCostly, p.mergeOffenders)
	}
	for i := 0; i < len(rules) && len(runs) > 1; i++ {
		if made := rules[i](runs); len(made) > 0 {
			runs = append(slices.DeleteFunc(runs, func(r *run) bool { return r.gone }), made...)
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
	meant := sum(r.files, func(f *snapshot.File) int64 { return liveShare(f, max(f.Bytes, f.Cluster.TargetBytes)) })
	filled := sum(r.files, func(f *snapshot.File) int64 { return min(liveBytes(f), p.target) })
	return n > 1 && meant/n < p.target/2 || n > lastFiles && filled/(n-lastFiles) < p.target/3
}

// mergeSmall joins the runs that are less than half a file: all of them if together they are
// no longer small, and otherwise those of like size. Sorted rows take a little less room than was
// foreseen, so a run that is within a tenth of that size stays.
func (p *partition) mergeSmall(runs []*run) []*run {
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

// mergeAlike joins each run with the smaller ones that it meets, where enough are of its size.
func (p *partition) mergeAlike(runs []*run) (made []*run) {
	wanted := int(p.Properties.MinOffendingFiles)
	if len(runs) < wanted {
		return nil
	}
	sortByPlace(runs, p.coreOf)
	var met []*run
	for i, r := range runs {
		if r.gone || r.guessed { // A stretched core would meet runs that are far apart.
			continue
		}
		met = met[:0]
		like := 0
		for _, other := range around(runs, i, wanted) {
			if !other.gone && other.rows <= r.rows && r.core.meets(other.core) {
				met, like = append(met, other), like+one(alike(other.rows, r.rows))
			}
		}
		if like >= wanted {
			slices.SortStableFunc(met, byRows)
			made = append(made, p.join(overlapping, met, wanted)...)
		}
	}
	return made
}

// mergeCostly joins the smallest runs once scans pay too much for them. Merging by size alone
// can leave a few runs of every size, with none large enough to make the others negligible.
func (p *partition) mergeCostly(runs []*run) []*run {
	if int64(len(runs)) < p.Properties.MinOffendingFiles {
		return nil
	}
	var rest float64
	for _, r := range runs {
		rest += p.readCost(r)
	}
	best := p.readCost(p.foresee(runs))
	if rest <= maxReadCost*best {
		return nil
	}
	slices.SortStableFunc(runs, byRows)
	joined, n := runs[0], 1
	for rest -= p.readCost(joined); n < len(runs) && rest+p.readCost(joined) > fairReadCost*best; n++ {
		joined, rest = p.foresee([]*run{joined, runs[n]}), rest-p.readCost(runs[n])
	}
	if largest := runs[n-1].rows; largest > maxLeverage*(joined.rows-largest) {
		return nil
	}
	return p.join(overlapping, runs[:n], n)
}

// mergeOffenders joins single files of like size whose boxes are nearly the same, where they
// come from enough different runs. On several keys, files that share only their tails have
// little to gain, as their outliers are in row groups of their own.
func (p *partition) mergeOffenders(runs []*run) (made []*run) {
	wanted := int(p.Properties.MinOffendingFiles)
	if len(runs) < wanted {
		return nil
	}
	all := p.place(runs)
	taken := map[*snapshot.File]bool{}
	var offenders []placed
	for i, f := range all {
		if taken[f.File] {
			continue
		}
		offenders = append(offenders[:0], f)
		for _, other := range around(all, i, wanted) {
			if other.run != f.run && alike(other.Rows, f.Rows) &&
				f.box.overlaps(other.box, p.Properties.MinOverlapThreshold) && !taken[other.File] {
				offenders = append(offenders, other)
			}
		}
		if len(offenders) < wanted {
			continue
		}
		core := p.grid().core([]*snapshot.File{f.File})
		offenders = slices.DeleteFunc(offenders, func(other placed) bool {
			return len(p.keys) > 1 && !core.meets(p.grid().core([]*snapshot.File{other.File}))
		})
		if countRuns(offenders) < wanted {
			continue
		}
		if joined := p.join(overlapping, []*run{newRun(filesOf(offenders), false)}, 1); joined != nil {
			made = append(made, joined...)
			for _, offender := range offenders {
				taken[offender.File] = true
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

// place returns the files of the runs that stay as they are, with similar boxes near each other.
func (p *partition) place(runs []*run) (all []placed) {
	for _, r := range runs {
		if r.picked {
			continue
		}
		for _, f := range r.files {
			all = append(all, placed{f, p.grid().bounds(f), r})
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
