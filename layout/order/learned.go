package order

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"flightd/layout/cost"
)

const (
	// A cell's cut is chosen from probesPerGroup of its rows for each of its row groups, within these limits.
	probesPerGroup       = 4
	minProbes, maxProbes = 64, 4096
	// plainBonus lets the plain tree's cut win where another scores about the same. Its cells come out squarer.
	plainBonus = 1.05
)

// edgeShares are the shares of a cell that the learned tree tries to cut off, at either end of each key.
var edgeShares = []float64{0.002, 0.005, 0.01, 0.015, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5}

// A proposal is a cut that was scored on a few of a cell's rows.
type proposal struct {
	cut
	// groups is how many row groups are to go left if the pivot is a rare value. The cut then moves to that very place.
	// It is 0 at a frequent value, where the cut stays.
	groups int
	score  float64
	// rare says that it cuts off less than a row group.
	rare bool
}

// chooseLearned returns the cut that saves the filters most in rows that are to make this many row groups. It also
// returns their box, tightened. Where no cut saves anything, it cuts as the plain tree does, which is the best guess
// for filters that have not been seen.
func (s *space) chooseLearned(rows []int32, groups int, box cost.Box) (cut, cost.Box) {
	probes := scattered(rows, min(max(probesPerGroup*groups, minProbes), maxProbes))
	loose := box
	box = s.ranker.tighten(box, probes)
	for axis := range box {
		if box[axis] == cost.OnlyNulls && loose[axis] != cost.OnlyNulls { // The probes would miss rare values.
			box[axis] = s.ranker.sideOf(axis, rows)
		}
	}
	plain := s.plainSides(box, probes)
	var proposals []proposal
	for axis, profile := range s.ranker.Profiles(box) {
		if len(profile) == 0 {
			continue
		}
		s.sort(probes, s.axes[axis].codes)
		scorer := scorer{s, axis, probes, groups, box[axis], profile, profile.Reach(box[axis])}
		for _, left := range placesAmong(groups) {
			proposals = scorer.propose(proposals, left, 1)
		}
		if len(plain) > 0 && plain[0].axis == axis {
			proposals = scorer.propose(proposals, leftCells(plain, groups), plainBonus)
		}
		proposals = scorer.proposeRare(proposals, rows)
	}
	slices.SortStableFunc(proposals, func(a, b proposal) int { return cmp.Compare(b.score, a.score) })
	// Probes can misjudge the size of a side. Each try reads all the rows, so there are few.
	const tries = 4
	groupRows := float64(len(rows)) / float64(groups)
	for _, p := range proposals[:min(len(proposals), tries)] {
		var uneven float64
		if p.groups > 0 {
			p.cut, uneven = s.cutNear(rows, p.axis, len(rows)*p.groups/groups, groupRows)
		} else if !p.rare {
			uneven = unevenSides(s.divide(rows, p.cut), len(rows), groupRows)
		}
		if uneven <= fairUnevenness {
			return p.cut, box
		}
	}
	return s.choose(rows, groups), box
}

// plainSides is sides, judged by a box and a few of its rows.
func (s *space) plainSides(box cost.Box, probes []int32) []side {
	sides := s.sides(probes)
	for i := range sides {
		sides[i].width = max(box[sides[i].axis].Width(), minWidth)
	}
	return widestFirst(sides)
}

// placesAmong returns the numbers of row groups that a cut may send left.
func placesAmong(groups int) (places []int) {
	for _, share := range edgeShares {
		n := min(max(int(math.Round(share*float64(groups))), 1), groups-1)
		places = append(places, n, groups-n)
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// A scorer scores the cuts of one cell on one key.
type scorer struct {
	*space
	axis int
	// probes are sorted by the key.
	probes  []int32
	groups  int
	side    cost.Side
	profile cost.Profile
	// reach is the profile's without a cut.
	reach float64
}

// propose adds the cut that sends this many row groups left. If a frequent value lies there, it adds the cuts on either
// side of that value instead.
func (s scorer) propose(proposals []proposal, left int, bonus float64) []proposal {
	n := len(s.probes)
	pivot := s.probes[left*n/s.groups]
	from, to := s.equalTo(pivot)
	add := func(p proposal, share float64) {
		if s.underGroup(min(share, 1-share)) {
			return
		}
		p.score = bonus * s.saved(p.cut, share) / entropy(share)
		if p.score > 0 && !slices.Contains(proposals, p) {
			proposals = append(proposals, p)
		}
	}
	if to-from == 1 {
		add(proposal{cut: cut{s.axis, pivot, false}, groups: left}, float64(left)/float64(s.groups))
		return proposals
	}
	add(proposal{cut: cut{s.axis, s.probes[from], false}}, float64(from)/float64(n))
	add(proposal{cut: cut{s.axis, s.probes[from], true}}, float64(to)/float64(n))
	return proposals
}

// equalTo returns the positions of the probes that have a row's value, or else where they would be.
func (s scorer) equalTo(row int32) (from, to int) {
	codes := s.axes[s.axis].codes
	from = sort.Search(len(s.probes), func(i int) bool { return codes[s.probes[i]] >= codes[row] })
	return from, sort.Search(len(s.probes), func(i int) bool { return codes[s.probes[i]] > codes[row] })
}

// underGroup reports whether a share of the cell is too little for a fair row group.
func (s scorer) underGroup(share float64) bool { return share*float64(s.groups)*fairUnevenness < 1 }

// saved returns the share of the cell's rows that the mean filter can skip thanks to a cut that sends this share left.
func (s scorer) saved(c cut, share float64) float64 {
	const roundingError = 1e-12
	left, right := s.ranker.sidesAfter(c, s.side)
	return s.reach - share*s.profile.Reach(left) - (1-share)*s.profile.Reach(right) - roundingError
}

// entropy is the price of a cut that sends this share left, by which its saving is divided to make its score. A cell has
// only so many cuts before it is a row group. Halving uses up one of them for every row, but cutting off 1% uses up 0.08
// on average, so it needs to save only that much of what halving would.
func entropy(share float64) float64 { return -share*math.Log2(share) - (1-share)*math.Log2(1-share) }
