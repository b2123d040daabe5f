package rewrite

import (
	"context"
	"iter"
	"slices"

	"flightd/internal/datafile"
	"flightd/internal/parallel"
	"flightd/internal/vec"
)

const (
	// rangesAhead is how many requests a reader of a remote store keeps under way. Together
	// they hold about a batch's worth of bytes.
	rangesAhead = 16
	// minRangeBytes is the smallest request. With little memory, it is faster to make fewer at once.
	minRangeBytes = 512 << 10
)

// A groupRange is some row groups of one input, which share their requests.
type groupRange struct {
	openInput
	groups []int
}

// fetchedGroups is groups for a remote store. It fetches ahead of the loads, which then only decode.
func (rw *rewriter) fetchedGroups(inputs []input, what reading) iter.Seq[load] {
	rangeBytes, largest := max(rw.batchBytes/rangesAhead, minRangeBytes), int64(1)
	for _, in := range inputs {
		largest = max(largest, min(rangeBytes, in.Bytes), in.Bytes/int64(in.Groups))
	}
	ahead := int(min(max(rw.batchBytes/largest, 1), rangesAhead))
	fetched := parallel.InOrder(rw.groupRanges(inputs, rangeBytes), ahead, func(s groupRange) (groupRange, error) {
		s.reader = s.reader.Merged(s.groups, what.fields)
		return s, s.reader.Fetch(rw.lifetime)
	})
	return func(yield func(load) bool) {
		for s, err := range fetched {
			if err != nil {
				yield(load{get: func(context.Context, *vec.Arena) (vec.Batch, error) { return vec.Batch{}, err }})
				return
			}
			for _, group := range s.groups {
				get := func(ctx context.Context, arena *vec.Arena) (vec.Batch, error) {
					return s.read(ctx, arena, s.reader, group, what)
				}
				if !yield(s.load(get)) {
					return
				}
			}
		}
	}
}

// groupRanges cuts the row groups that have live rows into ranges of about this size.
func (rw *rewriter) groupRanges(inputs []input, bytes int64) iter.Seq2[groupRange, error] {
	return func(yield func(groupRange, error) bool) {
		for in, err := range rw.open(inputs) {
			if err != nil {
				yield(groupRange{}, err)
				return
			}
			var live []int
			for i, g := range in.reader.Groups() {
				if in.liveCount(g) > 0 {
					live = append(live, i)
				}
			}
			for groups := range slices.Chunk(live, datafile.GroupsPerRead(in.File, bytes)) {
				if !yield(groupRange{in, groups}, nil) {
					return
				}
			}
		}
	}
}
