package order

import "slices"

// minRareGroups is the fewest row groups that a cell must make for its rare rows to get one more.
const minRareGroups = 8

// proposeRare adds the cuts that set less than a row group apart: rare nulls, and the few rows on either side of a value
// that most have, such as the true ones of is_fraud. Left among the others, they would stretch the bounds of every row
// group. The probes may hold none of them, so it looks at all the cell's rows, but only if such a cut would save.
func (s scorer) proposeRare(proposals []proposal, rows []int32) []proposal {
	if s.groups < minRareGroups {
		return proposals
	}
	codes, n := s.axes[s.axis].codes, len(s.probes)
	add := func(c cut, left int) {
		share := float64(left) / float64(n)
		if !s.underGroup(min(share, 1-share)) {
			return
		}
		saved := s.saved(c, share)
		beyond := func(row int32) bool {
			return codes[row] != codes[c.pivot] && (codes[row] > codes[c.pivot]) == c.through
		}
		if saved > 0 && slices.ContainsFunc(rows, beyond) {
			proposals = append(proposals, proposal{cut: c, score: saved / entropy(1/float64(s.groups)), rare: true})
		}
	}
	middle := s.probes[n/2]
	if from, to := s.equalTo(middle); 2*(to-from) > n {
		add(cut{s.axis, middle, false}, from)
		add(cut{s.axis, middle, true}, to)
	}
	values := s.side
	if values.Null = false; s.side.Null && s.profile.Reach(values) < s.reach {
		least, _ := extent(rows, codes)
		first := rowWith(rows, codes, least)
		if _, isValue := s.ranker.rank(s.axis, first); !isValue {
			_, nulls := s.equalTo(first)
			add(cut{s.axis, first, true}, nulls)
		}
	}
	return proposals
}
