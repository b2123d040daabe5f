package scan

import "sync/atomic"

// Tally counts a run's rows, deleted ones too, a file or a row group at a time. Rows that a
// limit made needless are neither read nor skipped.
type Tally struct{ Read, Skipped atomic.Int64 }

// skipped notes rows that statistics ruled out. Every part of a scan rules out the same ones.
func (q *Query) skipped(rows int64) {
	if q.Tally != nil && q.Part == 0 {
		q.Tally.Skipped.Add(rows)
	}
}

// CacheStats describes the cache of decoded data. A hit or a miss is one column of one row group.
type CacheStats struct{ Hits, Misses, Bytes, LimitBytes int64 }

// CacheStats returns zeros where the cache is off.
func (s *Scanner) CacheStats() CacheStats {
	if s.chunks == nil {
		return CacheStats{}
	}
	return CacheStats{s.hits.Load(), s.misses.Load(), int64(s.chunks.WeightedSize()), s.chunkBytes.Load()}
}
