package rewrite

import (
	"context"
	"iter"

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
	input
	reader       *datafile.Reader
	first, count int
}

// fetchedGroups is groups for a remote store. It fetches ahead of the loads, which then only decode.
func (j *job) fetchedGroups(inputs []input, fields []expr.Field) iter.Seq[load] {
	stretchBytes, largest := max(j.batchBytes/stretchesAhead, minStretchBytes), int64(1)
	for _, in := range inputs {
		largest = max(largest, min(stretchBytes, in.Bytes), in.Bytes/int64(in.Groups))
	}
	ahead := int(min(max(j.batchBytes/largest, 1), stretchesAhead))
	fetched := parallel.InOrder(j.stretches(inputs, stretchBytes), ahead, func(s stretch) (stretch, error) {
		s.reader = s.reader.MergedRun(s.first, s.count, fields)
		return s, s.reader.Fetch(j.lifetime)
	})
	return func(yield func(load) bool) {
		for s, err := range fetched {
			if err != nil {
				yield(load{get: func(context.Context, *vec.Arena) (vec.Batch, error) { return vec.Batch{}, err }})
				return
			}
			for group := s.first; group < s.first+s.count; group++ {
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

// stretches cuts the inputs into stretches of about this size, and opens them ahead.
func (j *job) stretches(inputs []input, bytes int64) iter.Seq2[stretch, error] {
	opened := parallel.InOrder(parallel.Sure(inputs), stretchesAhead, func(in input) (stretch, error) {
		reader, err := datafile.Open(j.lifetime, j.env.Store, in.File)
		return stretch{input: in, reader: reader}, err
	})
	return func(yield func(stretch, error) bool) {
		for s, err := range opened {
			if err != nil {
				yield(s, err)
				return
			}
			for ; s.first < s.Groups; s.first += s.count {
				s.count = min(datafile.RunOf(s.File, bytes), s.Groups-s.first)
				if !yield(s, nil) {
					return
				}
			}
		}
	}
}
