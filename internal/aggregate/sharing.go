package aggregate

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// source identifies what a slot is given from one batch.
type source struct {
	skipped bool
	// selectors decide which rows are taken: the filter, and the arguments that have nulls.
	selectors [4]arrow.Array
	values    [4]arrow.Array
}

func (in Input) source(s slot) (src source) {
	if in.counts != nil && s.counts() {
		src.values[0] = in.counts[s.call]
		return src
	}
	filter := in.filter(s.call)
	src.selectors[0], src.selectors[1] = filter.Values, filter.Entries
	for i, arg := range in.args(s.call) {
		if arg.Values.NullN() != 0 {
			src.selectors[2+i] = arg.Values
		}
		if !s.counts() {
			src.values[2*i], src.values[2*i+1] = arg.Values, arg.Entries
		}
	}
	return src
}

// separate gives a copy of their accumulator to the slots whose source is not their leader's.
func (t *table) separate(sources []source) {
	var before []int
	for i, leader := range t.leaders {
		if sources[i] == sources[leader] {
			continue
		}
		if before == nil {
			before = slices.Clone(t.leaders)
		}
		first := leader + 1
		for before[first] != leader || sources[first] != sources[i] {
			first++
		}
		if t.leaders[i] = first; first == i {
			t.accumulators[i] = t.slots[i].kind.make()
			t.accumulators[i].grow(t.groups.len())
			for groups := range t.chunks() {
				t.accumulators[i].merge(&assignment{rows: len(groups), groups: groups}, t.accumulators[leader].save(groups))
			}
		}
	}
}
