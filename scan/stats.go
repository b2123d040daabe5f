package scan

import (
	"sync/atomic"

	"flightd/internal/column"
	"flightd/internal/snapshot"
)

// RowCounts counts the rows that a scan read and skipped, deleted ones included, by whole files or row groups.
// Rows that it never reached because of a limit count as neither.
type RowCounts struct {
	Read, Skipped atomic.Int64
	// Matched counts the rows that were read, and passed the filter.
	Matched atomic.Int64
	// Summarized and GroupsSummarized count the rows and the row groups that a Visitor took from statistics.
	Summarized, GroupsSummarized atomic.Int64
	// FilesRead counts the files of which a row group was read. BytesRead is the stored size of the columns that
	// those row groups may need, whether they come from the store or the cache.
	FilesRead, RowsInFilesRead, GroupsRead, BytesRead atomic.Int64

	indexed atomic.Pointer[[]column.Leaf]
}

// Indexed returns the columns whose indexes let the scan skip most of what they cover.
func (c *RowCounts) Indexed() []column.Leaf {
	if leaves := c.indexed.Load(); leaves != nil {
		return *leaves
	}
	return nil
}

// countRead counts a piece that is about to be read.
func (p *plan) countRead(next piece) {
	if counts := p.RowCounts; counts != nil {
		counts.Read.Add(next.to - next.from)
		counts.GroupsRead.Add(1)
		counts.BytesRead.Add(next.storedBytes)
		if next.firstOfFile {
			counts.FilesRead.Add(1)
			counts.RowsInFilesRead.Add(next.file.LiveRows())
		}
	}
}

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

// Explain describes a scan of this table that has ended.
func (c *RowCounts) Explain(table *snapshot.Snapshot) Explanation {
	return Explanation{
		FilesTotal: table.Totals.Files, RowGroupsTotal: table.Totals.Groups, RowsTotal: table.Totals.LiveRows,
		FilesRead: c.FilesRead.Load(), RowGroupsRead: c.GroupsRead.Load(), BytesRead: c.BytesRead.Load(),
		RowsInFilesRead: c.RowsInFilesRead.Load(), RowsRead: c.Read.Load(),
		RowGroupsFromStatistics: c.GroupsSummarized.Load(), RowsFromStatistics: c.Summarized.Load(),
	}
}
