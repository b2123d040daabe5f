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
	// quietTime is how long no scan must have run before Fill starts. A client is still receiving when its scan ends.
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
	// running counts the scans under way, and ended is signalled by each that ends while chunks wait.
	running atomic.Int64
	ended   chan struct{}

	mu sync.Mutex
	// missed is by the key of the first column. An entry for each chunk would slow the scans of small row groups.
	missed map[chunkKey]missedChunks
	// order has the keys of missed, oldest first, and chunks counts their fields.
	order  []chunkKey
	chunks int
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
	for b.chunks > maxBacklog {
		b.removeOldest()
	}
	return missed.misses%maxMisses == 0
}

func (b *backlog) removeOldest() missedChunks {
	missed := b.missed[b.order[0]]
	delete(b.missed, b.order[0])
	b.order, b.chunks = b.order[1:], b.chunks-len(missed.fields)
	return missed
}

// take removes the oldest entry.
func (b *backlog) take() (_ missedChunks, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.order) == 0 {
		return missedChunks{}, false
	}
	return b.removeOldest(), true
}

// pause holds Fill back until resume.
func (b *backlog) pause() { b.running.Add(1) }

func (b *backlog) resume() {
	b.running.Add(-1)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.chunks > 0 {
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
		source := &chunkSource{Scanner: s, piece: s.measure(next, missed.fields)}
		memory := s.memory.Reserve(ctx, budget.Scans)
		if !s.memory.Contended() && memory.TryGrow(source.readingBytes) {
			for _, field := range missed.fields {
				source.fill(ctx, field)
				if _, open := s.footers.GetEntryQuietly(missed.file.ID); !open {
					s.chunks.Invalidate(source.key(field))
				}
			}
		}
		memory.Release()
	}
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
