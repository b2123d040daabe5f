package layout

import "slices"

// spareGain is how many times faster a cube's scans must become for spare rows to be spent.
const spareGain = 1.2

// mergeSpare joins as many of the smallest runs as SpareRows covers, if that pays. The other rules
// put up with several runs because more rows will come and merge them anyway.
func (p *partition) mergeSpare(runs []*run) []*run {
	if p.SpareRows == 0 || !p.Properties.AutoRecluster || len(runs) < 2 {
		return runs
	}
	slices.SortStableFunc(runs, byRows)
	var n, files int
	var rows int64
	for _, r := range runs {
		extra := r.rows * int64(one(!r.picked))
		if rows+extra > p.SpareRows {
			break
		}
		n, rows, files = n+1, rows+extra, files+len(r.files)
	}
	if n < 2 || int64(files) < p.Properties.MinOffendingFiles {
		return runs
	}
	var before float64
	after := p.readTime(p.foresee(runs[:n]))
	for i, r := range runs {
		cost := p.readTime(r)
		if before += cost; i >= n {
			after += cost
		}
	}
	if before < spareGain*after {
		return runs
	}
	made := p.join(overlapping, runs[:n], n)
	if made == nil {
		return runs
	}
	p.SpareRows -= rows
	return append(made, runs[n:]...)
}
