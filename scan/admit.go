package scan

import (
	"context"

	"flightd/internal/column"
	"flightd/internal/parallel"
	"flightd/internal/store"
	"flightd/skip"
)

// admission says what a scan may add to the cache.
type admission uint8

const (
	undecided admission = iota
	admitNothing
	admitLater // in the encoded form, through the backlog
	admitEncoded
	admitPlain // or encoded
)

// admission admits a form of some columns if all of them that the plan reads would fit the cache in it, judging by this
// piece's bytes per row. A larger scan would only push other data out.
func (c *chunkSource) admission(ctx context.Context, fields []column.Field) admission {
	p := c.plan
	if c.chunks == nil || p.ReadOnce {
		return admitNothing
	}
	fits := func(bytes int64) bool {
		room := float64(c.chunkBytes.Load()) / float64(max(bytes, 1)) * float64(c.rows())
		return float64(p.wholeRows+p.partRows) <= room || float64(p.wholeRows) <= room && float64(p.wholeRows+c.rowsInGroups(ctx, p)) <= room
	}
	form := admitPlain
	if !fits(c.reader.PlainBytes(c.file, c.group, fields)) {
		if form = admitEncoded; !fits(c.reader.EncodedBytes(c.file, c.group, fields)) {
			return admitNothing
		}
	}
	// It takes several times longer to cache a chunk than to decode a few of its rows. But a remote store would have to
	// be asked twice.
	if (p.CacheLater || len(p.lookups) > 0) && !c.store.Remote() {
		return admitLater
	}
	return min(form, c.atMost)
}

// rowsInGroups counts the rows of the row groups that statistics leave of the files whose verdict is Maybe. That takes
// their footers, so it is asked only where whole files would not fit the cache. A limit or an index leaves too few to count.
func (s *Scanner) rowsInGroups(ctx context.Context, p *plan) int64 {
	p.groupRows.Do(func() {
		if p.Limit != nil || len(p.lookups) > 0 {
			return
		}
		for rows, err := range parallel.InOrder(parallel.Inputs(p.files), store.Parallelism(s.store, 1), func(c candidate) (rows int64, _ error) {
			if c.verdict == skip.All {
				return 0, nil
			}
			reader, err := s.open(ctx, c.file)
			if err != nil {
				return 0, err
			}
			for _, group := range reader.Groups() {
				if p.verdict(group.Stats) != skip.None {
					rows += group.Rows
				}
			}
			return rows, ctx.Err()
		}) {
			// The scan itself reports an error. No cache holds more rows than it has bytes.
			if p.groupRows.count += rows; err != nil || p.groupRows.count > s.chunkBytes.Load() {
				return
			}
		}
	})
	return p.groupRows.count
}

// hasRoomForPlain reports whether the piece's plain columns may go into the cache. They push nothing out, and leave an
// eighth of it free, so that a cache that fills up holds as many rows as it can.
func (c *chunkSource) hasRoomForPlain() bool {
	return int64(c.chunks.WeightedSize())+c.plainBytes <= c.chunkBytes.Load()/8*7
}
