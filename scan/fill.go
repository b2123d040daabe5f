package scan

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/snapshot"
)

const (
	// quietTime is how long Fill waits after a scan has begun a row group. A client is still receiving when its scan ends.
	quietTime = 20 * time.Millisecond
	// maxMisses is how often scans miss a chunk before one of them caches it, so that a server that is never idle gets
	// warm too. To cache a chunk in new memory costs as much as two or three misses.
	maxMisses = 12
	// maxBacklog is how many chunks may wait. Beyond it, the oldest are forgotten.
	maxBacklog = 1 << 15
)

// missedChunks are the columns of a row group that a scan has read together, without caching them.
type missedChunks struct {
	file   *snapshot.File
	group  int
	fields []column.Field
	misses int
}

// backlog holds the chunks that wait to be cached, and knows when scans leave time for that.
type backlog struct {
	// lastRead is when a scan last began to read a row group, as a time.Duration since start.
	lastRead atomic.Int64
	start    time.Time
	// added is signalled at each miss.
	added chan struct{}

	mu sync.Mutex
	// missed is by the key of the first column. An entry for each chunk would slow the scans of small row groups.
	missed map[chunkKey]missedChunks
	// order has the keys of missed, oldest first, and chunks counts their fields.
	order  []chunkKey
	chunks int
}

func newBacklog() *backlog {
	return &backlog{start: time.Now(), added: make(chan struct{}, 1), missed: map[chunkKey]missedChunks{}}
}

// add counts a miss, whose fields replace those of the last. It returns true if the caller is to cache them now.
func (b *backlog) add(key chunkKey, missed missedChunks) (due bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	last := b.missed[key]
	missed.misses, b.chunks = last.misses+1, b.chunks+len(missed.fields)-len(last.fields)
	if b.missed[key] = missed; missed.misses == 1 {
		b.order = append(b.order, key)
	}
	select {
	case b.added <- struct{}{}:
	default:
	}
	for b.chunks > maxBacklog {
		b.removeOldest()
	}
	return missed.misses%maxMisses == 0
}

func (b *backlog) removeOldest() {
	b.chunks -= len(b.missed[b.order[0]].fields)
	delete(b.missed, b.order[0])
	b.order = b.order[1:]
}

func (b *backlog) oldest() (_ missedChunks, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.order) == 0 {
		return missedChunks{}, false
	}
	return b.missed[b.order[0]], true
}

// done removes the oldest entry. If an overflow has removed the one that was meant, another waits for its next miss.
func (b *backlog) done() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.order) > 0 {
		b.removeOldest()
	}
}

// noteRead holds Fill back for quietTime. A scan that waits for its client reads nothing, so it holds nothing back.
func (b *backlog) noteRead() { b.lastRead.Store(int64(time.Since(b.start))) }

func (b *backlog) sinceRead() time.Duration {
	return time.Since(b.start) - time.Duration(b.lastRead.Load())
}

// Fill caches the chunks that selective scans have missed, whenever no scan reads, until ctx ends.
func (s *Scanner) Fill(ctx context.Context) {
	for ctx.Err() == nil {
		if wait := quietTime - s.backlog.sinceRead(); wait > 0 {
			time.Sleep(wait)
		} else if !s.fillOldest(ctx) {
			select {
			case <-ctx.Done():
			case <-s.backlog.added:
			}
		}
	}
}

// fillOldest caches the chunks that have waited longest. It returns false if none wait, or if memory is short. They
// then keep their count of misses.
func (s *Scanner) fillOldest(ctx context.Context) bool {
	missed, found := s.backlog.oldest()
	if !found {
		return false
	}
	// No pin holds the file. Evict and KeepOnly drop its footer before its chunks, so while that is cached, they
	// will see this chunk too.
	reader, open := s.footers.GetIfPresent(missed.file.ID)
	if !open {
		s.backlog.done()
		return true
	}
	next := piece{candidate: candidate{file: missed.file}, reader: reader, group: missed.group}
	source := &chunkSource{Scanner: s, piece: s.measure(next, missed.fields)}
	memory := s.memory.Reserve(ctx, budget.Scans)
	defer memory.Release()
	if s.memory.Contended() || !memory.TryGrow(source.readingBytes) {
		return false
	}
	s.backlog.done()
	for _, field := range missed.fields {
		source.fill(ctx, field)
		if _, open := s.footers.GetEntryQuietly(missed.file.ID); !open {
			s.chunks.Invalidate(source.key(field))
		}
	}
	return true
}

// postpone adds some of the piece's chunks to the backlog, if they are admitted later. It returns what is to be done now.
func (c *chunkSource) postpone(admits admission, fields []column.Field) admission {
	if admits == admitLater && c.backlog.add(c.key(fields[0]), missedChunks{file: c.file, group: c.group, fields: slices.Clone(fields)}) {
		return admitEncoded
	}
	return admits
}

// fill caches the encoded form of a chunk. It ignores errors, which the scans that need the chunk will report.
func (c *chunkSource) fill(ctx context.Context, field column.Field) {
	entry, _ := c.chunks.GetEntryQuietly(c.key(field))
	old := entry.Value.as(field)
	if old != nil && old.encoded.Values != nil {
		return
	}
	if columns, err := c.reader.ReadEncoded(ctx, c.group, []column.Field{field}, nil); err == nil {
		c.keepEncoded(field, columns[0], old)
	}
}
