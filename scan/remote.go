package scan

import (
	"context"
	"iter"

	"flightd/internal/datafile"
	"flightd/internal/snapshot"
	"flightd/skip"
)

// remoteLookahead is how many row groups a scan of a remote store may have under way. They
// mostly wait, so it is memory and not the cores that limits them.
const remoteLookahead = 256

// fetchedBytes estimates what merged reads hold for one of a file's row groups.
func fetchedBytes(f *snapshot.File, storedBytes int64, fields int) int64 {
	return max(storedBytes, min(f.Bytes/int64(f.Groups), storedBytes+int64(fields)*datafile.RemoteGapBytes))
}

// toRead yields the pieces of a scan that holds window of them at once. In a remote store, runs
// of pieces share their requests. A run is a part of the window and of the free memory, so that
// several are under way.
func (s *Scanner) toRead(ctx context.Context, p *plan, window int) iter.Seq2[piece, error] {
	pieces := s.pieces(ctx, p)
	if !s.store.Remote() {
		return pieces
	}
	return func(yield func(piece, error) bool) {
		var run []piece
		var runBytes int64
		flush := func() bool {
			p.merge(run)
			for _, next := range run {
				if !yield(next, nil) {
					return false
				}
			}
			run, runBytes = run[:0], 0
			return true
		}
		for next, err := range pieces {
			if err != nil {
				yield(next, err)
				return
			}
			full := len(run) >= window/4 || runBytes+next.readingBytes+next.fetchedBytes > s.memory.Free()/8
			if len(run) > 0 && (next.file != run[0].file || full) && !flush() {
				return
			}
			run, runBytes = append(run, next), runBytes+next.readingBytes+next.fetchedBytes
		}
		if len(run) > 0 {
			flush()
		}
	}
}

// merge gives pieces of one file readers that they share. The filter's columns come with the
// others, which saves a round trip, unless the others are too large to fetch in vain.
func (p *plan) merge(run []piece) {
	reader, fields := run[0].reader, p.allFields
	var groups, doubtful []int
	var otherBytes int64
	for _, next := range run {
		groups = append(groups, next.group)
		if next.verdict != skip.All {
			doubtful = append(doubtful, next.group)
			otherBytes += reader.StoredBytes(next.group, fields) - reader.StoredBytes(next.group, p.Filter.Fields())
		}
	}
	apart := len(doubtful) == 0 || otherBytes > int64(len(doubtful))*datafile.RemoteGapBytes
	if apart {
		fields = p.Fields
	}
	merged := reader.Merged(groups, fields)
	sieve := merged
	if apart {
		sieve = reader.Merged(doubtful, p.Filter.Fields())
	}
	for i := range run {
		run[i].reader, run[i].sieve = merged, sieve
	}
}
