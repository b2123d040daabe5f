package layout

import (
	"slices"

	"flightd/internal/snapshot"
	"flightd/internal/value"
)

// A run is the files that one rewrite made or, if it is picked, the input of a rewrite in the plan.
type run struct {
	files       []*snapshot.File
	rows, bytes int64
	picked      bool
	// merged is set once all of its files have gone to other runs.
	merged bool
	// core is nil until coreOf computes it.
	core box
	// unclustered files have no quantiles, so their core comes from bounds, which one outlier stretches.
	unclustered bool
}

func newRun(files []*snapshot.File, picked bool) *run {
	return &run{
		files: files, rows: sum(files, (*snapshot.File).LiveRows), bytes: sum(files, dataBytes),
		picked: picked, unclustered: files[0].Cluster == nil,
	}
}

// groupRuns returns the runs that clustered files belong to, in order of their first files.
func groupRuns(files []*snapshot.File) []*run {
	var lists [][]*snapshot.File
	index := map[uint64]int{}
	for _, f := range files {
		i, seen := index[f.Cluster.Run]
		if !seen {
			i, lists = len(lists), append(lists, nil)
			index[f.Cluster.Run] = i
		}
		lists[i] = append(lists[i], f)
	}
	runs := make([]*run, len(lists))
	for i, list := range lists {
		runs[i] = newRun(list, false)
	}
	return runs
}

func (p *partition) coreOf(r *run) box {
	if r.core == nil {
		r.core = p.ranks().core(r.files...)
	}
	return r.core
}

// remove takes files out of a run that is not picked.
func (r *run) remove(taken map[*snapshot.File]bool) {
	kept := slices.DeleteFunc(r.files, func(f *snapshot.File) bool { return taken[f] })
	if r.merged = len(kept) == 0; !r.merged && len(kept) < len(r.files) {
		*r = *newRun(kept, false)
	}
}

// join picks as many leading runs as MaxBytes has room for, and returns the one run that they will
// make. It returns none if they are fewer than least, or if they overlap only because all keys are equal.
func (p *partition) join(why reason, runs []*run, least int) []*run {
	n := 0
	for room := p.bytesLeft; n < len(runs); n++ {
		if r := runs[n]; !r.picked {
			if room -= sum(r.files, diskBytes); room < 0 {
				p.postpone(r.files...)
				break
			}
		}
	}
	if runs = runs[:n]; n < least || why == overlapping && p.allEqual(runs) {
		return nil
	}
	joined := p.predict(runs)
	for _, r := range runs {
		if !r.picked {
			p.take(why, r.files...)
		}
		joined.files, r.merged = append(joined.files, r.files...), true
	}
	return []*run{joined}
}

// allEqual reports whether all the rows of the runs are equal on every key.
func (p *partition) allEqual(runs []*run) bool {
	for _, key := range p.keys {
		first := runs[0].files[0].Stats.Of(key).Min
		for _, r := range runs {
			for _, f := range r.files {
				b := f.Stats.Of(key)
				if value.Compare(b.Min, first) != 0 || value.Compare(b.Max, first) != 0 || b.Nulls%f.Rows+b.NaNs%f.Rows != 0 {
					return false
				}
			}
		}
	}
	return true
}

// predict returns the run that merging these would make, without its files. Its core comes from the
// clustered runs among them, if there are any.
func (p *partition) predict(runs []*run) *run {
	joined := &run{picked: true, unclustered: !slices.ContainsFunc(runs, func(r *run) bool { return !r.unclustered })}
	for _, r := range runs {
		joined.rows, joined.bytes = joined.rows+r.rows, joined.bytes+r.bytes
		if r.unclustered == joined.unclustered {
			joined.core = joined.core.union(p.coreOf(r))
		}
	}
	return joined
}
