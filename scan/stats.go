package scan

import "sync/atomic"

// RowCounts counts the rows that a scan read and skipped, deleted ones included, by whole files or row groups.
// Rows that it never reached because of a limit count as neither.
type RowCounts struct{ Read, Skipped atomic.Int64 }

// skipped counts rows that statistics ruled out. Every part of a scan rules out the same rows, so only the first
// counts them.
func (q *Query) skipped(rows int64) {
	if q.RowCounts != nil && q.Part == 0 {
		q.RowCounts.Skipped.Add(rows)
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
