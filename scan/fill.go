package scan

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"flightd/internal/budget"
	"flightd/internal/column"
	"flightd/internal/snapshot"
)

const (
	// quietTime is how long no scan must have run before Fill starts. A client is still receiving when its scan ends.
	quietTime = 20 * time.Millisecond
	// maxMisses is how often scans miss a chunk before one of them caches it, so that a server that is never idle gets
	// warm too. To cache a chunk in new memory costs as much as two or three misses.
	maxMisses = 6
	// maxBacklog is how many chunks may wait. Beyond it, the oldest are forgotten.
	maxBacklog = 1 << 15
)

// missedChunk is a chunk that scans have read without caching it.
type missedChunk struct {
	file   *snapshot.File
	group  int
	field  column.Field
	misses int
}

// backlog holds the chunks that wait to be cached, and knows when scans leave time for that.
type backlog struct {
	// running counts the scans under way, and ended is signalled by each that ends while chunks wait.
	running atomic.Int64
	ended   chan struct{}

	mu     sync.Mutex
	chunks map[chunkKey]missedChunk
	// order has the keys of chunks, oldest first.
	order []chunkKey
}

// add counts a miss. It returns true if the caller is to cache it now.
func (b *backlog) add(key chunkKey, missed missedChunk) (due bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	missed.misses = b.chunks[key].misses + 1
	if b.chunks[key] = missed; missed.misses == 1 {
		if b.order = append(b.order, key); len(b.order) > maxBacklog {
			b.removeOldest()
		}
	}
	return missed.misses%maxMisses == 0
}

func (b *backlog) removeOldest() missedChunk {
	missed := b.chunks[b.order[0]]
	delete(b.chunks, b.order[0])
	b.order = b.order[1:]
	return missed
}

// take removes the oldest chunk.
func (b *backlog) take() (_ missedChunk, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.order) == 0 {
		return missedChunk{}, false
	}
	return b.removeOldest(), true
}

// pause holds Fill back until resume.
func (b *backlog) pause() { b.running.Add(1) }

func (b *backlog) resume() {
	b.running.Add(-1)
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.chunks) > 0 {
		select {
		case b.ended <- struct{}{}:
		default:
		}
	}
}

// Fill caches the chunks that selective scans have missed, whenever no scan runs, until ctx ends.
func (s *Scanner) Fill(ctx context.Context) {
	quiet := time.NewTimer(quietTime)
	defer quiet.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.backlog.ended:
			quiet.Reset(quietTime)
		case <-quiet.C:
			s.fillWhileIdle(ctx)
		}
	}
}

func (s *Scanner) fillWhileIdle(ctx context.Context) {
	for s.backlog.running.Load() == 0 && ctx.Err() == nil {
		missed, found := s.backlog.take()
		if !found {
			return
		}
		// No pin holds the file. Evict and KeepOnly drop its footer before its chunks, so while that is cached, they
		// will see this chunk too.
		reader, open := s.footers.GetIfPresent(missed.file.ID)
		if !open {
			continue
		}
		next := piece{candidate: candidate{file: missed.file}, reader: reader, group: missed.group}
		source := &chunkSource{Scanner: s, piece: s.measure(next, []column.Field{missed.field})}
		memory := s.memory.Reserve(ctx, budget.Scans)
		if !s.memory.Contended() && memory.TryGrow(source.readingBytes) {
			source.fill(ctx, missed.field)
		}
		memory.Release()
		if _, open := s.footers.GetEntryQuietly(missed.file.ID); !open {
			s.chunks.Invalidate(source.key(missed.field))
		}
	}
}

// postpone adds some of the piece's chunks to the backlog, if they are admitted later. It returns what is to be done now.
func (c *chunkSource) postpone(admits admission, fields []column.Field) admission {
	if admits != admitLater {
		return admits
	}
	for _, field := range fields {
		if c.backlog.add(c.key(field), missedChunk{file: c.file, group: c.group, field: field}) {
			admits = admitEncoded
		}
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
