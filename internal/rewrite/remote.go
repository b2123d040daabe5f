package rewrite

import (
	"context"
	"iter"
	"slices"

	"flightd/internal/datafile"
	"flightd/internal/expr"
	"flightd/internal/parallel"
	"flightd/internal/vec"
)

const (
	// stretchesAhead is how many requests a reader of a remote store keeps under way. Together
	// they hold about a batch's worth of bytes.
	stretchesAhead = 16
	// minStretchBytes is where fewer requests at once do better than smaller ones.
	minStretchBytes = 512 << 10
)

// A stretch is some row groups of one input, which share their requests.
type stretch struct {
	openInput
	groups []int
}

// fetchedGroups is groups for a remote store. It fetches ahead of the loads, which then only decode.
func (j *job) fetchedGroups(inputs []input, fields []expr.Field) iter.Seq[load] {
	stretchBytes, largest := max(j.batchBytes/stretchesAhead, minStretchBytes), int64(1)
	for _, in := range inputs {
		largest = max(largest, min(stretchBytes, in.Bytes), in.Bytes/int64(in.Groups))
	}
	ahead := int(min(max(j.batchBytes/largest, 1), stretchesAhead))
	fetched := parallel.InOrder(j.stretches(inputs, stretchBytes), ahead, func(s stretch) (stretch, error) {
		s.reader = s.reader.Merged(s.groups, fields)
		return s, s.reader.Fetch(j.lifetime)
	})
	return func(yield func(load) bool) {
		for s, err := range fetched {
			if err != nil {
				yield(load{get: func(context.Context, *vec.Arena) (vec.Batch, error) { return vec.Batch{}, err }})
				return
			}
			for _, group := range s.groups {
				get := func(ctx context.Context, arena *vec.Arena) (vec.Batch, error) {
					return s.read(ctx, arena, s.reader, group, fields)
				}
				if !yield(s.load(get)) {
					return
				}
			}
		}
	}
}

// stretches cuts the row groups that have live rows into stretches of about this size.
func (j *job) stretches(inputs []input, bytes int64) iter.Seq2[stretch, error] {
	return func(yield func(stretch, error) bool) {
		for in, err := range j.open(inputs) {
			if err != nil {
				yield(stretch{}, err)
				return
			}
			var live []int
			for i, g := range in.reader.Groups() {
				if in.liveCount(g) > 0 {
					live = append(live, i)
				}
			}
			for groups := range slices.Chunk(live, datafile.RunOf(in.File, bytes)) {
				if !yield(stretch{in, groups}, nil) {
					return
				}
			}
		}
	}
}
