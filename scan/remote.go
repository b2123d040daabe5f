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

// toRead yields the pieces of a scan that reads window of them at once. In a remote store, consecutive pieces of a
// file share their requests. Such a merged read takes at most a quarter of the window and an eighth of the free memory, so
// that several are fetched at once.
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

// merge gives a run of pieces readers that share their requests. The filter's columns are fetched together with
// the others, which saves a round trip. If the others are large, they are fetched separately, and only if a row
// matches.
func (p *plan) merge(run []piece) {
	reader, fields := run[0].reader, p.allFields
	var groups, filtered []int
	var otherBytes int64
	for _, next := range run {
		groups = append(groups, next.group)
		if next.verdict != skip.All {
			filtered = append(filtered, next.group)
			otherBytes += reader.StoredBytes(next.group, fields) - reader.StoredBytes(next.group, p.Filter.Fields())
		}
	}
	separate := len(filtered) == 0 || otherBytes > int64(len(filtered))*datafile.RemoteGapBytes
	if separate {
		fields = p.Fields
	}
	merged := reader.Merged(groups, fields)
	filterReader := merged
	if separate {
		filterReader = reader.Merged(filtered, p.Filter.Fields())
	}
	for i := range run {
		run[i].reader, run[i].filterReader = merged, filterReader
	}
}
