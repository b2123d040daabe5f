package layout

import (
	"cmp"
	"slices"

	"flightd/internal/snapshot"
)

const (
	// binBytes is the size past which work is cut into bins, where that costs no quality.
	binBytes = 1 << 30
	// groupFiles is about how many new files are made from each of a Bin's GroupSizes.
	groupFiles = 16
	// A file of up to trivialBytes, decoded, is always worth merging.
	trivialBytes = 256 << 10
)

// compact plans a partition of a table that has no keys: files merge in order.
func (p *planner) compact(files []*snapshot.File) {
	var picked, smalls, clustered []*snapshot.File
	for _, f := range files {
		switch {
		case !p.matches(f):
		case p.Full:
			if p.take(rebuilt, f) {
				picked = append(picked, f)
			}
		case f.Cluster != nil:
			p.tally.add(otherKeys, f)
			clustered = append(clustered, f)
		case p.tooManyDeletes(f):
			if p.take(deleted, f) {
				picked = append(picked, f)
			}
		case liveBytes(f) < p.target/2:
			smalls = append(smalls, f)
		}
	}
	p.purge(clustered)
	picked = append(picked, p.worthMerging(smalls, picked)...)
	slices.SortFunc(picked, byID)
	for _, files := range pack(picked, max(binBytes, groupFiles*p.target)) {
		bin := Bin{Files: files, GroupRows: maxGroupRows}
		for _, group := range pack(files, groupFiles*p.target) {
			bin.GroupSizes = append(bin.GroupSizes, len(group))
		}
		p.add(bin)
	}
}

// worthMerging picks the small files that grow by half or more when merged with each other and
// with those already picked. So a row is rewritten a logarithmic number of times.
func (p *planner) worthMerging(smalls, picked []*snapshot.File) []*snapshot.File {
	slices.SortStableFunc(smalls, func(a, b *snapshot.File) int { return cmp.Compare(plainBytes(a), plainBytes(b)) })
	worth, smaller := 0, sum(picked, plainBytes)
	var bytes int64
	for i, f := range smalls {
		if bytes += f.Bytes; bytes > p.bytesLeft {
			p.postpone(smalls[i:]...)
			break
		}
		if plainBytes(f) <= max(2*smaller, trivialBytes) {
			worth = i + 1
		}
		smaller += plainBytes(f)
	}
	if worth+len(picked) < 2 || !p.take(small, smalls[:worth]...) {
		return nil
	}
	return smalls[:worth]
}

// purge copies the files that have too many deletes one by one, so each keeps its place in its run.
func (p *planner) purge(files []*snapshot.File) {
	var picked []*snapshot.File
	for _, f := range files {
		if p.tooManyDeletes(f) && p.take(deleted, f) {
			picked = append(picked, f)
		}
	}
	for _, files := range pack(picked, binBytes) {
		p.add(Bin{Files: files})
	}
}

// pack cuts files into consecutive groups of at least this size, unless all of them together are less.
func pack(files []*snapshot.File, bytes int64) (packs [][]*snapshot.File) {
	for left := sum(files, dataBytes); len(files) > 0; {
		n, filled := fill(files, bytes)
		if left -= filled; left < bytes {
			n = len(files)
		}
		packs, files = append(packs, files[:n:n]), files[n:]
	}
	return packs
}

// fill counts the leading files that it takes to reach this size, or all of them.
func fill(files []*snapshot.File, bytes int64) (n int, filled int64) {
	for ; n < len(files) && filled < bytes; n++ {
		filled += dataBytes(files[n])
	}
	return n, filled
}
